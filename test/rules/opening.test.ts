import { expect } from 'chai';
import fc from 'fast-check';
import { Loader } from '../../processors/matching/loader.js';
import { recallTakers, loadedPoolsFor } from '../../processors/matching/opening.js';
import { listingOf } from '../../processors/matching/records.js';
import { decide } from '../../processors/matching/rules/decide.js';
import { emptyPool, LoadedPool } from '../../processors/matching/rules/loaded-pool.js';
import { Stock } from '../../processors/matching/rules/stock.js';
import { packed, unpacked, CachedPool } from '../../processors/matching/rules/cached-pool.js';
import { range } from '../../src/collections.js';

const snsOf = (isbn, count) => range(count).map((index) => `${isbn}-${String(index).padStart(3, '0')}`);

/** Each copy is taken by a request of the same name. */
const holdIdOf = (sn) => `${sn}/1/0`;

function poolOf(isbn, count) {
  const head = snsOf(isbn, count).map((_id) => listingOf({ _id, receivedAt: 0, supplier: null }));
  return { ...emptyPool({ isbn, warehouse: 'main', condition: 'good' }, 0), generation: 7, head };
}

/** What an owner remembers after Redis offered these SNs, each to a `fill: all` hold of its own. */
function summaryAfter(pool, taken) {
  const cached = new CachedPool(new LoadedPool(pool, [], []).close().summary, taken);
  for (const sn of taken) {
    cached.take([sn]);
    cached.addTaker(holdIdOf(sn));
  }
  return cached.close();
}

function databaseWith(held, fill = 'all') {
  const asked = [];
  const findHolders = async (sns) => {
    asked.push(...sns);
    return new Map(sns.filter((sn) => held.includes(sn)).map((sn) => [sn, { holdId: holdIdOf(sn), fill }]));
  };
  return { asked, findHolders };
}

describe('the SNs that an owner remembers', () => {
  it('come back as they were added, step by step', () => {
    const sn = fc.string({ unit: 'grapheme', minLength: 1 });
    const property = fc.property(fc.array(fc.array(sn)), (steps) => {
      const remembered = steps.reduce((before, sns) => packed(sns, before), packed([]));
      expect(unpacked(remembered)).to.deep.equal(steps.flat());
    });
    fc.assert(property, { seed: 1 });
  });
});

