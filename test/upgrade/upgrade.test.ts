// The release writes to MongoDB and Kafka and is stopped in the middle of its work. The present version takes over.
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import { requestsStorage } from '../../processors/requests/index.js';
import { until } from '../support/until.js';
import { expectSameFields, expectSameValues } from './compare.js';
import { installRelease } from './release.js';
import { BEHAVIOUR, BUSINESS_TYPES, play, SCENES, TIMED, UNTIMED } from './scenes.js';
import {
  caughtUp,
  endWrites,
  everything,
  PROCESSORS,
  readAsRelease,
  underWay,
  unpublished,
  unread,
  whileLocked,
} from './servers.js';
import { openSite, type Site, type Version } from './site.js';
import { strand } from './strand.js';
import { tourClient, tourCommandLine, tourHttp } from './tour.js';
import { upstreamOf, type Upstream } from './upstream.js';

const TRAVELLING = { 'parts.status': { $in: ['pending-merge', 'packed', 'ordered'] } };
const STRAY_CALLBACK = { callbackId: 'stray', packageId: 'none', orderId: 'none', type: 'shipped', sns: ['none'] };
const OUTPUTS = {
  events: ['outbound.events', 'event.avsc'],
  log: ['outbound-log', 'log-row.avsc'],
  stockEvents: ['stock.events', 'stock-event.avsc'],
  levels: ['stock.levels', 'stock-level.avsc'],
  deadLetters: ['outbound.dead-letters', 'dead-letter.avsc'],
} as const;

/** As the platform sent them. No order has more than one shipment before the upgrade. */
const callbacksOf = ({ packageId, orderId, status, shipments }) =>
  shipments.map((shipment) => ({
    ...shipment,
    callbackId: `${orderId}-1`,
    packageId,
    orderId,
    type: 'shipped',
    final: status === 'shipped',
  }));

