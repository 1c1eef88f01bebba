import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { pino } from 'pino';
import { startService } from '../../apps/worker/service.js';
import { seededRandom } from '../../local/seeded-random.js';
import { groupBy, range } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import { addPartitions, createTopics, deleteTopics, describeTopics } from '../../src/kafka/admin.js';
import { Writer } from '../../src/kafka/writer.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { withAdmin } from '../support/kafka-admin.js';
import { openSystem } from '../support/system.js';
import { until } from '../support/until.js';

const SHOP = 'the-secret-token-of-the-shop';
const logger = pino({ level: 'silent' });

/** Keeps each answer as a line of a file, and says so at each stage at which it may be killed. */
const FOLLOWER = `
  import { appendFileSync, readFileSync } from 'node:fs';
  const [file, ...urls] = process.argv.slice(1);
  let { cursor } = JSON.parse(readFileSync(file, 'utf8').split('\\n').at(-2));
  for (let turn = 0; ; turn++) {
    const response = await fetch(urls[turn % 2] + '/v1/events?limit=37&wait=30s&from=' + cursor);
    if (!response.ok) throw new Error(await response.text());
    process.stdout.write('.');
    const answer = await response.json();
    appendFileSync(file, JSON.stringify(answer) + '\\n');
    process.stdout.write('.');
    cursor = answer.cursor;
  }`;