describe('opening a pool', () => {
  it('finds its free copies and its takers, whatever the owner remembers', async () => {
    const story = fc.record({
      isTaken: fc.array(fc.boolean(), { maxLength: 12 }),
      memory: fc.constantFrom('exact', 'none', 'of another generation'),
    });
    const property = fc.asyncProperty(fc.array(story, { maxLength: 5 }), async (stories) => {
      const pools = stories.map(({ isTaken, memory }, index) => {
        const [pool, sns] = [poolOf(`book${index}`, isTaken.length), snsOf(`book${index}`, isTaken.length)];
        const taken = sns.filter((_, at) => isTaken[at]);
        const summary = {
          exact: summaryAfter(pool, taken),
          'of another generation': summaryAfter({ ...pool, generation: 6 }, []),
        }[memory];
        return { pool, summary, taken, free: sns.filter((sn) => !taken.includes(sn)) };
      });
      const loadedPools = await loadedPoolsFor(pools, databaseWith(pools.flatMap(({ taken }) => taken)));
      expect(loadedPools).to.have.length(pools.length);
      for (const { pool, taken, free } of pools) {
        const loaded = loadedPools.find((loaded) => loaded.pool === pool);
        expect(loaded.peek(Infinity)).to.deep.equal(free);
        expect([...loaded.takers]).to.deep.equal(taken.map((sn) => holdIdOf(sn)));
        expect(loaded.close().summary).to.deep.include({ onOffer: free.length, taken: packed(taken) });
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  it('looks up no hold when its owner remembers it', async () => {
    const [pool, taken] = [poolOf('book', 100), snsOf('book', 97)];
    const database = databaseWith(taken);
    const [loaded] = await loadedPoolsFor([{ pool, summary: summaryAfter(pool, taken) }], database);
    expect([loaded.available, database.asked]).to.deep.equal([3, []]);
  });

  it('is needed after candidates were left over, which are then free', async () => {
    const pool = poolOf('book', 3);
    const cached = new CachedPool(summaryAfter(pool, []), ['book-000', 'book-001']);
    cached.take(cached.peek(1));
    const summary = cached.close();
    expect(summary.onOffer).to.equal(0);
    const [loaded] = await loadedPoolsFor([{ pool, summary }], databaseWith(['book-000']));
    expect(loaded.peek(3)).to.deep.equal(['book-001', 'book-002']);
  });

  it('counts only `fill: all` holds as takers, since no other gives its copies back by itself', async () => {
    const [loaded] = await loadedPoolsFor([{ pool: poolOf('book', 2) }], databaseWith(['book-000'], 'partial'));
    expect([loaded.available, loaded.takers.size]).to.deep.equal([1, 0]);
  });
});

describe('recalling the takers of a pool', () => {
  async function recalledTwice(count) {
    const [pool, taken] = [poolOf('book', 100), snsOf('book', count)];
    const database = databaseWith(taken);
    const loadedPools = await loadedPoolsFor([{ pool, summary: summaryAfter(pool, taken) }], database);
    await recallTakers(loadedPools, database);
    await recallTakers(loadedPools, database);
    expect([...loadedPools[0].takers]).to.have.members(taken.map(holdIdOf));
    return database.asked;
  }

  it('looks up nothing when the owner remembers them all', async () => {
    expect(await recalledTwice(64)).to.deep.equal([]);
  });

  it('looks each copy up once when it does not', async () => {
    expect(await recalledTwice(65)).to.deep.equal(snsOf('book', 65));
  });

  it('keeps them in order of age, so that the latest are the ones remembered', async () => {
    const [pool, taken] = [{ ...poolOf('book', 101), takers: ['stored'] }, snsOf('book', 100)];
    const database = databaseWith(taken);
    const [loaded] = await loadedPoolsFor([{ pool, summary: summaryAfter(pool, taken) }], database);
    loaded.addTaker('in this step');
    await recallTakers([loaded], database);
    const byAge = ['stored', ...taken.map(holdIdOf), 'in this step'];
    expect([...loaded.takers]).to.deep.equal(byAge);

    loaded.forgetTakers((holdId) => holdId === 'stored');
    await recallTakers([loaded], database);
    expect(loaded.takers.has('stored')).to.equal(false);
    expect(loaded.close().changes.pool.takers).to.deep.equal(byAge.slice(-64));
  });

  it('looks up at most 20,000 copies at a time', async () => {
    const loadedPools = range(25).map(
      (index) => new LoadedPool(poolOf(`book${index}`, 0), snsOf(`book${index}`, 2_000), []),
    );
    const sizes = [];
    await recallTakers(loadedPools, { findHolders: async (sns) => (sizes.push(sns.length), new Map()) });
    expect(sizes).to.deep.equal([20_000, 20_000, 10_000]);
  });
});

describe('a line that finds 100 copies taken', () => {
  async function reasonWhileMatching(rival, isRemembered) {
    const [pool, taken] = [poolOf('book', 100), snsOf('book', 100)];
    const stored = {
      pools: [pool],

      holds: taken.map((sn) => ({ _id: holdIdOf(sn), requestId: sn, copies: [{ sn, isbn: 'book' }] })),
    };
    const find = async (collection, ids) => stored[collection].filter(({ _id }) => ids.includes(_id));
    const summaries = new Map(isRemembered ? [[pool._id, summaryAfter(pool, taken)]] : []);
    const stock = new Stock('main');
    const terms = { fill: 'all', warehouse: 'main', condition: 'good', supplier: null, warehouses: [] };
    const lines = [{ isbn: 'book', quantity: 1, sns: [], grades: [] }];
    const message = { kind: 'Match', requestId: 'late', attempt: 1, round: 1, ...terms, lines };
    const loader = new Loader(
      stock,
      {
        state: { find },
        stock: databaseWith(taken),
        findMatching: async (ids) => new Map(ids.includes(rival) ? [[rival, 1]] : []),
        summaries,
      },
      0,
    );
    await loader.prepare([{ partition: 0, message }]);
    return decide(stock, message, { now: 0, partition: 0 }).out[0].value.lines[0].shortage.reason;
  }

  for (const isRemembered of [true, false]) {
    it(`is contended while any of their holders is matching, for ${isRemembered ? 'their' : 'a new'} owner`, async () => {
      expect(await reasonWhileMatching('book-000', isRemembered)).to.equal('contended');
      expect(await reasonWhileMatching('book-099', isRemembered)).to.equal('contended');
      expect(await reasonWhileMatching('nobody', isRemembered)).to.equal('out-of-stock');
    });
  }
});