describe('an upgrade from the last release', () => {
  let site: Site;
  let upstream: Upstream;
  let workers;
  let api;
  /** What the release said, stored and was sent. */
  const old: Record<string, any> = {}; // eslint-disable-line @typescript-eslint/no-explicit-any

  let hasDerailed = false;
  /** A test that all later ones build on. They are skipped when it fails. */
  function step(title: string, work: () => Promise<unknown>) {
    it(title, async () => {
      hasDerailed = true;
      await work();
      hasDerailed = false;
    });
  }

  before(async function () {
    this.timeout(600_000);
    site = await openSite(await installRelease(), { OUTBOUND_BUSINESS_TYPES: JSON.stringify(BUSINESS_TYPES) });
    upstream = upstreamOf(site);
  });
  beforeEach(function () {
    if (hasDerailed) this.skip();
  });
  afterEach(function () {
    if (this.currentTest.state === 'failed') console.error(site.complaints().join('\n'));
  });
  after(() => site?.close());

  const layout = () => site.db.collection('layout').findOne();
  const requests = (filter = {}) => site.db.collection('requests').find(filter).sort({ _id: 1 }).toArray();
  const read = (output: keyof typeof OUTPUTS) => readAsRelease(site, ...OUTPUTS[output]);
  const finish = (scenes) =>
    play(scenes, async (scene, id) => {
      await scene.later?.(upstream, site, id);
      const view = await site.reaches(id, scene.ends);
      scene.check?.(view);
    });

  async function tour(version: Version, name: string) {
    const [cli, http, client] = await Promise.all([
      tourCommandLine(site, version, name),
      tourHttp(site, name),
      tourClient(site, name),
    ]);
    return { cli, http, client };
  }

  /** What a version says of every request, copy and package. */
  async function lookUpAll(version: Version) {
    const said = {};
    for (const collection of ['requests', 'copies', 'packages']) {
      for (const id of await site.db.collection<{ _id: string }>(collection).distinct('_id')) {
        said[`GET ${collection}/${id}`] = await site.get(`/v1/${collection}/${encodeURIComponent(id)}`);
      }
    }
    const commands = [
      'show shipped',
      'show two-packages',
      'show reoutbound-waits',
      'trace shipped-1',
      'dead-letters list --all',
      'flags list --all',
    ];
    await Promise.all(commands.map(async (command) => (said[command] = await version.json(command.split(' ')))));
    return said;
  }

  describe('the release', () => {
    step('sets up and serves its users', async () => {
      [old.setup] = await site.release.json(['setup', '--partitions', '2']);
      await site.platform.behave(BEHAVIOUR);
      // Processors that share a process would hand each other their messages without Kafka.
      const started = PROCESSORS.map(async (name) => [name, await site.release.run(['--only', name])]);
      [api, workers] = await Promise.all([site.release.serve(), Promise.all(started).then(Object.fromEntries)]);
      old.tour = await tour(site.release, 'old');
    });

    it('is not migrated while it runs', async () => {
      const before = await layout();
      const { stderr } = await site.present.exits(1, ['setup']);
      expect(stderr).to.match(/workers.*stop them/i);
      expect(await layout()).to.deep.equal(before);
    });

    step('is stopped in the middle of its work', async () => {
      await site.gateway.sendBytes('commands', [{ key: 'unreadable', value: Buffer.from('not a command') }]);
      await site.platform.callBack(STRAY_CALLBACK);
      for (const scenes of [UNTIMED, TIMED]) await play(scenes, (scene, id) => scene.first?.(upstream, site, id));
      await caughtUp(site);
      await strand(site, upstream, workers);
      old.said = await lookUpAll(site.release);
      old.commands = [...upstream.commands];
      old.operations = [...upstream.operations];
      old.callbacks = (await site.platform.orders()).flatMap(callbacksOf);
      await api.stop();
      old.stored = await everything(site);
    });

    it('leaves requests in every state', () => {
      const stateOf = (id) => old.said[`GET requests/${id}`]?.state ?? null;
      const states = Object.keys(SCENES).map((id) => `${id}: ${stateOf(id)}`);
      expect(states).to.deep.equal(Object.entries(SCENES).map(([id, { stopped }]) => `${id}: ${stopped}`));
      const all = Object.keys(old.tour.cli.status[0].requests);
      expect(Object.keys(SCENES).map(stateOf)).to.include.members(all);

      const waitingOf = (id) => old.said[`GET requests/${id}`].waitingCommands.map(({ command }) => command);
      expect(['early-confirm', 'early-cancel', 'reoutbound-waits'].map(waitingOf)).to.deep.equal([
        ['confirm'],
        ['cancel', 'reoutbound'],
        ['reoutbound'],
      ]);
    });

    it('leaves unread records in every inbox and input, and unpublished ones in the outbox', async () => {
      for (const [topic, count] of Object.entries(await unread(site))) expect(count, topic).to.be.above(0);
      expect(await underWay(site)).to.include.members(
        PROCESSORS.slice(1).flatMap((other) => [`requests to ${other}`, `${other} to requests`]),
      );
      expect(await unpublished(site)).to.deep.equal(['dispatch', 'matching', 'packing']);
      expect((await read('log')).map(({ sn }) => sn)).to.not.include('log-unpublished-1');
    });

    it('leaves open packages, timers, queues, a dead letter, a flag and copies of every status', () => {
      const documents = (collection) => old.stored[collection].documents;
      const idsIn = ({ parts }) =>
        parts
          .map(({ requestId }) => requestId)
          .sort()
          .join(' ');
      expect(documents('openPackages').map(idsIn)).to.have.members([
        'cancel-unread pending-merge withdraw-unread',
        'two-packages',
        'window-closes',
      ]);
      const open = documents('packages').filter(({ state }) => state === 'ordered');
      expect(open.map(idsIn)).to.include('repacked shares-an-order');
      expect(open.filter(({ shipments }) => shipments.length > 0).map(idsIn)).to.deep.equal(['half-shipped']);
      const timed = documents('requests').filter(({ dueAt }) => dueAt !== null);
      expect(timed.map(({ _id }) => _id)).to.include.members(['hold-runs-out', 'backorder-runs-out', 'early-confirm']);
      expect(JSON.stringify(documents('pools'))).to.match(/first-in-queue.*second-in-queue/);
      for (const list of ['dead-letters list --all', 'flags list --all']) {
        expect(
          old.said[list].filter(({ resolvedAt }) => !resolvedAt),
          list,
        ).to.have.length(1);
      }
      const copies = Object.keys(old.said).filter((call) => call.startsWith('GET copies/'));
      const statuses = new Set(copies.map((call) => old.said[call].status));
      expect([...statuses]).to.have.members(['available', 'held', 'shipped', 'quarantined', 'written-off']);
    });
  });

  describe('the migration', () => {
    it('must come before a new worker, and has a dry run that changes nothing', async () => {
      const [worker, [plan], words] = await Promise.all([
        site.present.exits(1, ['run']),
        site.present.json(['setup', '--dry-run']),
        site.present.exits(0, ['setup', '--dry-run']),
      ]);
      expect(worker.stderr).to.include('outbound setup');
      expect(plan.migrations).to.be.an('array').that.is.not.empty;
      expect(words.stdout).to.match(/format 2/i);
      expect(plan.changed.join()).to.include('dead-letters from -1 to 1209600000');
      expect(await everything(site)).to.deep.equal(old.stored);
    });

    step('is killed half-way, and keeps all workers out', async () => {
      const before = await requests(TRAVELLING);
      const rewritten = async () =>
        (await requests(TRAVELLING)).filter((request, index) => !isDeepStrictEqual(request, before[index])).length;
      // Setup builds these first, and a build would wait for the lock.
      const indexes = [
        ...requestsStorage.collections.requests,
        ...requestsStorage.indexesFor({ searchKey: null }).requests,
      ];
      await site.db.collection('requests').createIndexes(indexes);
      await whileLocked(site, { _id: 'two-packages' }, async () => {
        const setup = site.present.start(['setup']);
        await until('setup has rewritten a request', rewritten);
        await until('setup shows its progress', () => /\d+ of \d+/.test(setup.output.stderr));
        expect((await setup.stop('SIGKILL')).code, 'the exit code of a killed setup').to.equal(null);
        await endWrites(site);
      });
      expect(await layout()).to.include({ format: 1 });
      for (const { stderr } of await Promise.all([site.present, site.release].map((it) => it.exits(1, ['run'])))) {
        expect(stderr).to.include('outbound setup');
      }
      expect(await rewritten(), 'requests rewritten').to.be.within(1, before.length - 1);
    });

    step('finishes when it is run again', async () => {
      const [report] = await site.present.json(['setup']);
      expect(report.migrations).to.not.be.empty;
      expect(report.drift).to.deep.equal([]);
      expect(report).to.include.keys(Object.keys(old.setup));
      expect(await layout()).to.include({ format: 2 });
    });

    it('leaves history as it was, has nothing more to do, and keeps the release out', async () => {
      const migrated = await everything(site);
      const finished = ({ requests }) =>
        requests.documents.filter(({ state }) => /shipped|cancelled|expired|rejected/.test(state));
      expect(finished(migrated)).to.deep.equal(finished(old.stored));
      for (const collection of ['copies', 'movements', 'operations']) {
        expect(migrated[collection].documents, collection).to.deep.equal(old.stored[collection].documents);
      }
      const [[again], worker] = await Promise.all([site.present.json(['setup']), site.release.exits(1, ['run'])]);
      expect({ migrations: [], ...again }).to.deep.include({ migrations: [], created: [], drift: [] });
      expect(worker.stderr).to.include('format 2');
      expect(await everything(site)).to.deep.equal(migrated);
    });
  });

  describe('the present version', () => {
    step('starts its API', () => site.present.serve());

    it('reads every request, copy and package as before', async () => {
      const said = await lookUpAll(site.present);
      for (const call of Object.keys(old.said)) expectSameValues(said[call], old.said[call], call);
    });

    step('starts its processors', async () => {
      await site.platform.behave({ shipAfterMs: 0 });
      workers = await site.present.run(['--only', PROCESSORS.join(','), '--json']);
    });

    it('finishes the open work, and sells what was given back', () => finish(UNTIMED));

    it('fires the timers that the release set', () => finish(TIMED));

    it('takes each earlier command, stock operation and callback for a repeat', async () => {
      await caughtUp(site);
      const answers = async () => [...(await read('events')), ...(await read('stockEvents'))];
      const flags = () => site.db.collection('flags').distinct('_id');
      const [before, flagged] = [await answers(), await flags()];
      const known = new Set(before.map(({ eventId }) => eventId));
      expect(before.filter(({ reason }) => reason?.endsWith('-reused'))).to.deep.equal([]);

      // Over HTTP they are written with the present schemas, and by the client with those of the release.
      for (const command of old.commands) await upstream.post(command);
      await site.post('/v1/stock-operations', old.operations);
      const client = await site.connect();
      const withIds = old.commands.filter(({ commandId, source }) => commandId && source);
      for (const { command, ...fields } of withIds) await client[command](fields);
      await client.receive(old.operations).catch((error) => expect(error.answers, error.message).to.exist);
      for (const callback of [...old.callbacks, STRAY_CALLBACK]) await site.platform.callBack(callback);
      await caughtUp(site);

      const after = await answers();
      expect(
        after.filter(({ eventId }) => !known.has(eventId)),
        'new answers',
      ).to.deep.equal([]);
      const subjectOf = ({ requestId, operationId }) => operationId ?? requestId;
      const count = (events, subject) => events.filter((event) => subjectOf(event) === subject).length;
      const subjects = [...old.commands, ...old.operations].map(subjectOf);
      expect(
        subjects.filter((it) => count(after, it) === count(before, it)),
        'not answered again',
      ).to.deep.equal([]);
      expect(await flags()).to.have.members(flagged);
    });

    it('still refuses other content under an id that the release saw', async () => {
      const sent = (command, id) => old.commands.find((it) => it.command === command && it.requestId === id);
      const reasonOf = async (path, body) => (await site.http('POST', `${path}?wait=60s`, body)).body.reason;
      const reserve = { ...sent('reserve', 'shipped'), fill: 'partial' };
      expect(await reasonOf('/v1/requests', reserve)).to.equal('request-id-reused');
      const cancel = { ...sent('cancel', 'cancelled'), attempt: 2 };
      expect(await reasonOf('/v1/requests/cancelled/cancel', cancel)).to.equal('command-id-reused');
      const operation = { ...old.operations.find((it) => it.operation === 'write-off'), operation: 'mark-defective' };
      expect((await upstream.operate([operation])).events[0].reason).to.equal('operation-id-reused');
      await site.platform.callBack({ ...old.callbacks[0], trackingNumber: 'other' });
      await until('it is flagged', () => site.db.collection('flags').findOne({ reason: 'callback-id-reused' }));
    });

    it("serves the release's flags, HTTP calls and client, with every field", async () => {
      expectSameFields(await tour(site.present, 'new'), old.tour);
    });

    it("writes outputs that the release's schemas read", async () => {
      await caughtUp(site);
      const isbnOf = async (sn) => (await site.get(`/v1/copies/${sn}`)).isbn;
      const [events, log, stockEvents, levels, deadLetters] = await Promise.all(Object.keys(OUTPUTS).map(read));
      await play(SCENES, ({ ends }, id) => {
        const last = events
          .filter(({ requestId }) => requestId === id)
          .sort((one, other) => other.version - one.version)[0];
        expect(last.state, 'the state of its last event').to.equal(ends);
      });
      // The same tour made these, once on each version.
      const story = (rows, sn, ...fields) => [
        ...new Set(rows.filter((row) => row.sn === sn).map((row) => fields.map((field) => row[field]).join(' '))),
      ];
      for (const [rows, ...fields] of [
        [log, 'movement', 'status', 'condition', 'warehouse', 'attempt'],
        [stockEvents, 'operation', 'outcome'],
      ]) {
        expect(story(rows, 'new-é', ...fields)).to.deep.equal(story(rows, 'old-é', ...fields)).and.to.not.be.empty;
      }
      const printed = await site.present.json(['log']);
      expect(printed).to.have.length(new Set(log.map(({ logId }) => logId)).size);
      expect(story(log, 'log-unpublished-1', 'movement')).to.deep.equal(['received']);
      const isbn = await isbnOf('new-é');
      const level = levels.findLast((it) => it.isbn === isbn && it.warehouse === 'north' && it.condition === 'good');
      expect(level).to.include({ available: 1, backordered: 0 });
      expect(new Set(deadLetters.map(({ id }) => id)).size).to.equal(5);
    });

    it('has a clean audit, with no order left open', async () => {
      const [report] = await site.present.json(['audit']);
      expect(report).to.deep.include({ clean: true, findings: [], notes: [] });
      const orders = await site.platform.orders();
      expect(report.counts.orders).to.equal(orders.length);
      expect(orders.filter(({ status }) => status === 'open')).to.deep.equal([]);
    });

    it("runs the release's procedures on the upgraded data", async () => {
      await workers.stop();
      const [loss] = await site.present.json(['accept-loss', 'outbound.commands', '--yes']);
      expect(loss).to.deep.include({ topic: `${site.namespace}.outbound.commands`, accepted: true, losses: [] });
      const [repartition] = await site.present.json(['repartition', '3']);
      expect(repartition).to.include({ epoch: 2, partitions: 3, changed: true, messagesInFlight: 0 });
      const [recovery] = await site.present.json(['recover']);
      expect(recovery).to.deep.include({
        epoch: 3,
        messagesInFlight: 0,
        copiesRolledBack: 0,
        requestsCaughtUp: 0,
        ordersChecked: 0,
        ordersAdopted: 0,
        displacedRequests: [],
        correctedSns: [],
        repartitionTo: null,
      });
    });

    it("has the release's other flags", async () => {
      const help = async (command) => (await site.present.exits(0, [command, '--help'])).stdout;
      const [demo, stack, { stdout }] = await Promise.all([
        help('demo'),
        help('stack'),
        site.present.exits(0, ['--version']),
      ]);
      for (const flag of ['--serve', '--start-over-after <', '--json']) expect(demo).to.include(flag);
      for (const action of ['up', 'down', 'status', 'reset']) expect(stack).to.match(new RegExp(`\\b${action}\\b`));
      expect(stdout).to.match(/^\d+\.\d+\.\d+/);
    });
  });
});

describe("the last release's client", () => {
  let site: Site;
  before(async function () {
    this.timeout(600_000);
    const settings = { OUTBOUND_PLATFORM_URL: undefined, OUTBOUND_BUSINESS_TYPES: JSON.stringify(BUSINESS_TYPES) };
    site = await openSite(await installRelease(), settings);
  });
  after(() => site?.close());

  it('works with a deployment that the release never set up', async () => {
    await site.present.json(['setup', '--partitions', '1']);
    await site.present.run(['--simulate-platform']);
    await tourClient(site, 'fresh');
  });
});
