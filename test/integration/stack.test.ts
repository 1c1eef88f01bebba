import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { expect } from 'chai';
import { Redis } from 'ioredis';
import { Kafka, logLevel } from 'kafkajs';
import { MongoClient } from 'mongodb';
import { freePorts, HOST } from '../../local/stack/ports.js';
import { identify, livePid } from '../../local/stack/processes.js';
import { SERVER_NAMES, Stack, StackError } from '../../local/stack/stack.js';
import { testStack } from '../support/stack.js';
import { until } from '../support/until.js';

const moduleUrl = (name) => JSON.stringify(new URL(`../../local/stack/${name}.ts`, import.meta.url).href);
const failureOf = (promise) =>
  promise.then(
    () => expect.fail('It succeeded'),
    (error) => error,
  );
const states = async (stack) => (await stack.status()).map(({ state }) => state);
const all = (state) => SERVER_NAMES.map(() => state);

/** Runs a script in another process. It lives until it is killed, or until it ends by itself. */
function script(source, env = {}) {
  const child = spawn(process.execPath, ['--import=tsx', '--input-type=module', '--eval', source], {
    env: { ...process.env, ...env },
  });
  let stderr = '';
  child.stderr.on('data', (chunk) => (stderr += chunk));
  const ended = once(child, 'close').then(([code]) => ({ code, stderr }));
  const firstLine = async () => {
    for await (const line of createInterface(child.stdout)) return line;
    throw new Error(`The script printed nothing: ${(await ended).stderr}`);
  };
  return { child, ended, firstLine: firstLine().catch((error) => error.message) };
}

