import { expect } from 'chai';
import { Redis } from 'ioredis';
import { dedupKey } from '../../processors/matching/dedup.js';
import { findPools } from '../../processors/matching/index.js';
import { range } from '../../src/collections.js';
import { redisPrefix } from '../../src/redis/connect.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { openSystem, type System } from '../support/system.js';
import { until } from '../support/until.js';

const snsOf = (view) => view.lines.flatMap((line) => line.sns);

describe('matching', () => {
  let system: System;
  let redis: Redis;
  let dedup: string;
  let serial = 0;

  before(async () => {
    system = await openSystem({ OUTBOUND_PURGE_AFTER: '1200ms', OUTBOUND_LEVEL_SWEEP: '2s' });
    redis = new Redis(system.config.redis.url);
    dedup = dedupKey(redisPrefix(system.config.namespace, system.deployment.layout));
    await system.run();
  });
  after(async () => {
    redis.disconnect();
    await system.close();
  });

  async function stocked(count, fields = {}, partition?) {
    const book = newIsbn(partition);
    const copies = copiesOf(book, count, fields);
    await system.stock(copies);
    return [book, copies.map((copy) => copy.sn)] as const;
  }

  async function reserved(quantities, fields = {}) {
    const requestId = `r${++serial}`;
    await system.send(reserve(requestId, quantities, fields));
    return (await system.atRest(requestId))[0];
  }

  async function cancel({ requestId }) {
    await system.send({ command: 'cancel', requestId, attempt: 1 });
    await system.untilState(requestId, 'cancelled');
  }

  const operate = async (operation, sn, isbn, fields = {}) =>
    (await system.stock([{ operation, sn, isbn, ...fields }]))[0];

  it('takes the oldest copy first, through every page of a large pool, and a released copy keeps its place', async () => {
    const book = newIsbn();
    const copies = copiesOf(book, 3_000).map((copy, index) => ({ ...copy, receivedAt: 1e12 - index * 1_000 }));
    await system.stock(copies);
    const byAge = copies.map((copy) => copy.sn).reverse();
    const first = await reserved({ [book]: 3 });
    expect(snsOf(first)).to.deep.equal(byAge.slice(0, 3));
    expect(snsOf(await reserved({ [book]: 2_500 }))).to.deep.equal(byAge.slice(3, 2_503));
    await cancel(first);
    expect(snsOf(await reserved({ [book]: 5 }))).to.deep.equal([...byAge.slice(0, 3), ...byAge.slice(2_503, 2_505)]);
  });

  it('sums a book that is named twice, in any spelling', async () => {
    await system.stock(copiesOf('9780306406157', 3));
    const view = await reserved({ '0-306-40615-2': 1, '9780306406157': 2 });
    expect(view.lines.map(({ isbn, quantity, sns }) => [isbn, quantity, sns.length])).to.deep.equal([
      ['9780306406157', 3, 3],
    ]);
  });

  it('gives back what a fill-all request took in other partitions', async () => {
    const [[plenty, sns], [scarce]] = [await stocked(2, {}, 0), await stocked(1, {}, 1)];
    const rejected = await reserved({ [plenty]: 2, [scarce]: 2 });
    expect(rejected).to.include({ state: 'rejected', reason: 'out-of-stock' });
    expect(rejected.lines.map((line) => line.shortage?.missing)).to.deep.equal([undefined, 1]);
    expect(snsOf(await reserved({ [plenty]: 2 }))).to.deep.equal(sns);
  });

  it('lets exactly one of two requests have the last two books', async () => {
    const pairs = range(40).map(() => [newIsbn(0), newIsbn(1)]);
    await system.stock(pairs.flat().flatMap((book) => copiesOf(book, 1)));
    const requests = pairs.flatMap(([x, y], index) => [
      reserve(`a${index}`, { [x]: 1, [y]: 1 }),
      reserve(`b${index}`, { [y]: 1, [x]: 1 }),
    ]);
    await system.send(...requests);
    const views = await system.atRest(...requests.map((request) => request.requestId));
    for (const index of range(40)) {
      expect([views[2 * index].state, views[2 * index + 1].state]).to.have.members(['reserved', 'rejected']);
    }
  });

  it('honours named SNs, and refuses them with their holder or the cause', async () => {
    const [[book, sns], [, [foreign]]] = [await stocked(4), await stocked(1)];
    const named = (quantity, ...sns) => ({ lines: [{ isbn: book, quantity, sns }] });
    const holder = await reserved({}, named(2, sns[2]));
    expect(snsOf(holder)).to.deep.equal([sns[2], sns[0]]);
    const refused = await reserved({}, named(4, sns[1], sns[2], foreign, 'nowhere'));
    expect(refused).to.include({ state: 'rejected', reason: 'sn-unavailable' });
    expect(refused.lines[0].shortage.refusedSns).to.deep.equal([
      { sn: sns[2], reason: 'held', holder: holder.requestId },
      { sn: foreign, reason: 'other-isbn', holder: null },
      { sn: 'nowhere', reason: 'unknown-sn', holder: null },
    ]);
  });

  it("keeps good and defective copies, suppliers' copies and warehouses apart", async () => {
    const book = newIsbn();
    const copy = (sn, fields) => ({ sn: book + sn, isbn: book, ...fields });
    await system.stock([
      copy('a', { condition: 'defective', supplier: 'North' }),
      copy('b', { condition: 'defective', supplier: 'South' }),
      copy('c', { warehouse: 'annex' }),
      copy('d', { supplier: 'South' }),
    ]);
    const taken = async (fields) =>
      snsOf(await reserved({ [book]: 4 }, { fill: 'partial', ...fields })).map((sn) => sn.at(-1));
    expect(await taken({ businessType: 'defective-return', supplier: 'South' })).to.deep.equal(['b']);
    expect(await taken({})).to.deep.equal(['d']);
    expect(await taken({ businessType: 'defective-return' })).to.deep.equal(['a']);
    expect(await taken({ warehouse: 'annex' })).to.deep.equal(['c']);
  });

  it('serves backorders in order, from received and released copies, ahead of newer requests', async () => {
    const [book, [only]] = await stocked(1);
    const holder = await reserved({ [book]: 1 });
    const first = await reserved({ [book]: 2 }, { fill: 'backorder' });
    const second = await reserved({ [book]: 1 }, { fill: 'backorder' });
    await cancel(holder);
    expect((await reserved({ [book]: 1 })).state).to.equal('rejected');
    await system.stock([{ sn: `${book}-new`, isbn: book }]);
    expect(snsOf(await system.untilState(first.requestId, 'reserved'))).to.deep.equal([only, `${book}-new`]);
    expect((await system.show(second.requestId)).state).to.equal('backordered');
    await system.caughtUp();
    const levels = (await system.read('levels')).filter((level) => level.isbn === book);
    expect(levels.at(-1)).to.include({ available: 0, backordered: 1 });
  });

  it('publishes every level again from time to time', async () => {
    const [book] = await stocked(3);
    const levels = await until('the level is repeated', async () => {
      const full = (await system.read('levels')).filter((level) => level.isbn === book && level.available === 3);
      return full.length > 1 && full;
    });
    expect(levels[1].version).to.be.above(levels[0].version);
  });

  it('saves a book soon after a reservation, with its held copies counted', async () => {
    const [book, sns] = await stocked(3);
    await reserved({ [book]: 2 });
    const [pool] = await until('the book is saved', async () => {
      const pools = await findPools(system.db, [book]);
      return pools[0].held > 0 && pools;
    });
    expect(pool).to.deep.include({ available: 1, held: 2, nextSns: [sns[2]] });
  });

  describe('with Redis', () => {
    it("passes over a dead consumer's SNs, but never reports a shortage for them", async () => {
      const [book, sns] = await stocked(2, { grade: 'good' });
      await redis.zadd(dedup, Date.now() + 60_000, sns[0]);
      expect(snsOf(await reserved({ [book]: 1 }))).to.deep.equal([sns[1]]);
      expect(snsOf(await reserved({ [book]: 1 }))).to.deep.equal([sns[0]]);
      await until('the dedup set is empty', async () => (await redis.zcard(dedup)) === 0);
    });

    it('purges what a dead consumer left, and offers those copies again', async () => {
      const [book, sns] = await stocked(2);
      await redis.zadd(dedup, Date.now(), sns[0]);
      await until('it is purged', async () => (await redis.zscore(dedup, sns[0])) === null);
      expect(snsOf(await reserved({ [book]: 1 }))).to.deep.equal([sns[0]]);
    });
  });

  describe('stock operations', () => {
    it('a known SN is a no-op, even after it shipped, and a refusal under another ISBN', async () => {
      const [book, [sn]] = await stocked(1);
      expect((await reserved({ [book]: 1 }, { autoConfirm: true })).state).to.equal('shipped');
      expect(await operate('receive', sn, book)).to.include({ outcome: 'unchanged' });
      expect(await operate('receive', sn, newIsbn())).to.include({ outcome: 'refused', reason: 'other-isbn' });
      expect((await reserved({ [book]: 1 })).state).to.equal('rejected');
    });

    it('one SN that is received under two ISBNs at once goes to one', async () => {
      const events = await system.stock(range(4).map((partition) => ({ sn: 'twice', isbn: newIsbn(partition) })));
      expect(events.map((event) => event.outcome).sort()).to.deep.equal(['applied', 'refused', 'refused', 'refused']);
    });

    it('a restock names the request, keeps the history, and is harmless when repeated after a resale', async () => {
      const [book, [sn]] = await stocked(1);
      const { requestId } = await reserved({ [book]: 1 }, { autoConfirm: true });
      expect(await operate('restock', sn, book, { requestId: 'other' })).to.include({
        reason: 'other-request',
        holder: requestId,
      });
      const restock = () => operate('restock', sn, book, { requestId, operationId: 'return-1' });
      const answer = await restock();
      expect(snsOf(await reserved({ [book]: 1 }, { autoConfirm: true }))).to.deep.equal([sn]);
      expect({ ...(await restock()) }).to.deep.equal({ ...answer, outcome: 'applied' });
      const rows = (await system.read('log')).filter((row) => row.sn === sn);
      expect(rows.map((row) => row.movement).join(' ')).to.equal(
        'received reserved shipped restocked reserved shipped',
      );
      expect(rows.map((row) => row.sequence)).to.deep.equal(rows.map((row) => row.sequence).sort((a, b) => a - b));
    });

    it('a restore does not pass over a condition that it cannot change', async () => {
      const [book, [sn]] = await stocked(1, { condition: 'defective' });
      expect(await operate('restore', sn, book)).to.include({ outcome: 'unchanged' });
      expect(await operate('restore', sn, book, { condition: 'good' })).to.include({
        outcome: 'refused',
        reason: 'available',
      });
    });

    it('a held copy cannot be moved, and the refusal stands when its operation is repeated later', async () => {
      const [book, [sn]] = await stocked(1);
      const holder = await reserved({ [book]: 1 });
      const refusal = { outcome: 'refused', reason: 'held', holder: holder.requestId };
      const move = { operationId: 'w', warehouse: 'annex' };
      expect(await operate('move', sn, book, move)).to.include(refusal);
      await cancel(holder);
      expect(await operate('move', sn, book, move)).to.include(refusal);
      expect(await operate('mark-defective', sn, book, { operationId: 'w' })).to.include({
        reason: 'operation-id-reused',
      });
      expect(await operate('write-off', sn, book)).to.include({ outcome: 'applied' });
    });
  });
});
