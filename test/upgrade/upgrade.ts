// A release writes to MongoDB and Kafka and is stopped in the middle of its work. The present version takes over.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import { requestsStorage } from '../../processors/requests/index.js';
import { sumOf } from '../../src/collections.js';
import { FORMAT_VERSION } from '../../src/engine/checkpoint.js';
import { until } from '../support/until.js';
import { expectSameFields, expectSameValues } from './compare.js';
import type { Release } from './release.js';
import { scenesOf } from './scenes/index.js';
import { play } from './scenes/scene.js';
import { behaviourFor, BUSINESS_TYPES } from './scenes/settings.js';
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
import { PARTITIONS, upstreamOf, type Upstream } from './upstream.js';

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

export function describeUpgrade(release: Release): void {
  describe(`an upgrade from ${release.commit.slice(0, 7)}, which stores format ${release.format}`, () =>
    upgradeFrom(release));
}

function upgradeFrom(release: Release): void {
  const { untimed, timed, all: scenes } = scenesOf(release);
  const isMigrated = release.format < FORMAT_VERSION;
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
    site = await openSite(release, { OUTBOUND_BUSINESS_TYPES: JSON.stringify(BUSINESS_TYPES) });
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
  const requests = () => site.db.collection('requests').find().sort({ _id: 1 }).toArray();
  const read = (output: keyof typeof OUTPUTS) => readAsRelease(site, ...OUTPUTS[output]);
  const finish = (some) =>
    play(some, async (scene, id) => {
      await scene.later?.(upstream, site, id);
      const view = await site.reaches(id, scene.ends);
      await scene.check?.(view, upstream, site);
    });

  async function tour(version: Version, name: string) {
    const [cli, http, client] = await Promise.all([
      tourCommandLine(site, version, name),
      tourHttp(site, name),
      tourClient(site, name),
    ]);
    return { cli, http, client };
  }

  /** What a version says of the release's requests, copies and packages. */
  async function lookUpAll(version: Version) {
    const said = {};
    for (const collection of ['requests', 'copies', 'packages']) {
      // One in a hundred will do for the book with many copies.
      for (const { _id: id } of old.stored[collection].documents.filter(({ _id }) => !/^deep-\d+(?<!00)$/.test(_id))) {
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
      await site.release.json(['setup', '--partitions', String(PARTITIONS)]);
      await site.platform.behave(behaviourFor(release));
      // Processors that share a process would hand each other their messages without Kafka.
      const started = [...PROCESSORS.map((name) => [name, name]), ['otherMatching', 'matching']].map(
        async ([key, name]) => [key, await site.runAlone(name)],
      );
      [api, workers] = await Promise.all([site.release.serve(), Promise.all(started).then(Object.fromEntries)]);
      await until('each partition of matching has a worker of its own', async () => {
        const shares = await Promise.all(
          [workers.matching, workers.otherMatching].map((it) => it.partitions('matching')),
        );
        return shares.every((share) => share.length === 1);
      });
      old.tour = await tour(site.release, 'old');
    });

    if (isMigrated) {
      it('is not migrated while it runs', async () => {
        const before = await layout();
        const { stderr } = await site.present.exits(1, ['setup']);
        expect(stderr).to.match(/workers.*stop them/i);
        expect(await layout()).to.deep.equal(before);
      });
    }

    step('is stopped in the middle of its work', async () => {
      await site.gateway.sendBytes('commands', [{ key: 'unreadable', value: Buffer.from('not a command') }]);
      await site.platform.callBack(STRAY_CALLBACK);
      for (const some of [untimed, timed]) await play(some, (scene, id) => scene.first?.(upstream, site, id));
      await caughtUp(site);
      await strand(site, upstream, scenes, workers);
      old.stored = await everything(site);
      old.said = await lookUpAll(site.release);
      old.commands = [...upstream.commands];
      old.operations = [...upstream.operations];
      old.callbacks = (await site.platform.orders()).flatMap(callbacksOf);
      await api.stop();
    });

    it('leaves requests in every state', () => {
      const stateOf = (id) => old.said[`GET requests/${id}`]?.state ?? null;
      const states = Object.keys(scenes).map((id) => `${id}: ${stateOf(id)}`);
      expect(states).to.deep.equal(Object.entries(scenes).map(([id, { stopped }]) => `${id}: ${stopped}`));
      const all = Object.keys(old.tour.cli.status[0].requests);
      expect(Object.keys(scenes).map(stateOf)).to.include.members(all);

      const waitingOf = (id) => old.said[`GET requests/${id}`].waitingCommands.map(({ command }) => command);
      expect(['early-confirm', 'early-cancel', 'reoutbound-waits'].map(waitingOf)).to.deep.equal([
        ['confirm'],
        ['cancel', 'reoutbound'],
        ['reoutbound'],
      ]);
    });

    it('leaves matches, retries and changes half done', () =>
      play(scenes, async ({ stored }, id) => {
        if (!stored) return;
        const requests = site.db.collection<{ _id: string }>('requests');
        const { timeline, answers, ...found } = await requests.findOne<Record<string, unknown>>({ _id: id });
        expect(await requests.countDocuments({ _id: id, ...stored }), JSON.stringify(found)).to.equal(1);
      }));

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
      expect(
        documents('pools').filter(({ pages }) => pages.length > 1),
        'pools with several pages',
      ).to.have.length(1);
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

  describe('setup', () => {
    /** The release's own code, as a worker runs it that is paused now and wakes after the upgrade. */
    let takeOver, lease;
    before(async () => {
      const { takeLease } = await import(pathToFileURL(join(site.releaseFolder, 'dist/src/mongo/lease.js')).href);
      takeOver = () => takeLease({ client: site.db.client, db: site.db }, 'packing', [0], 1);
      lease = await takeOver();
      old.stored = await everything(site);
    });

    if (isMigrated) {
      it('must come before a new worker, and has a dry run that changes nothing', async () => {
        const [worker, [plan], words] = await Promise.all([
          site.present.exits(1, ['run']),
          site.present.json(['setup', '--dry-run']),
          site.present.exits(0, ['setup', '--dry-run']),
        ]);
        expect(worker.stderr).to.include('outbound setup');
        expect(plan.migrations).to.be.an('array').that.is.not.empty;
        expect(words.stdout).to.include(`format ${FORMAT_VERSION}`);
        expect(plan.changed.join().includes('dead-letters from -1 to 1209600000')).to.equal(release.format === 1);
        expect(await everything(site)).to.deep.equal(old.stored);
      });

      step('is killed half-way, and keeps all workers out', async () => {
        const before = old.stored.requests.documents;
        // Setup builds these first, and a build would wait for the lock.
        const indexes = [
          ...requestsStorage.collections.requests,
          ...requestsStorage.indexesFor({ searchKey: null }).requests,
        ];
        await site.db.collection('requests').createIndexes(indexes);
        // Every migration of requests has to rewrite this one.
        await whileLocked(site, 'requests', { _id: 'two-packages' }, async () => {
          const setup = site.present.start(['setup']);
          await until('setup has rewritten a request', async () => !isDeepStrictEqual(await requests(), before));
          await until('setup shows its progress', () => /\d+ of \d+/.test(setup.output.stderr));
          expect((await setup.stop('SIGKILL')).code, 'the exit code of a killed setup').to.equal(null);
          await endWrites(site);
        });
        const [[plan], ...workers] = await Promise.all([
          site.present.json(['setup', '--dry-run']),
          ...[site.present, site.release].map((it) => it.exits(1, ['run'])),
        ]);
        for (const { stderr } of workers) expect(stderr).to.include('outbound setup');
        expect(
          sumOf(plan.migrations, ({ documents }) => documents),
          'documents left',
        ).to.be.above(0);
      });
    }

    step('exits 0, with nothing that differs from its declaration', async () => {
      const [report] = await site.present.json(['setup']);
      expect(report.drift).to.deep.equal([]);
      expect(report.created).to.be.an('array');
      expect('migrations' in report, 'whether it migrated').to.equal(isMigrated);
    });

    it('then has nothing more to do', async () => {
      const upgraded = await everything(site);
      expect(await site.present.json(['setup'])).to.deep.equal([{ created: [], drift: [] }]);
      expect(await everything(site)).to.deep.equal(upgraded);
    });

    if (isMigrated) {
      it('keeps the release out, also a worker that was only paused', async () => {
        const checkpoints = lease.checkpoints.map((it) => ({ ...it, version: it.version + 1 }));
        const outcomes = await Promise.allSettled([lease.commit({ checkpoints, writes: [], outbox: [] }), takeOver()]);
        expect(outcomes.map(({ reason }) => reason?.name)).to.eql(['FenceLost', 'ActionNeeded']);
        await lease.end();
        expect((await site.release.exits(1, ['run'])).stderr).to.include(`format ${FORMAT_VERSION}`);
      });
    }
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

    it('finishes the open work, and sells what was given back', () => finish(untimed));

    it('fires the timers that the release set', () => finish(timed));

    it('takes each earlier command, stock operation and callback for a repeat', async () => {
      await caughtUp(site);
      const answers = async () => [...(await read('events')), ...(await read('stockEvents'))];
      const flags = async () => (await site.present.json(['flags', 'list', '--all'])).map(({ id }) => id);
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
      await until('it is flagged', async () =>
        (await site.get('/console-api/attention')).flags.items.some(({ reason }) => reason === 'callback-id-reused'),
      );
    });

    it("serves the release's flags, HTTP calls and client, with every field", async () => {
      expectSameFields(await tour(site.present, 'new'), old.tour);
    });

    it("writes outputs that the release's schemas read", async () => {
      await caughtUp(site);
      const isbnOf = async (sn) => (await site.get(`/v1/copies/${sn}`)).isbn;
      const [events, log, stockEvents, deadLetters] = await Promise.all(
        (['events', 'log', 'stockEvents', 'deadLetters'] as const).map(read),
      );
      await play(scenes, ({ ends }, id) => {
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
      await until('its level is published', async () => {
        const levels = await read('levels');
        const level = levels.findLast((it) => it.isbn === isbn && it.warehouse === 'north' && it.condition === 'good');
        return expect(level).to.include({ available: 1, backordered: 0 });
      });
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
      expect(recovery).to.eql({ epoch: 3, stepsReplayed: 0, messagesInFlight: 0, repartitionTo: null });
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
}
