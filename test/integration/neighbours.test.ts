// What one caller, worker or port can do to the others.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect } from 'chai';
import { fastify } from 'fastify';
import { pino } from 'pino';
import { boundReads } from '../../apps/http/reads.js';
import { startService } from '../../apps/worker/service.js';
import { range } from '../../src/collections.js';
import { loadConfig } from '../../src/config/config.js';
import { GroupMember } from '../../src/kafka/group-member.js';
import { TopicReader } from '../../src/kafka/reader.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { recordCommands } from '../support/queries.js';
import { relayTo } from '../support/relay.js';
import { openSystem, spawnCli } from '../support/system.js';
import { until } from '../support/until.js';

const get = async (url) => (await fetch(url)).json();
const urlOf = async ({ output }) => (await until('it has started', () => /"url":"(.*?)"/.exec(output.stdout)))[1];

describe('many callers', () => {
  const book = newIsbn();
  let system, url, commands;
  before(async () => {
    system = await openSystem();
    const { events, started } = await recordCommands(() => system.run());
    [url, commands] = [started.url, events];
    await system.stock(copiesOf(book, 5));
  });
  after(() => system?.close());

  it('share one reader of the events', async () => {
    const { cursor } = await get(`${url}/v1/events`);
    const { peek } = TopicReader;
    let fetches = 0;
    TopicReader.peek = (kafka, topic, cursors, signal) => (
      (fetches += cursors.length),
      peek(kafka, topic, cursors, signal)
    );
    try {
      const following = range(300).map(() => get(`${url}/v1/events?cursor=${cursor}&wait=30s`));
      await system.send(reserve('followed', { [book]: 1 }));
      for (const { events } of await Promise.all(following)) expect(events[0].requestId).to.equal('followed');
      expect(fetches).to.be.within(1, 10);
    } finally {
      TopicReader.peek = peek;
    }
  });

  it('share their reads of the stock, which have a deadline', async () => {
    const before = commands.length;
    const answers = await Promise.all(range(300).map(() => get(`${url}/v1/stock?isbn=${book}`)));
    expect(answers.map(({ levels }) => levels.length)).to.eql(Array(300).fill(1));
    const reads = commands
      .slice(before)
      .filter(({ command }) => command.find === 'books' && command.projection?.claims === 0);
    expect(reads.length).to.be.within(1, 150);
    expect(reads[0].command.maxTimeMS).to.be.within(1, 8_000);
  });

  it('take turns at a slow read, hold up no other route, and cost nothing once they have hung up', async () => {
    const app = fastify({ forceCloseConnections: true });
    boundReads(app, system.deployment);
    const [begun, sockets] = [[], []];
    app.addHook('onRequest', async ({ raw }) => void sockets.push(raw.socket));
    app.get('/slow', () => new Promise((resolve) => begun.push(resolve)));
    app.get('/other', async () => ({}));
    const own = await app.listen({ host: '127.0.0.1', port: 0 });
    try {
      const hangUp = new AbortController();
      for (let count = 0; count < 20; count++) fetch(`${own}/slow`, { signal: hangUp.signal }).catch(() => {});
      await until('all have come', () => sockets.length === 20);
      hangUp.abort();
      await until('all have gone', () => sockets.every(({ destroyed }) => destroyed));
      expect([await get(`${own}/other`), begun.length]).to.eql([{}, 4]);
      for (const end of begun.splice(0)) end({});
      const last = get(`${own}/slow`);
      (await until('the next caller is served', () => begun[0]))({ isLast: true });
      expect([await last, begun.length]).to.eql([{ isLast: true }, 1]);
    } finally {
      await app.close();
    }
  });

  it('end a read that MongoDB is busy with when they hang up', async () => {
    const app = fastify({ forceCloseConnections: true });
    boundReads(app, system.deployment);
    const slow = { $where: 'for (;;) sleep(50)' };
    app.get('/slow', ({ site }) => site.db.collection('copies').findOne(slow, { maxTimeMS: 600_000 }));
    const own = await app.listen({ host: '127.0.0.1', port: 0 });
    const ours = { currentOp: 1, 'command.filter.$where': slow.$where, ns: `${system.db.databaseName}.copies` };
    const running = async () => (await system.db.admin().command(ours)).inprog.length;
    try {
      const hangUp = new AbortController();
      fetch(`${own}/slow`, { signal: hangUp.signal }).catch(() => {});
      await until('MongoDB has begun', running);
      hangUp.abort();
      await until('MongoDB has stopped', async () => (await running()) === 0);
    } finally {
      await app.close();
    }
  });
});

