import { expect } from 'chai';

import { matchingProcessor } from '../../processors/matching/index.js';
import { listingOf } from '../../processors/matching/records.js';
import { emptyPool } from '../../processors/matching/rules/loaded-pool.js';
import { decideMessages } from '../../src/engine/decide.js';

/** A matcher that has read a pool of four copies, and committed the first to a hold. */
async function matcherAfterOneStep() {
  const head = ['a', 'b', 'c', 'd'].map((_id) => listingOf({ _id, receivedAt: 0, supplier: null }));
  const pool = { ...emptyPool({ isbn: 'book', warehouse: 'main', condition: 'good' }, 0), generation: 1, head };
  const seen = { poolReads: 0, offered: [] };
  const state = {
    find: async () => (seen.poolReads++, [pool]),
    findHolders: async () => new Map(seen.poolReads > 1 ? [['a', { holdId: 'first/1/0', fill: 'all' }]] : []),
  };
  const candidates = {
    fill: (_partition, [{ sns }]) => (seen.offered = sns),
    take: async (_partition, [{ count }]) => [seen.offered.splice(0, count)],
    settle() {},
  };
  const context = { state, partitions: [0], tell() {}, clock: { after: () => () => {} } };
  const settings = { defaultWarehouse: 'main', purgeAfterMs: 1, levelSweepMs: 1 };
  const processor = matchingProcessor({ candidates, stock: state }, settings);
  const matcher = processor.open(context);

  async function match(requestId, send = () => {}) {
    const terms = { fill: 'all', warehouse: 'main', condition: 'good', supplier: null, warehouses: [] };
    const lines = [{ isbn: 'book', quantity: 1, sns: [], grades: [] }];
    const message = { kind: 'Match', requestId, attempt: 1, round: 1, ...terms, lines };
    const step = { now: 0, send, nextNumber: () => 1 };
    await decideMessages(processor, matcher, step, [{ partition: 0, message }]);
    const [hold] = await matcher.flush(step);
    return hold.document.copies[0].sn;
  }

  await match('first');
  matcher.committed();
  return { matcher, match, seen };
}

describe('the owner of a pool', () => {
  it('offers the free copies of its head to Redis, and then takes from there', async () => {
    const { match, seen } = await matcherAfterOneStep();
    expect(seen.offered).to.deep.equal(['b', 'c', 'd']);
    expect(await match('second')).to.equal('b');
    expect(seen.poolReads).to.equal(1);
  });

  it('reads it again after a step that was not committed', async () => {
    const { matcher, match, seen } = await matcherAfterOneStep();
    await match('second');
    matcher.abandoned();
    expect(await match('second')).to.equal('b');
    expect(seen.poolReads).to.equal(2);
  });

  it('reads it again after a step that was not decided to its end', async () => {
    const { matcher, match, seen } = await matcherAfterOneStep();
    const failure = await match('second', () => expect.fail('halfway')).catch((error) => error.cause.message);
    expect(failure).to.equal('halfway');
    matcher.abandoned();
    expect(await match('second')).to.equal('b');
    expect(seen.poolReads).to.equal(2);
  });
});

describe('a step with a backlog of matches and their releases', () => {
  it('reads the released copies all at once', async () => {
    const key = { isbn: 'book', warehouse: 'main', condition: 'good' };
    const copies = [...'abcdefgh'].map((_id) => ({ _id, ...key, receivedAt: 0, supplier: null }));
    const stored = { copies, holds: [], pools: [{ ...emptyPool(key, 0), generation: 1, head: copies.map(listingOf) }] };
    const reads = [];
    const state = {
      find: async (name, ids) => (reads.push(name), stored[name].filter(({ _id }) => ids.includes(_id))),
      findHolders: async () => new Map(),
    };
    const processor = matchingProcessor({ stock: state }, { defaultWarehouse: 'main', grades: [], purgeAfterMs: 1 });
    const matcher = processor.open({ state, partitions: [0], tell() {}, clock: { after: () => () => {} } });
    const terms = { attempt: 1, round: 1, fill: 'partial', ...key, supplier: null, warehouses: [] };
    const lines = [{ isbn: 'book', quantity: 1, sns: [], grades: [] }];
    const messages = [1, 2, 3, 4].flatMap((number) => [
      { kind: 'Match', requestId: `kept-${number}`, ...terms, lines },
      { kind: 'Match', requestId: `undone-${number}`, ...terms, lines },
      { kind: 'Release', requestId: `undone-${number}`, attempt: 1, sns: null, except: [], atMost: 1 },
    ]);
    const sent = [];
    const step = { now: 0, send: (_partition, { value }) => sent.push(value), nextNumber: () => 1 };
    await decideMessages(
      processor,
      matcher,
      step,
      messages.map((message) => ({ partition: 0, message })),
    );
    expect(sent.filter(({ movement }) => movement === 'released').map(({ sn }) => sn)).to.eql([...'bcde']);
    expect(reads).to.eql(['holds', 'pools', 'copies']);
  });
});
