import { expect } from 'chai';
import fc from 'fast-check';
import { listingOf, snOf } from '../../processors/matching/records.js';
import { emptyPool, PAGE_SIZE, LoadedPool } from '../../processors/matching/rules/loaded-pool.js';
import { packed, unpacked } from '../../processors/matching/rules/cached-pool.js';
import { range } from '../../src/collections.js';

const action = fc.oneof(
  fc.record({ add: fc.integer({ min: 1, max: 1_500 }), at: fc.nat(5) }),
  fc.record({ take: fc.oneof(fc.integer({ min: 1, max: 20 }), fc.integer({ min: 1, max: 900 })) }),
  fc.record({ take: fc.integer({ min: 1, max: 300 }), skipEvery: fc.integer({ min: 1, max: 4 }) }),
  fc.record({ tidy: fc.constant(true) }),
  fc.record({ remove: fc.nat() }),
  fc.record({ release: fc.integer({ min: 1, max: 200 }) }),
);

describe('a loaded pool', () => {
  it('behaves as one sorted list through any steps, though it loads only the pages that it asks for', () => {
    const property = fc.property(fc.array(fc.array(action, { maxLength: 3 }), { maxLength: 15 }), (steps) => {
      let pool = emptyPool({ isbn: 'x', warehouse: 'main', condition: 'good' }, 0);
      const pages = new Map();
      const held = new Map();
      let free = [];
      let serial = 0;

      for (const actions of steps) {
        const loaded = new LoadedPool(
          pool,
          pool.head.map(snOf).filter((sn) => held.has(sn)),
          [],
        );
        const load = (ids) => ids.forEach((id) => loaded.attach(structuredClone(pages.get(id))));
        const add = (listing) => {
          load(loaded.pagesFor(listing));
          loaded.add(listing);
          free.push(listing);
        };
        for (const { add: added, at, take, skipEvery, remove, release, tidy } of actions) {
          if (added)
            range(added).forEach(() => add(listingOf({ _id: `sn${serial++}`, receivedAt: at, supplier: null })));
          for (const [sn, listing] of [...held].slice(0, release ?? 0)) if (held.delete(sn)) add(listing);
          free.sort();
          if (remove !== undefined && free.length > 0) {
            const [listing] = free.splice(remove % free.length, 1);
            load(loaded.pagesFor(listing));
            loaded.remove(listing);
          }
          if (take) {
            const skipped = new Set(
              free
                .slice(0, 50)
                .filter((_, at) => at % skipEvery === 0)
                .map(snOf),
            );
            const taken = new Set(free.filter((listing) => !skipped.has(snOf(listing))).slice(0, take));
            load(loaded.pagesForTaking(take + skipped.size));
            const sns = loaded.peek(take, null, skipped);
            expect(sns.join()).to.equal([...taken].map(snOf).join());
            loaded.take(sns);
            for (const listing of taken) held.set(snOf(listing), listing);
            free = free.filter((listing) => !taken.has(listing));
          }
          if (tidy) loaded.tidy();
          expect(loaded.available).to.equal(free.length);
        }

        const { summary, offered, changes } = loaded.close();
        pool = changes?.pool ?? pool;
        for (const { id, page, isNew } of changes?.pages ?? []) {
          expect(pages.has(id)).to.equal(!isNew);
          if (page) pages.set(id, page);
          else pages.delete(id);
        }
        expect(summary).to.include({ generation: pool.generation, available: free.length });
        expect(unpacked(summary.taken).sort().join()).to.equal(
          pool.head
            .map(snOf)
            .filter((sn) => held.has(sn))
            .sort()
            .join(),
        );
        const paged = pool.pages.map(({ number }) => pages.get(`${pool._id}/${number}`).listings);
        expect([...offered, ...paged.flat().map(snOf)].join()).to.equal(free.map(snOf).join());
        expect(pages.size).to.equal(paged.length);
        for (const listings of paged) expect(listings.length).to.be.at.most(8 * PAGE_SIZE);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 60 });
  });

  it('is not written when copies are taken from its head', () => {
    const head = ['a', 'b'].map((_id) => listingOf({ _id, receivedAt: 0, supplier: null }));
    const loaded = new LoadedPool(
      { ...emptyPool({ isbn: 'x', warehouse: 'main', condition: 'good' }, 0), head },
      [],
      [],
    );
    loaded.take(loaded.peek(1));
    loaded.addTaker('r1');
    expect(loaded.close()).to.deep.equal({
      summary: {
        isbn: 'x',
        warehouse: 'main',
        condition: 'good',
        partition: 0,
        generation: 0,
        onOffer: 1,
        taken: packed(['a']),
        available: 1,
        backordered: 0,
        takers: ['r1'],
      },
      offered: ['b'],
      changes: null,
    });
  });
});