describe('one process among others', () => {
  const ONLY = ['--only', 'packing'];
  let system;
  beforeEach(async () => (system = await openSystem()));
  afterEach(() => system?.close());

  it('gives up its partitions while it alone is cut off from MongoDB, and comes back', async () => {
    const relay = await relayTo(system.env.OUTBOUND_MONGO_URL);
    try {
      const sound = await system.run({ roles: ['packing'] });
      const untilSoundHas = (count) =>
        until(`the other has ${count}`, () => sound.health().packing.partitions.length === count);
      const url = await urlOf(system.spawnWorker(ONLY, { OUTBOUND_MONGO_URL: relay.setting }));
      await untilSoundHas(2);
      relay.cut();
      await untilSoundHas(4);
      expect((await get(`${url}/readyz`)).processors.packing.problem).to.include('MongoDB');
      relay.mend();
      await untilSoundHas(2);
    } finally {
      relay.close();
    }
  });

  it('and the others rebalance once each, and then rest, while MongoDB is away for all', async () => {
    const relay = await relayTo(system.env.OUTBOUND_MONGO_URL);
    const { join, heartbeat } = GroupMember.prototype;
    const [claims, generations, beats] = [new Map(), new Set(), { count: 0 }];
    GroupMember.prototype.heartbeat = function () {
      beats.count++;
      return heartbeat.call(this);
    };
    GroupMember.prototype.join = async function (claim) {
      const joined = await join.call(this, claim);
      generations.add(joined.generationId);
      claims.set(this, `${claim.fitness} ${joined.partitions.length}`);
      return joined;
    };
    const untilBoth = (fitness) =>
      until(`both are ${fitness}`, () => String([...claims.values()]) === `${fitness} 2,${fitness} 2`);
    const config = loadConfig({ ...system.env, OUTBOUND_MONGO_URL: relay.setting });
    const workers = await Promise.all(
      range(2).map(() => startService(config, { roles: ['packing'], logger: pino({ level: 'silent' }) })),
    );
    try {
      await untilBoth('fit');
      generations.clear();
      relay.cut();
      await untilBoth('cut-off');
      const [rebalances, enough] = [generations.size, beats.count + 20];
      await until('they have gone on for a while', () => beats.count > enough);
      expect(generations.size).to.equal(rebalances).and.be.at.most(2);
      relay.mend();
      await untilBoth('fit');
      expect(generations.size).to.be.at.most(4);
    } finally {
      Object.assign(GroupMember.prototype, { join, heartbeat });
      relay.mend();
      await Promise.all(workers.map((worker) => worker.stop()));
      relay.close();
    }
  });

  it('takes no partitions with a clock that is ten minutes fast, and says why', async () => {
    const fast = 'const{now}=Date;Date.now=()=>now()+6e5';
    const url = await urlOf(system.spawnWorker(ONLY, { NODE_OPTIONS: `--import=data:text/javascript,${fast}` }));
    const sound = await system.run({ roles: ['packing'] });
    const { stdout } = await until('both are in the group', async () => {
      const status = await system.cli(['status', '--json']);
      return status.json()[0].processors.some(({ workers }) => workers === 2) && status;
    });
    expect(sound.health().packing.partitions, stdout).to.have.length(4);
    const { ok, processors } = await get(`${url}/readyz`);
    expect([ok, processors.packing.partitions]).to.eql([false, []]);
    expect(processors.packing.problem).to.include("clock is 600 s ahead of MongoDB's");
  });

  it('does not start when the usual port of the bridge is busy', async () => {
    const server = createServer().listen(7401, '127.0.0.1');
    // Somebody else's will do as well.
    await once(server, 'listening').catch(() => {});
    const { finished } = spawnCli(['run', '--simulate-platform'], { ...system.env, OUTBOUND_BRIDGE_PORT: '' });
    const { code, stderr } = await finished.finally(() => server.close());
    expect([code, stderr]).to.satisfy(([code, text]) => code === 1 && /7401.*OUTBOUND_BRIDGE_PORT/.test(text));
  });

  it('is not ready as only an API or a bridge while Kafka is away', async () => {
    const relay = await relayTo(system.env.OUTBOUND_KAFKA_BROKERS);
    try {
      const settings = { OUTBOUND_KAFKA_BROKERS: relay.setting, OUTBOUND_WEBHOOK_SECRET: `whsec_${'a'.repeat(32)}` };
      const urls = await Promise.all(
        ['api', 'bridge'].map((role) => urlOf(system.spawnWorker(['--only', role], settings))),
      );
      for (const url of urls) expect((await fetch(`${url}/readyz`)).status).to.equal(200);
      relay.cut();
      for (const url of urls) {
        const answer = await fetch(`${url}/readyz`);
        expect([answer.status, (await answer.json()).problem]).to.satisfy(
          ([status, text]) => status === 503 && /Kafka/.test(text),
        );
      }
    } finally {
      relay.close();
    }
  });
});
