import { expect } from 'chai';
import { Redis } from 'ioredis';
import { runAudit } from '../../apps/operations/audit/audit.js';
import { seededRandom } from '../../local/seeded-random.js';
import { dedupKey } from '../../processors/matching/dedup.js';
import { findLevels } from '../../processors/matching/index.js';
import { range } from '../../src/collections.js';
import { redisPrefix } from '../../src/redis/connect.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { relayTo } from '../support/relay.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

const snsOf = (view) => view.lines.flatMap((line) => line.sns);

describe('rivals for the last copies', () => {
  let system;
  beforeEach(async () => (system = await openSystem({ OUTBOUND_KAFKA_SESSION_TIMEOUT: '6s' })));
  afterEach(() => system.close());

  it('in a flash sale with three workers, no basket is rejected that could have been filled', async () => {
    const workers = await Promise.all(range(3).map(() => system.run({ roles: ['requests', 'matching'] })));
    await until('all three have books', () => workers.every((it) => it.health().matching.partitions.length > 0));
    const random = seededRandom(25);
    const titles = range(20).map(() => range(6).map((index) => newIsbn(index % 4)));
    await system.stock(titles.flat().flatMap((book) => copiesOf(book, 1 + Math.floor(random() * 4))));
    const baskets = range(2_000).map((index) => {
      const books = titles[Math.floor(index / 100)].filter(() => random() < 0.5);
      return reserve(`b${index}`, Object.fromEntries([titles.flat()[index % 120], ...books].map((book) => [book, 1])));
    });
    await system.send(...baskets);
    const views = await system.atRest(...baskets.map(({ requestId }) => requestId));
    await system.caughtUp();

    const levels = await findLevels(system.db, titles.flat(), []);
    const free = new Set(levels.filter(({ available }) => available > 0).map(({ isbn }) => isbn));
    const rejected = views.filter(({ state }) => state === 'rejected');
    const fillable = rejected.filter(({ lines }) => lines.some(({ isbn, shortage }) => shortage && free.has(isbn)));
    expect(fillable.map(({ requestId }) => requestId)).to.deep.equal([]);
    expect([...new Set(rejected.map(({ reason }) => reason))]).to.deep.equal(['out-of-stock']);
    expect((await system.read('log')).map(({ reason }) => reason)).to.include('contended');
    expect((await runAudit(system.deployment)).findings).to.deep.equal([]);
  });

  it('a request waits for an amend that has the last copy, and gets it when the amend fails', async () => {
    const { simulator } = await system.run();
    simulator.setBehaviour({ shipAfterMs: null, cancelPending: 1, lateMs: 3_600_000 });
    const [book, last] = [newIsbn(), newIsbn()];
    await system.stock([...copiesOf(book, 1), ...copiesOf(last, 1)]);
    await system.send(reserve('amended', { [book]: 1 }, { autoConfirm: true }));
    const { packages } = await system.untilState('amended', 'ordered');
    const { lines } = reserve('amended', { [book]: 1, [last]: 1 });
    await system.send({ command: 'amend', requestId: 'amended', commandId: 'more', lines });
    await until('the amend has the copy', async () => (await system.stored('amended')).change.phase === 'recalling');

    await system.send(reserve('rival', { [last]: 1 }));
    await until('the rival has waited twice', async () => (await system.stored('rival')).acquisition.waits > 1);
    await simulator.intervene(packages[0].packageId, 'ship');
    expect(snsOf(await system.untilState('rival', 'reserved'))).to.deep.equal([copiesOf(last, 1)[0].sn]);
  });

  it('the dedup set keeps a new owner off a graded copy that the old one was picking', async () => {
    const redis = new Redis(system.config.redis.url);
    const dedup = dedupKey(redisPrefix(system.config.namespace, system.deployment.layout));
    const mongo = await relayTo(system.env.OUTBOUND_MONGO_URL);
    const old = system.spawnWorker(['--only', 'matching'], { OUTBOUND_MONGO_URL: mongo.setting });
    try {
      await system.run({ roles: ['requests'] });
      const book = newIsbn();
      const [oldest, next] = copiesOf(book, 2, { grade: 'good' });
      const asking = (requestId) => reserve(requestId, {}, { lines: [{ isbn: book, quantity: 1, grades: ['good'] }] });
      await system.stock([oldest, next]);
      await until('its outbox is empty', async () => (await system.db.collection('outbox').countDocuments()) === 0);

      mongo.freeze();
      await system.send(asking('first'));
      await until('the old owner is picking', () => redis.zscore(dedup, oldest.sn));
      old.child.kill('SIGSTOP');
      await system.run({ roles: ['matching'] });
      expect(snsOf(await system.untilState('first', 'reserved'))).to.deep.equal([next.sn]);

      await system.send(asking('second'));
      expect(snsOf(await system.untilState('second', 'reserved'))).to.deep.equal([oldest.sn]);
    } finally {
      old.child.kill('SIGKILL');
      mongo.close();
      redis.disconnect();
    }
  });
});