describe('the local stack', () => {
  let folder;
  beforeEach(() => (folder = mkdtempSync(join(tmpdir(), 'outbound-test-'))));
  afterEach(() => rmSync(folder, { recursive: true }));

  it('starts nothing twice, and uses servers that something else runs on its ports', async () => {
    const stack = await testStack();
    const before = await stack.status();
    await stack.up();
    expect(await stack.status()).to.deep.equal(before);

    const guest = new Stack(folder, { ports: stack.ports });
    await guest.up();
    await guest.down();
    await guest.reset();
    expect(await states(guest)).to.deep.equal(all('external'));
    expect(await stack.status()).to.deep.equal(before);
  });

  it('names a busy port before it starts anything', async () => {
    const stack = new Stack(folder, { ports: await freePorts() });
    const squatter = createServer((socket) => socket.destroy()).listen(stack.ports.redis, HOST);
    await once(squatter, 'listening');
    const error = await failureOf(stack.up()).finally(() => squatter.close());
    expect(error).to.be.instanceOf(StackError);
    expect(error.message).to.include(`Port ${stack.ports.redis}, which redis needs, is busy`);
    expect(await states(stack)).to.deep.equal(all('stopped'));
  });

  it('names a missing prerequisite in one line', async () => {
    const home = join(folder, 'home');
    mkdirSync(home);
    writeFileSync(join(home, 'ports.json'), JSON.stringify(await freePorts()));
    const { code, stderr } = await script(
      `import { stackCommand } from ${moduleUrl('command')}; process.exitCode = await stackCommand(['up']);`,
      { PATH: folder, JAVA_HOME: '', XDG_CACHE_HOME: folder, OUTBOUND_STACK_HOME: home },
    ).ended;
    expect(code).to.equal(1);
    expect(stderr.trim().split('\n').at(-1)).to.match(/^The local stack needs micromamba, .* Install one of them\.$/);
  });

  it('neither adopts nor resets a folder that holds other files', async () => {
    mkdirSync(join(folder, 'kafka'));
    const stack = new Stack(folder, { ports: await freePorts() });
    expect((await failureOf(stack.up())).message).to.include('holds other files');
    await stack.reset();
    expect(readdirSync(folder)).to.deep.equal(['kafka']);
  });

  it('keeps the shape that its data has', async () => {
    const stack = new Stack(folder, { ports: await freePorts() });
    await stack.start('redis');
    try {
      const { code, stderr } = await script(
        `import { stackCommand } from ${moduleUrl('command')}; process.exitCode = await stackCommand(['up', '--replicated']);`,
        { OUTBOUND_STACK_HOME: folder },
      ).ended;
      expect(code).to.equal(1);
      expect(stderr).to.include('holds the data of one broker and one member');
    } finally {
      await stack.reset();
    }
    const replicated = new Stack(folder, { replicated: true });
    await replicated.start('redis').finally(() => replicated.down());
    expect(new Stack(folder).env().OUTBOUND_KAFKA_BROKERS.split(',')).to.have.length(3);
    await replicated.reset();
    expect(new Stack(folder).names).to.eql(SERVER_NAMES);
  });

  it('never signals a process that inherited the pid of a server', async () => {
    const bystander = spawn('cat');
    try {
      const stack = new Stack(folder, { ports: await freePorts() });
      mkdirSync(dirname(stack.dataDir('redis')));
      const bornEarlier = identify(process.pid).replace(/^\d+/, bystander.pid);
      writeFileSync(join(folder, 'redis/pid'), bornEarlier);
      await stack.kill('redis');
      expect(identify(bystander.pid)).to.be.a('string');
    } finally {
      bystander.kill();
    }
  });

  describe('download cache', () => {
    const installing = (body) =>
      script(
        `import { cached } from ${moduleUrl('cache')};
         import { writeFileSync } from 'node:fs';
         import { once } from 'node:events';
         const stdinClosed = () => once(process.stdin.resume(), 'end');
         console.log(await cached('tool-1', async ({ folder }) => { ${body} }));`,
        { XDG_CACHE_HOME: folder },
      );

    it('discards an interrupted install', async () => {
      const first = installing(`writeFileSync(folder + '/half', ''); console.log(folder); await stdinClosed();`);
      const abandoned = await first.firstLine;
      expect(readdirSync(abandoned)).to.deep.equal(['half']);
      first.child.kill('SIGKILL');
      const installed = await installing(`writeFileSync(folder + '/whole', '');`).firstLine;
      expect(readdirSync(installed)).to.deep.equal(['whole']);
      expect(existsSync(abandoned)).to.equal(false);
    });

    it('makes a second process wait for the first one’s install', async () => {
      const first = installing(`console.log(folder); await stdinClosed();`);
      const installed = await first.firstLine;
      const second = installing(`throw new Error('installed twice');`);
      const [notice] = await once(second.child.stderr, 'data');
      first.child.stdin.end();
      expect(String(notice)).to.include('Waiting for another install of tool-1');
      expect(await second.firstLine).to.equal(installed);
    });
  });

  describe('owned by another process', () => {
    let owner, stack;
    before(async () => {
      owner = script(
        `import { scratchStack } from ${moduleUrl('stack')};
         const { home } = await scratchStack({ kafkaProperties: () => ({ 'num.partitions': 7 }) });
         console.log(home);
         process.stdin.resume();`,
      );
      const home = await owner.firstLine;
      expect(existsSync(home), home).to.equal(true);
      stack = new Stack(home);
    });
    after(() => owner.child.kill('SIGKILL'));

    it('keeps the data of killed and of stopped servers', async () => {
      const env = stack.env();
      const admin = new Kafka({ brokers: [env.OUTBOUND_KAFKA_BROKERS], logLevel: logLevel.NOTHING }).admin();
      const mongo = new MongoClient(env.OUTBOUND_MONGO_URL);
      const books = mongo.db('test').collection('books');
      const redis = new Redis(env.OUTBOUND_REDIS_URL).on('error', () => {});
      try {
        await admin.createTopics({ topics: [{ topic: 'kept' }], waitForLeaders: false });
        await admin.disconnect();
        await mongo.withSession((session) =>
          session.withTransaction(() => books.insertOne({ _id: 'kept' }, { session })),
        );
        await redis.set('kept', 'yes');
        const registered = await fetch(`${env.OUTBOUND_REGISTRY_URL}/subjects/kept/versions`, {
          method: 'POST',
          headers: { 'content-type': 'application/vnd.schemaregistry.v1+json' },
          body: JSON.stringify({ schema: JSON.stringify({ type: 'record', name: 'Kept', fields: [] }) }),
        });
        const { id } = await registered.json();

        await Promise.all([stack.kill('kafka'), stack.kill('registry'), stack.kill('mongodb')]);
        await stack.down();
        expect(await states(stack)).to.deep.equal(all('stopped'));
        await stack.up();

        const { topics } = await admin.fetchTopicMetadata({ topics: ['kept'] });
        expect(topics[0].partitions).to.have.length(7);
        expect(await books.find().toArray()).to.deep.equal([{ _id: 'kept' }]);
        expect(await redis.get('kept')).to.equal('yes');
        expect(await (await fetch(`${env.OUTBOUND_REGISTRY_URL}/schemas/ids/${id}`)).text()).to.include('Kept');
      } finally {
        redis.disconnect();
        await Promise.all([admin.disconnect(), mongo.close()]);
      }
    });

    it('is removed when its owner is killed', async () => {
      const servers = SERVER_NAMES.map((name) => identify(stack.pid(name)));
      expect(servers).not.to.include(null);
      owner.child.kill('SIGKILL');
      await until('the home is deleted', () => !existsSync(stack.home));
      expect(servers.map(livePid)).to.deep.equal(all(null));
    });
  });
});
