import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'chai';
import { repartition } from '../../../apps/operations/procedures/repartition.js';
import { dismissDeadLetter, findDeadLetter, listDeadLetters } from '../../../apps/operations/queries/dead-letters.js';
import { statusReader } from '../../../apps/operations/queries/status.js';
import { backUp } from '../../../apps/operations/restore/backup.js';
import { recover } from '../../../apps/operations/restore/recover.js';
import { mongoTool, restoreFrom } from '../../../local/stack/mongo-tools.js';
import { listFlags, resolveFlag } from '../../../processors/dispatch/index.js';
import { findPlacedCopies } from '../../../processors/matching/index.js';
import { range } from '../../../src/collections.js';
import { groupName, PROCESSORS } from '../../../src/contract/topics.js';
import { encodeRecord, FIRST_RECORD } from '../../../src/engine/step-record.js';
import { deleteGroup, deleteTopics } from '../../../src/kafka/admin.js';
import { copiesOf, newIsbn, reserve } from '../../support/books.js';
import { until } from '../../support/until.js';
import { refuseRecords } from '../../upgrade/servers.js';
import { allRequests, expectSound, failingAt, failureOf, KEEP_OPEN, openWithPlatform } from './support.js';
import { quietly, snsOf } from './support.js';

// replica-set.test.ts has the backup under traffic.
describe('outbound recover', () => {
  let system, folder, book;
  beforeEach(async () => {
    system = await openWithPlatform({ byRecipient: { open: KEEP_OPEN } });
    folder = await mkdtemp(join(tmpdir(), 'outbound-recover-'));
    book = newIsbn();
  });
  afterEach(() => Promise.all([system.close(), rm(folder, { recursive: true })]));

  const buy = (id) => reserve(id, { [book]: 1 }, { autoConfirm: true });
  async function ship(...ids) {
    await system.send(...ids.map(buy));
    for (const id of ids) await system.untilState(id, 'shipped');
  }
  async function during(work) {
    const worker = await system.run();
    await work();
    await system.caughtUp();
    await worker.stop();
  }
  async function expectRefusal(cause) {
    const worker = await system.run();
    const isRefused = ({ status, problem }) => status === 'stopped' && problem.includes(cause);
    await until('no processor works on the database', () => Object.values(worker.health()).every(isRefused));
    await worker.stop();
  }

  it('is needed after an idle mongodump is restored, though the offsets are gone, and publishes little again', async () => {
    await during(() => system.stock(copiesOf(book, 6)));
    await mongoTool('mongodump', system, `--out=${folder}`);
    await during(async () => {
      for (const number of range(5)) await ship(`r${number}`);
    });
    const [before, events] = [await allRequests(system), await system.read('events')];
    for (const name of PROCESSORS) await deleteGroup(system.gateway.kafka, groupName(system.config.namespace, name));

    await restoreFrom(system, join(folder, system.db.databaseName));
    await expectRefusal('behind the changelog');
    expect(await failureOf(repartition(system.config, 5, quietly))).to.include('behind the changelog');
    expect((await recover(system.config, quietly)).stepsReplayed).to.be.above(0);
    expect(await allRequests(system)).to.eql(before);

    await during(() => ship('next'));
    expect(await system.platform.orders()).to.have.length(6);
    const again = (await system.read('events')).filter(({ requestId }) => requestId !== 'next');
    expect(new Set(again.map(({ eventId }) => eventId))).to.eql(new Set(events.map(({ eventId }) => eventId)));
    expect(again.length - events.length).to.be.below(events.length / 2);
    await expectSound(system);
  });

  it('keeps what operators did, twice from one backup and across a repartition', async () => {
    const backup = join(folder, 'backup');
    const stray = { callbackId: 'stray', packageId: 'PKG-none', orderId: 'none', type: 'cancelled', sns: [] };
    await during(async () => {
      await system.stock(copiesOf(book, 6));
      await system.gateway.sendBytes('commands', [{ key: 'bad', value: Buffer.from('not a command') }]);
      await system.gateway.sendBytes('callbacks', [
        { key: stray.packageId, value: Buffer.from(JSON.stringify(stray)) },
      ]);
      await system.send(reserve('held', { [book]: 1 }));
      expect((await statusReader(system.deployment)()).backup).to.equal(null);
    });
    // As in any deployment that is older than the changelog's retention.
    await system.deleteRecords(system.gateway.names.changelog);
    await during(() => backUp(system.config, backup, quietly));
    const [[letter], [flag]] = [await listDeadLetters(system.db), await listFlags(system.db)];
    await Promise.all([dismissDeadLetter(system.deployment, letter.id), resolveFlag(system.deployment, flag.id)]);
    await repartition(system.config, 5, quietly);
    await during(() => ship('first'));

    for (const [epoch, next] of [
      [3, 'second'],
      [4, 'third'],
    ]) {
      const before = await allRequests(system);
      await restoreFrom(system, backup);
      expect(await failureOf(recover(system.config, failingAt(/Moving the state of packing/)))).to.equal('interrupted');
      expect(await failureOf(system.run())).to.equal('`outbound recover` did not finish. Run it again.');
      expect(await recover(system.config, quietly)).to.include({ epoch, repartitionTo: null });
      expect(await allRequests(system)).to.eql(before);
      await during(() => ship(next));
    }
    expect(await findDeadLetter(system.db, letter.id)).to.include({ resolvedAs: 'dismissed', key: null, value: null });
    expect(await listFlags(system.db)).to.eql([]);
    await expectSound(system);

    expect((await statusReader(system.deployment)()).backup).to.include({ isOld: false });
    await system.db.collection('layout').updateOne({}, { $inc: { backedUpAt: -8 * 86_400_000 } });
    expect((await system.cli(['status'])).stdout).to.include('It is getting too old');
  });

  it('without the changelog, takes off sale what has moved since, and names its requests', async () => {
    const backup = join(folder, 'backup');
    const [later, spare] = copiesOf(newIsbn(), 2);
    await during(async () => {
      await system.stock(copiesOf(book, 5));
      await system.send(reserve('paid-later', { [book]: 1 }), reserve('untouched', { [book]: 1 }));
      await system.atRest('paid-later', 'untouched');
    });
    await backUp(system.config, backup, quietly);
    await mongoTool('mongodump', system, `--out=${folder}`);
    await during(async () => {
      await system.stock([later, spare]);
      await system.send(
        { command: 'confirm', requestId: 'paid-later', attempt: 1 },
        reserve('new', { [later.isbn]: 1 }),
      );
      await ship('sold');
      await system.untilState('paid-later', 'shipped');
    });
    const moved = ['new', 'paid-later', 'sold'];
    const sns = (await Promise.all(moved.map(system.show))).flatMap(snsOf).sort();
    await system.deleteRecords(system.gateway.names.changelog);

    await restoreFrom(system, join(folder, system.db.databaseName));
    await expectRefusal('may be behind it');
    await restoreFrom(system, backup);
    expect(await failureOf(recover(system.config, quietly))).to.include('Without the changelog');
    const salvaging = recover(system.config, failingAt(/Taking copies/), { withoutChangelog: true });
    expect(await failureOf(salvaging)).to.equal('interrupted');
    expect(await failureOf(system.run())).to.include('`outbound recover --without-changelog` did not finish');
    const { json, stderr } = await system.cli(['recover', '--json']);
    expect(json()[0]?.salvaged, stderr).to.eql({ sns, requestIds: moved, isbns: [later.isbn], lostMessages: 0 });

    const since = new Date().toISOString();
    await during(() => ship('next'));
    const copies = await findPlacedCopies(system.db, [...sns, spare.sn]);
    expect([...sns, spare.sn].map((sn) => copies.get(sn).status)).to.eql([
      ...sns.map(() => 'written-off'),
      'available',
    ]);
    expect((await system.show('paid-later')).paused).to.include({ reason: 'database-restored' });
    expect(await system.show('untouched')).to.include({ state: 'reserved', paused: null });
    expect((await system.platform.orders()).flatMap(({ items }) => items.map((it) => it.requestId))).to.have.members([
      'paid-later',
      'sold',
      'next',
    ]);
    const audit = await system.cli(['audit', '--since', since]);
    expect(audit.code, audit.stdout + audit.stderr).to.equal(0);
  });

  it('refuses a restore that was cut short, and a first backup whose changelog was deleted', async () => {
    const backup = join(folder, 'backup');
    await backUp(system.config, backup, quietly);
    await during(() => system.stock(copiesOf(book, 1)));
    await restoreFrom(system, backup);
    await system.db.collection('checkpoints').deleteOne({ _id: 'packing:1' });
    expect(await failureOf(recover(system.config, quietly))).to.include(
      '17 documents in checkpoints, and the database 16',
    );

    await restoreFrom(system, backup);
    await deleteTopics(system.gateway.kafka, [system.gateway.names.changelog]);
    expect(await failureOf(recover(system.config, quietly))).to.include('Without the changelog');
  });

  it("is not needed for an operator's step that was left unlogged beside running workers", async () => {
    await system.run();
    await system.stock(copiesOf(book, 1));
    await ship('first');
    const steps = system.db.collection('steps');
    await steps.insertOne({ _id: 'left', subjects: [], value: encodeRecord(FIRST_RECORD) });
    await until('a worker has logged it', async () => (await steps.countDocuments({ _id: 'left' })) === 0, 90_000);
  });

  it('is not needed for a step that was committed and not logged, of which nobody hears meanwhile', async () => {
    await during(() => system.stock(copiesOf(book, 1)));
    const site = { gateway: system.gateway, namespace: system.config.namespace };
    const worker = await system.run();
    const reopen = await refuseRecords(site, 'outbound.internal.changelog');
    await system.send(buy('unheard'));
    expect((await fetch(`${worker.url}/v1/requests/unheard`)).status).to.equal(503);
    expect([await system.read('events'), await system.platform.orders()]).to.eql([[], []]);
    await reopen();
    await system.untilState('unheard', 'shipped');
  });
});
