import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect } from 'chai';
import { Webhook } from 'standardwebhooks';
import { parse } from 'yaml';
import { seededRandom } from '../../local/seeded-random.js';
import { groupBy, range } from '../../src/collections.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { withAdmin } from '../support/kafka-admin.js';
import { contractOf } from '../support/openapi.js';
import { openSystem, spawnCli } from '../support/system.js';
import { until } from '../support/until.js';

const [SECRET, NEXT_SECRET] = ['a', 'b'].map((letter) => `whsec_${letter.repeat(32)}`);
const contract = contractOf(parse(readFileSync('docs/openapi.yaml', 'utf8')));

/** `answer` gives a status, or null to hang up. Only what is signed and taken is kept. */
async function startShop(secret = SECRET) {
  const shop = { taken: [], calls: [], answer: () => 204 };
  const server = createServer(async (call, reply) => {
    shop.calls.push(call.url);
    const body = await text(call).catch(() => null);
    const status = body && shop.answer();
    if (!status) return call.socket.destroy();
    const payload = new Webhook(secret).verify(body, call.headers);
    if (status < 300) shop.taken.push({ id: call.headers['webhook-id'], payload });
    reply.writeHead(status, { location: '/elsewhere' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(shop, {
    url: `http://127.0.0.1:${server.address().port}/hooks/?key=1`,
    /** As a shop should, it drops repeats by their id. */
    news: () => [...groupBy(shop.taken, ({ id }) => id).values()].map(([{ payload }]) => payload),
    close: () => server.close().closeAllConnections(),
  });
}

describe('webhooks', () => {
  it('give a subscriber that fails at random every event of 1,000 requests in order, while workers are killed', async function () {
    this.timeout(300_000);
    const [shop, random, book] = [await startShop(), seededRandom(30), newIsbn()];
    shop.answer = () => (random() < 0.9 ? 200 : [500, 429, 302, null][Math.floor(random() * 4)]);
    const system = await openSystem({
      OUTBOUND_SUBSCRIBERS: JSON.stringify({ shop: { url: shop.url, secret: SECRET } }),
      OUTBOUND_KAFKA_SESSION_TIMEOUT: '6s',
    });
    try {
      const start = () => system.spawnWorker(['--only', 'requests,matching']);
      let worker = start();
      await system.stock(copiesOf(book, 900));
      const ids = range(1_000).map((number) => `order-${number}`);
      for (const some of [ids.slice(0, 300), ids.slice(300, 600), ids.slice(600)]) {
        const enough = shop.taken.length + 50 + Math.floor(random() * 400);
        await system.send(...some.map((id) => reserve(id, { [book]: 1 })));
        await until('it is in the middle of a page', () => shop.taken.length >= enough);
        worker.child.kill('SIGKILL');
        worker = start();
      }
      await system.send(...ids.slice(0, 200).map((requestId) => ({ command: 'cancel', requestId, attempt: 1 })));
      await system.atRest(...ids);
      await system.caughtUp();
      const records = new Map((await system.read('events')).map((event) => [event.eventId, event]));
      const published = [...records.values()].map(({ part, parts, ...event }) => event);
      await until('the shop has it all', () => shop.news().length >= published.length, 120_000);

      const byRequest = (events) => Object.fromEntries(groupBy(events, ({ requestId }) => requestId));
      expect(byRequest(shop.news().map(({ data }) => data))).to.eql(byRequest(JSON.parse(JSON.stringify(published))));
      expect(Object.keys(byRequest(published))).to.have.length(1_000);
      expect(shop.calls.length).to.be.above(shop.taken.length + 100);
      expect(new Set(shop.calls)).to.eql(new Set(['/hooks/?key=1']));
    } finally {
      await system.close();
      shop.close();
    }
  });

  describe('for several subscribers', () => {
    const book = newIsbn();
    let system, service, down, picky, listing;
    const standing = async (name) =>
      (await system.cli(['status', '--json'])).json()[0].subscribers.find((it) => it.name === name);
    const changes = async (query) => (await fetch(`${service.url}/v1/stock-changes?${query}`)).json();

    before(async () => {
      [down, picky, listing] = await Promise.all([startShop(), startShop(NEXT_SECRET), startShop()]);
      down.answer = () => 307;
      const subscribers = {
        down: { url: down.url, secret: SECRET },
        picky: { url: picky.url, secret: `${SECRET},${NEXT_SECRET}`, source: 'shop', types: ['reserved'] },
        listing: { url: listing.url, secret: SECRET, types: ['stock-changed'] },
      };
      system = await openSystem({ OUTBOUND_SUBSCRIBERS: JSON.stringify(subscribers), OUTBOUND_LEVEL_SWEEP: '500ms' });
      service = await system.run();
      await system.stock(copiesOf(book, 5, { grade: 'good' }));
      await system.send(reserve('other', { [book]: 1 }), reserve('own', { [book]: 1 }, { source: 'shop' }));
      await system.atRest('other', 'own');
    });
    after(async () => {
      await system?.close();
      for (const shop of [down, picky, listing]) shop?.close();
    });

    it('send only what each asks for, while one is down', async () => {
      await until('it has come', async () => picky.taken.length > 0 && (await standing('picky')).lag === 0);
      expect(picky.news().map(({ type, data }) => `${type} ${data.requestId}`)).to.eql(['reserved own']);
      contract.checkSchema('Webhook', picky.news()[0]);
    });

    it('show the one that is down in status, and give it everything when it is back', async () => {
      await until('status shows it', async () => (await standing('down')).failingSince);
      expect((await system.cli(['status'])).stdout).to.match(
        /down events +4 +failing since .*307, and redirects are not/,
      );
      expect(JSON.stringify(system.logLines)).to.include('does not take its webhooks').and.not.include('key=1');
      down.answer = () => 200;
      await until('it has caught up', async () => (await standing('down')).lag === 0);
      expect(await standing('down')).to.include({ failingSince: null, lostAt: null });
      expect(
        down
          .news()
          .filter(({ data }) => data.requestId === 'own')
          .map(({ type }) => type),
      ).to.eql(['matching', 'reserved']);
    });

    it('tell of stock changes, as the route does, and not of levels that are only published again', async () => {
      await until('it has the last', () => listing.news().at(-1)?.data.available === 3);
      const { changes: all, cursor } = await changes('from=start');
      const count = async () => (await system.read('levels')).filter(({ republished }) => republished).length;
      const before = await count();
      await until('a sweep has passed', async () => (await count()) > before);
      expect((await changes(`cursor=${cursor}`)).changes).to.eql([]);

      const waiting = changes(`cursor=${cursor}&wait=30s`);
      await system.send({ command: 'cancel', requestId: 'other', attempt: 1 });
      const [change] = (await waiting).changes;
      expect(change).to.deep.include({ isbn: book, available: 4, grades: { good: 4 } });
      await until('it has come', () => listing.news().at(-1).data.available === 4);
      expect(listing.news().map(({ data }) => data)).to.eql([...all, change]);
      contract.checkSchema('Webhook', listing.news()[0]);
    });

    it('say so when Kafka has deleted what one never got, and go on', async () => {
      down.answer = () => 503;
      await system.send(reserve('lost', { [book]: 1 }));
      await system.atRest('lost');
      await system.stopWorkers();
      const topic = system.gateway.names.events;
      await withAdmin(system.gateway.kafka, async (admin) => {
        await admin.deleteTopicRecords({ topic, partitions: await admin.fetchTopicOffsets(topic) });
      });
      down.answer = () => 200;
      await system.run();
      await system.send(reserve('later', { [book]: 1 }));
      await until('it goes on', () => down.news().some(({ data }) => data.requestId === 'later'));
      expect((await standing('down')).lostAt).to.be.a('string');
    });

    it('name what is wrong with the setting', async () => {
      const wrong = { types: ['shiped'], secret: 'hunter2', url: 'shop.example' };
      for (const [field, value] of Object.entries(wrong)) {
        const OUTBOUND_SUBSCRIBERS = JSON.stringify({ shop: { url: down.url, secret: SECRET, [field]: value } });
        const { code, stderr } = await spawnCli(['run', '--only', 'requests'], { ...system.env, OUTBOUND_SUBSCRIBERS })
          .finished;
        expect(code).to.equal(1);
        expect(stderr).to.include(`OUTBOUND_SUBSCRIBERS.shop.${field}`).and.not.include('hunter2');
      }
    });
  });
});