describe('following events over HTTP', () => {
  let system, api;

  const startApi = (settings = {}) =>
    startService(loadConfig({ ...system.env, ...settings }), { roles: ['api'], logger });
  async function get(query, { url } = api) {
    const response = await fetch(`${url}/v1/events?${query}`, { headers: { authorization: `Bearer ${SHOP}` } });
    return { status: response.status, ...(await response.json()) };
  }
  const problemOf = ({ status, reason }) => `${status} ${reason}`;

  before(async () => {
    system = await openSystem();
    api = await startApi();
  });
  after(() => api?.stop());
  after(() => system?.close());

  it('gives a follower that is killed at random every event of 1,000 requests, once and in order', async () => {
    const [worker, random, book] = [await system.run(), seededRandom(19), newIsbn()];
    await system.stock(copiesOf(book, 900));
    const folder = mkdtempSync(join(tmpdir(), 'outbound-follower-'));
    const file = join(folder, 'answers');
    writeFileSync(file, '{"events":[],"cursor":"start"}\n');
    const lines = () => readFileSync(file, 'utf8').split('\n').slice(0, -1);
    const received = () => lines().flatMap((line) => JSON.parse(line).events);

    const ids = range(1_000).map((number) => `order-${number}`);
    let [published, kills, child] = [null, 0, null];
    const sending = (async () => {
      for (const start of range(10)) {
        await system.send(...ids.slice(start * 100, start * 100 + 100).map((id) => reserve(id, { [book]: 1 })));
      }
      await system.atRest(...ids);
      const all = new Map((await system.read('events')).map((event) => [event.eventId, event]));
      published = [...all.values()].map(({ part, parts, ...event }) => event);
      await until('the follower has it all', () => received().length >= published.length);
    })();
    let isOver = false;
    const ended = sending.finally(() => ((isOver = true), child.kill('SIGKILL')));
    ended.catch(() => {});
    try {
      for (; !isOver; kills++) {
        const urls = random() < 0.5 ? [api.url, worker.url] : [worker.url, api.url];
        child = spawn(process.execPath, ['--input-type=module', '-e', FOLLOWER, file, ...urls], {
          stdio: ['ignore', 'pipe', 'inherit'],
        });
        let stages = 1 + Math.floor(random() * 16);
        child.stdout.on('data', (dots) => (stages -= dots.length) <= 0 && child.kill('SIGKILL'));
        expect(await once(child, 'close')).to.eql([null, 'SIGKILL']);
        // A line that was cut off was never stored.
        writeFileSync(file, `${lines().join('\n')}\n`);
      }
      await ended;
      const byRequest = (events) => Object.fromEntries(groupBy(events, ({ requestId }) => requestId));
      expect(byRequest(received())).to.eql(byRequest(JSON.parse(JSON.stringify(published))));
      expect(Object.keys(byRequest(published))).to.have.length(1_000);
      expect(kills).to.be.above(5);
    } finally {
      await worker.stop();
      rmSync(folder, { recursive: true });
    }
  });

  describe('with records as a crash or a repartition leaves them', () => {
    let codec, writer, topic;
    before(async () => {
      const { registry, names, kafka } = system.gateway;
      [codec, writer, topic] = [await registry.codecFor(['events'], names), new Writer(kafka), names.events];
    });

    function event(requestId, version, { part = 1, parts = 1, ...fields } = {}) {
      const lines = [{ isbn: 'book', quantity: parts, sns: [`sn-${part}`], grades: [], shortage: null }];
      const standing = { type: 'reserved', state: 'reserved', attempt: 1, at: Date.now(), businessType: 'purchase' };
      return {
        eventId: `${requestId}/1.${version}.${part}`,
        requestId,
        version,
        ...standing,
        lines,
        part,
        parts,
        ...fields,
      };
    }
    const publish = (partition, ...events) =>
      writer.send(events.map((one) => ({ topic, partition, key: one.requestId, value: codec.encode('events', one) })));
    const now = async () => (await get('from=now')).cursor;
    const namesOf = ({ events }) => events.map(({ requestId, version }) => `${requestId}${version}`);
    async function readAll(cursor, limit) {
      const answer = await get(`cursor=${cursor}&limit=${limit}`);
      return answer.events.length === 0 ? [] : [...namesOf(answer), ...(await readAll(answer.cursor, limit))];
    }
    const nextMillisecond = async (time = Date.now()) =>
      until('the clock has moved', () => Date.now() > time && Date.now());

    it('starts now, at a time or at a cursor', async () => {
      await publish(0, event('a', 1));
      const [time, cursor] = [await nextMillisecond(), await now()];
      await publish(0, event('a', 2));
      for (const query of [`from=${new Date(time).toISOString()}`, `from=${cursor}`, `from=start&cursor=${cursor}`])
        expect(namesOf(await get(query)), query).to.eql(['a2']);
      expect(await get('')).to.deep.include({ status: 200, events: [] });
    });

    it('names what is wrong with a call', async () => {
      for (const query of ['from=yesterday', 'from=', 'cursor=W10', 'cursor=1,2', 'wait=2m', 'limit=0', 'since=1h']) {
        const { status, detail } = await get(query);
        expect([status, detail.includes(query.split('=')[0])], `${query}: ${detail}`).to.eql([400, true]);
      }
    });

    it('joins parts that lie on both sides of a cursor, with other records between them', async () => {
      const [one, two, three] = [1, 2, 3].map((part) => event('b', 1, { part, parts: 3 }));
      const start = await now();
      await publish(1, one, ...range(5).map((version) => event('c', version + 1)), two);
      const first = await get(`cursor=${start}`);
      expect(namesOf(first)).to.eql(['c1', 'c2', 'c3', 'c4', 'c5']);
      await publish(1, three);
      const { events } = await get(`cursor=${first.cursor}`);
      expect(events.map(({ lines }) => lines[0].sns)).to.eql([['sn-1', 'sn-2', 'sn-3']]);
    });

    it('drops repeats, wherever a page ends', async () => {
      const [start, events] = [await now(), [1, 2, 3].map((version) => event('d', version))];
      await publish(2, events[0], events[1]);
      await publish(2, ...events, events[0], event('a', 1, { inReplyTo: 'again' }));
      for (const limit of [1, 2, 1000]) expect(await readAll(start, limit)).to.eql(['d1', 'd2', 'd3']);
    });

    it('keeps a request in order when it moves to an added partition, from behind a backlog', async () => {
      const [start, detail] = [await now(), 'x'.repeat(300_000)];
      for (const version of [1, 2, 3, 4]) await publish(3, event('e', version, { detail }));
      await addPartitions(system.gateway.kafka, [topic], 6);
      await until(
        'it has six',
        async () => (await system.gateway.kafka.partitionsOf(topic, { fresh: true }))[5].leader,
      );
      await nextMillisecond();
      await publish(5, event('e', 5));
      expect(await readAll(start, 1000)).to.eql(['e1', 'e2', 'e3', 'e4', 'e5']);
    });

    it("waits for an event of the token's source, until the time is up or the server stops", async () => {
      const own = await startApi({ OUTBOUND_NAMED_TOKENS: JSON.stringify({ shop: { token: SHOP, source: 'shop' } }) });
      try {
        const start = await now();
        await publish(0, ...range(1_500).map((version) => event('f', version + 1)));
        const skipped = await get(`cursor=${start}&wait=50ms`, own);
        expect(skipped).to.eql({ status: 200, events: [], cursor: await now() });

        const waiting = range(50).map(() => get(`cursor=${skipped.cursor}&wait=60s`, own));
        await publish(1, event('g', 1, { source: 'app' }));
        await publish(1, event('h', 1, { source: 'shop' }));
        const answers = await Promise.all(waiting);
        expect(answers.map(namesOf)).to.eql(waiting.map(() => ['h1']));
        expect(own.deployment.gateway.kafka.connections.size).to.be.below(10);

        const { cursor } = answers[0];
        const last = get(`cursor=${cursor}&wait=60s`, own);
        await get('wait=100ms', own);
        await own.stop();
        expect(await last).to.eql({ status: 200, events: [], cursor });
      } finally {
        await own.stop();
      }
    });

    it('says so when retention has deleted what follows a cursor', async () => {
      const cursor = await now();
      const [{ offset }] = await publish(0, event('i', 1));
      const partitions = [{ partition: 0, offset: String(offset + 1) }];
      const after = await now();
      await withAdmin(system.gateway.kafka, async (admin) => {
        // kafkajs does not load the topic's metadata for a delete.
        await admin.fetchTopicOffsets(topic);
        await admin.deleteTopicRecords({ topic, partitions });
      });
      // A process that has read them meanwhile still has them.
      const other = await startApi();
      expect(problemOf(await get(`cursor=${cursor}`, other).finally(other.stop))).to.equal('410 events-lost');
      await publish(0, event('i', 2));
      expect(namesOf(await get(`cursor=${after}`))).to.eql(['i2']);
      expect((await get('from=start')).status).to.equal(200);
    });

    it('says so when the topic was recreated, even once it has grown past the cursor', async () => {
      const { kafka } = system.gateway;
      async function recreate(count) {
        await deleteTopics(kafka, [topic]);
        await until('it is gone', async () => (await describeTopics(kafka, [topic])).size === 0);
        await createTopics(kafka, [{ topic, numPartitions: 1, replicationFactor: 1, configEntries: [] }]);
        await until('it is back', async () => (await kafka.partitionsOf(topic, { fresh: true }))[0].leader);
        await publish(0, ...range(count).map((version) => event('j', version + 1)));
      }
      const ofSix = await now();
      await recreate(2);
      const ofOne = await now();
      await recreate(1);
      for (const cursor of [ofSix, ofOne]) expect(problemOf(await get(`cursor=${cursor}`))).to.equal('410 events-lost');
      await publish(0, event('j', 2), event('j', 3));
      expect(problemOf(await get(`cursor=${ofOne}`))).to.equal('410 events-lost');
    });
  });
});
