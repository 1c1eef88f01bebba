import { readdirSync, readFileSync } from 'node:fs';
import { expect } from 'chai';
import { runAudit } from '../../apps/operations/audit/audit.js';
import { lastReport } from '../../apps/operations/audit/report.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import { Writer } from '../../src/kafka/writer.js';
import { copiesOf, newIsbn, reserve } from '../support/books.js';
import { adminOf } from '../support/kafka-admin.js';
import { openSystem } from '../support/system.js';

const HOUR = 3_600_000;
const found = (report) => report.findings.map(({ kind, subject }) => `${kind} ${subject}`);

describe('the audit of a system at rest', () => {
  const [book, big, rare] = [newIsbn(0), newIsbn(1), newIsbn(2)];
  const poolOf = (isbn) => `${isbn}/good/main`;
  const copies = copiesOf(book, 20);
  const [free, writtenOff] = [copies[18].sn, copies[19].sn];
  const paged = copiesOf(big, 600).at(-1).sn;
  const views: Record<string, { sn: string; packageId: string }> = {};
  let system, db;

  const audit = (options = {}, deployment = system.deployment) => runAudit(deployment, { patienceMs: 100, ...options });
  const set = (collection, _id, $set) => db.collection(collection).updateOne({ _id }, { $set });
  const change = (collection, _id, update) => db.collection(collection).updateOne({ _id }, update);
  const remove = (collection, filter) => db.collection(collection).deleteMany(filter);
  const get = (collection, _id) => db.collection(collection).findOne({ _id });
  const setOrder = (name, field, value) =>
    set('simulatedPlatformOrders', views[name].packageId, { [`state.order.${field}`]: value });

  before(async () => {
    system = await openSystem();
    ({ db } = system);
    const service = await system.run();
    service.simulator.setBehaviour({
      shipAfterMs: 0,
      byRecipient: { ordered: { shipAfterMs: null }, recalled: { shipAfterMs: null }, short: { shipShort: 1 } },
    });
    await system.stock([...copies, ...copiesOf(big, 600), ...copiesOf(rare, 1)]);
    await system.stock([{ operation: 'write-off', sn: writtenOff, isbn: book }]);
    await system.send(
      ...['shipped', 'short', 'ordered', 'recalled', 'returned'].map((id) =>
        reserve(id, { [book]: 2 }, { autoConfirm: true }),
      ),
      reserve('reserved', { [book]: 2, [big]: 1 }),
      reserve('waiting', { [rare]: 3 }, { fill: 'backorder' }),
      reserve('rejected', { [book]: 500 }),
    );
    await Promise.all(['ordered', 'recalled'].map((id) => system.untilState(id, 'ordered')));
    await system.atRest('shipped', 'short', 'returned', 'reserved', 'waiting', 'rejected');
    for (const id of ['shipped', 'short', 'ordered', 'recalled', 'returned', 'reserved']) {
      const { lines, packages } = await system.show(id);
      views[id] = { sn: lines.find(({ isbn }) => isbn === book).sns[0], packageId: packages[0]?.packageId };
    }
    await system.stock([{ operation: 'restock', sn: views.returned.sn, isbn: book, requestId: 'returned' }]);
    await system.send({ command: 'cancel', requestId: 'recalled', attempt: 1 });
    await system.atRest('recalled');
    await system.caughtUp();
    await service.stop();
  });
  after(() => system.close());

  it('is clean, says how much it checked, and keeps its report', async () => {
    const report = await audit();
    expect(report).to.deep.include({ clean: true, findings: [], notes: [] });
    expect(report.counts).to.include({ requests: 8, copies: 621, packages: 8, orders: 8, books: 3, levels: 3 });
    expect(report.counts.logRows).to.equal(new Set((await system.read('log')).map((row) => row.logId)).size);
    expect(await lastReport(db)).to.deep.equal(report);
  });

  it('looks only at what has changed since a time, and finds damage there', async () => {
    const since = Date.now();
    const worker = await system.run();
    await system.send({ command: 'amend', commandId: 'faster', requestId: 'reserved', express: true });
    const [sn] = (await system.stock(copiesOf(newIsbn(3), 1))).map((event) => event.sn);
    await system.caughtUp();
    await worker.stop();
    const report = await audit({ since });
    expect(report).to.include({ clean: true });
    expect(report.counts).to.include({ requests: 1, copies: 1, logRows: 1 });
    expect((await lastReport(db)).counts.requests).to.equal(8);

    for (const id of [sn, free]) await set('copies', id, { writtenOff: true });
    const findings = found(await audit({ since }));
    for (const id of [sn, free]) await set('copies', id, { writtenOff: false });
    expect(findings).to.have.members([`copy-record ${sn}`, `copy-listing ${sn}`]);
  });

  it('does not call it stuck to wait for a confirm, for stock or for the platform to ship', async () => {
    expect(found(await audit({ stuckAfterMs: 1 }))).to.deep.equal([]);
  });

  it('imports nothing but types from the processors', () => {
    const sources = readdirSync('apps/operations/audit').map((file) => `apps/operations/audit/${file}`);
    for (const source of [
      ...sources,
      'apps/operations/queries/copy-life.ts',
      'apps/operations/queries/log-reader.ts',
    ]) {
      expect(readFileSync(source, 'utf8'), source).not.to.match(/^import (?!type )[^;]*processors\//m);
    }
  });

  describe('with MongoDB damaged', () => {
    const DAMAGED = [
      'requests',
      'copies',
      'holds',
      'books',
      'pages',
      'movements',
      'packages',
      'openPackages',
      'simulatedPlatformOrders',
    ];
    const sound = new Map();
    before(async () => {
      for (const name of DAMAGED) sound.set(name, await db.collection(name).find().toArray());
    });
    afterEach(() =>
      Promise.all(
        [...sound].map(async ([name, documents]) => {
          await remove(name, {});
          if (documents.length > 0) await db.collection(name).insertMany(documents);
        }),
      ),
    );
    const heldCopy = (sn, isbn = book) => ({ sn, isbn, status: 'held', reservedAt: 1 });
    const listingOf = async (sn) => (await get('copies', sn)).receivedAt.toString(36).padStart(9, '0') + sn;
    const old = () => Date.now() - HOUR;

    // Each does its damage, and gives findings that must be among those of the audit.
    const DAMAGES: Record<string, [() => Promise<unknown>, () => string[]]> = {
      'a copy that is twice in a hold': [
        () => change('holds', 'reserved/1/0', { $push: { copies: heldCopy(views.reserved.sn) } }),
        () => [`two-holders ${views.reserved.sn}`],
      ],
      'a held copy that does not exist': [
        () => remove('copies', { _id: views.reserved.sn }),
        () => [`unknown-copy ${views.reserved.sn}`, `log-extra ${views.reserved.sn}`],
      ],
      'a held copy that is written off': [
        () => set('copies', views.reserved.sn, { writtenOff: true }),
        () => [`copy-record ${views.reserved.sn}`],
      ],
      'a copy whose condition changed without a movement': [
        () => set('copies', free, { condition: 'defective' }),
        () => [`copy-record ${free}`, `copy-listing ${free}`],
      ],
      'a free copy that is not on offer': [
        async () => change('books', book, { $pull: { 'pools.0.free': await listingOf(free) } }),
        () => [`copy-listing ${free}`],
      ],
      'a written-off copy on offer': [
        async () => change('books', book, { $push: { 'pools.0.free': await listingOf(writtenOff) } }),
        () => [`copy-listing ${writtenOff}`],
      ],
      'a copy that is on offer twice': [
        async () => change('books', big, { $push: { 'pools.0.free': await listingOf(paged) } }),
        () => [`copy-listing ${paged}`],
      ],
      'a held copy in a page, which its request does not know': [
        () => change('holds', 'reserved/1/1', { $push: { copies: heldCopy(paged, big) } }),
        () => [`copy-listing ${paged}`, 'request-copies reserved', `log-missing ${paged}`],
      ],
      'a lost page': [() => remove('pages', {}), () => [`pool-pages ${poolOf(big)}`]],
      'a page that its pool forgot': [() => set('books', big, { 'pools.0.pages': [] }), () => [`pool-pages ${big}`]],
      'a wrong count of free copies': [
        () => change('books', book, { $inc: { 'pools.0.available': 1 } }),
        () => [`pool-count ${poolOf(book)}`],
      ],
      'a wrong count of held copies': [
        () => change('books', book, { $inc: { 'pools.0.held': 1 } }),
        () => [`pool-count ${poolOf(book)}`],
      ],
      'a claim that nobody will withdraw': [
        () => set('books', book, { claims: [{ isbn: book, requestId: 'reserved', count: 1 }] }),
        () => [`orphan-claim ${book}`],
      ],
      'a lost hold': [() => remove('holds', { _id: 'shipped/1/0' }), () => ['request-copies shipped']],
      'a lost hold of a backorder': [
        () => remove('holds', { requestId: 'waiting' }),
        () => ['request-copies waiting', 'backorder-queue waiting', `backorder-queue ${rare}`],
      ],
      'a backorder that fell out of its queue': [
        () => set('books', rare, { backorders: [] }),
        () => ['backorder-queue waiting', `stock-level ${poolOf(rare)}`],
      ],
      'a shipped copy that is still held': [
        () => set('holds', 'shipped/1/0', { 'copies.0.status': 'held' }),
        () => ['request-copies shipped', `log-extra ${views.shipped.sn}`],
      ],
      'a lost movement': [
        () => remove('movements', { sn: views.returned.sn }),
        () => ['request-copies returned', `log-extra ${views.returned.sn}`],
      ],
      'a held copy that its hold has lost, beside a movement that ended that hold': [
        async () => {
          const { sn } = views.reserved;
          const endedHold = { requestId: 'reserved', attempt: 1, status: 'held', reservedAt: 1 };
          await change('holds', 'reserved/1/0', { $pull: { copies: { sn } } });
          await db
            .collection('movements')
            .insertOne({ _id: `${sn}/0`, sn, sequence: 0, at: 1, movement: 'written-off', endedHold });
        },
        () => ['request-copies reserved'],
      ],
      'a lost request': [
        () => remove('requests', { _id: 'ordered' }),
        () => ['orphan-hold ordered', `orphan-package ${views.ordered.packageId}`],
      ],
      'a hold of an earlier attempt': [
        () => system.rewrite('reserved', (it) => it.attempt++),
        () => ['orphan-hold reserved'],
      ],
      'a cancelled request that still holds copies': [
        () => set('requests', 'reserved', { state: 'cancelled' }),
        () => ['request-copies reserved'],
      ],
      'a short shipment that passes for whole': [
        () => set('requests', 'short', { state: 'shipped' }),
        () => ['request-state short'],
      ],
      'a request with more than it asked for': [
        () => system.rewrite('shipped', (it) => it.lines[0].quantity--),
        () => ['request-state shipped'],
      ],
      'a lost package': [
        () => remove('packages', { _id: views.ordered.packageId }),
        () => ['request-package ordered', `orphan-order ${views.ordered.packageId}`],
      ],
      'a package with another copy': [
        () => set('packages', views.ordered.packageId, { 'parts.0.copies.0.sns.0': free }),
        () => ['request-package ordered', `order-differs ${views.ordered.packageId}`],
      ],
      'a cancel that neither the request nor the platform heard of': [
        () => set('packages', views.ordered.packageId, { state: 'cancelled' }),
        () => ['request-package ordered', `orphan-order ${views.ordered.packageId}`],
      ],
      'an open package with copies of a finished request': [
        async () => {
          const { parts } = await get('packages', views.shipped.packageId);
          await db.collection('openPackages').insertOne({ _id: 'somewhere', partition: 0, dueAt: Date.now(), parts });
        },
        () => ['orphan-package shipped'],
      ],
      'a cancelled order that shipped': [
        () => setOrder('recalled', 'status', 'shipped'),
        () => [`orphan-order ${views.recalled.packageId}`],
      ],
      'a shipment that the platform does not know': [
        () => setOrder('shipped', 'shipments', []),
        () => [`order-differs ${views.shipped.packageId}`],
      ],
      'an order under another id': [
        () => setOrder('ordered', 'orderId', 'other'),
        () => [`order-differs ${views.ordered.packageId}`],
      ],
      'a lost order': [
        () => remove('simulatedPlatformOrders', { _id: views.ordered.packageId }),
        () => [`order-missing ${views.ordered.packageId}`],
      ],
      'lost timers': [
        () =>
          Promise.all([
            set('requests', 'reserved', { dueAt: null }),
            set('packages', views.ordered.packageId, { dueAt: null }),
          ]),
        () => ['timer-missing reserved', `timer-missing ${views.ordered.packageId}`],
      ],
      'waits that no timer ends': [
        () =>
          Promise.all([
            system.rewrite('rejected', (it) =>
              it.intents.push({ command: { kind: 'Cancel' }, expiresAt: Date.now() + 60_000 }),
            ),
            system.rewrite('waiting', (it) => (it.holdUntil = Date.now() + 60_000)),
          ]),
        () => ['timer-missing rejected', 'timer-missing waiting'],
      ],
      'timers that did not fire': [
        () =>
          Promise.all([
            set('requests', 'reserved', { dueAt: old() }),
            set('packages', views.ordered.packageId, { dueAt: old() }),
          ]),
        () => ['stuck-request reserved', `stuck-package ${views.ordered.packageId}`],
      ],
      'a request that has been matching for an hour': [
        () => set('requests', 'reserved', { state: 'matching', since: old() }),
        () => ['stuck-request reserved'],
      ],
      'a package that has had no order for an hour': [
        () => set('packages', views.ordered.packageId, { state: 'creating', sealedAt: old() }),
        () => [`stuck-package ${views.ordered.packageId}`],
      ],
      'a document beyond reading': [() => set('requests', 'shipped', { body: '{' }), () => ['unchecked requests']],
    };

    for (const [name, [damage, expected]] of Object.entries(DAMAGES)) {
      it(`names ${name}`, async () => {
        await damage();
        const report = await audit();
        expect(found(report)).to.include.members(expected());
        expect(report.clean).to.equal(false);
      });
    }

    it('counts all findings, and keeps a hundred of a kind', async () => {
      const lost = (await db.collection('pages').find().toArray()).flatMap(({ listings }) => listings);
      await remove('pages', {});
      const { byKind, findings } = await audit();
      expect(byKind['copy-listing']).to.equal(lost.length);
      expect(findings.filter(({ kind }) => kind === 'copy-listing')).to.have.length(100);
    });

    it('lets a message that waits for a worker explain a package that is ahead of its request', async () => {
      await system.rewrite('ordered', (it) => (it.state = it.parts[0].status = 'packed'));
      await change('checkpoints', 'dispatch:0', { $inc: { 'sent.requests:0': 1 } });
      const waiting = await audit();
      await change('checkpoints', 'dispatch:0', { $inc: { 'sent.requests:0': -1 } });
      expect(found(waiting)).to.deep.equal([]);
      expect(waiting.notes.join()).to.include('were not judged');
      expect(found(await audit())).to.deep.equal(['request-package ordered']);
    });

    it('exits 1 on a finding, and 0 without', async () => {
      const clean = await system.cli(['audit', '--json']);
      expect([clean.code, clean.json()[0].clean]).to.deep.equal([0, true]);
      await set('requests', 'reserved', { state: 'matching', since: Date.now() - HOUR });
      const stuck = await system.cli(['audit', '--stuck-after', '30m']);
      expect(stuck.code).to.equal(1);
      expect(stuck.stdout).to.include('reserved: It is matching').and.include('0 mismatches, 1 stuck.');
    });

    it('says so when it has no platform to ask', async () => {
      await db.collection('simulatedPlatformOrders').drop();
      const { clean, notes } = await audit();
      expect(clean).to.equal(true);
      expect(notes.join()).to.include('Platform orders were not checked');
    });
  });

  describe('with entries in the outbox', () => {
    const leave = (sender, at, number = 1) =>
      db.collection('outbox').insertOne({ _id: `${sender}/${number}`, at, records: Buffer.alloc(0) });
    afterEach(() => remove('outbox', {}));

    it('names each processor that has left old ones, once', async () => {
      const senders = ['dispatch:3', 'matching:1', 'packing:2', 'requests:0'];
      for (const sender of senders) for (const number of [1, 2]) await leave(sender, Date.now() - HOUR, number);
      await leave('requests:1', Date.now());
      const report = await audit();
      expect(found(report)).to.deep.equal(senders.map((sender) => `stuck-outbox ${sender}`));
      expect(report).to.include({ clean: false, stuck: 4, mismatches: 0 });
    });

    it('accepts an old one that is published while it waits', async () => {
      await leave('requests:0', Date.now() - HOUR);
      let published;
      const onProgress = ({ books }) => books > 0 && (published ??= remove('outbox', {}));
      expect(found(await audit({ patienceMs: 60_000, onProgress }))).to.deep.equal([]);
      expect((await published).deletedCount).to.equal(1);
    });
  });

  it('is not clean when the platform cannot list its orders', async () => {
    const platform = {
      ordersSince: () => {
        throw new Error('It is away.');
      },
    };
    expect(found(await audit({ platform }))).to.deep.equal(['unchecked platform orders']);
  });

  // These cannot be undone, so they come last and each looks at its own subject.
  describe('with Kafka damaged', () => {
    async function append(topic, partition, value) {
      const { gateway, topics } = system.deployment;
      const codec = await gateway.registry.codecFor([topic], topics);
      const writer = new Writer(gateway.kafka);
      await writer.send([{ topic: topics[topic], partition, key: 'key', value: codec.encode(topic, value) }]);
      await writer.close();
    }

    it('accepts a repeated log row, names a forged one, and forgets it after a rollback', async () => {
      const row = (await system.read('log')).find(({ sn }) => sn === free);
      await append('log', 0, row);
      expect(found(await audit())).to.deep.equal([]);
      await append('log', 0, { ...row, sequence: 1e9, movement: 'written-off', status: 'written-off' });
      expect(found(await audit())).to.deep.equal([`log-extra ${free}`]);
      await append('log', 0, { ...row, sequence: 1e9 + 1, movement: 'rolled-back', at: Date.now() });
      expect(found(await audit())).to.deep.equal([]);
    });

    it('accepts a copy that one step released and reserved again for the same attempt', async () => {
      const { sn } = views.reserved;
      const row = (await system.read('log')).find((it) => it.sn === sn && it.movement === 'reserved');
      const { at, warehouse, condition, requestId, attempt } = row;
      const released = { sn, sequence: 2e9, at, movement: 'released', warehouse, condition, operationId: null };
      const endedHold = { requestId, attempt, status: 'held', reservedAt: at };
      await db.collection('movements').insertOne({ _id: `${sn}/2e9`, ...released, reason: null, endedHold });
      await append('log', 0, { ...row, ...released, logId: `${sn}/2e9`, status: 'available' });
      await append('log', 0, { ...row, logId: `${sn}/2e9+1`, sequence: 2e9 + 1 });
      expect(found(await audit())).to.deep.equal([]);
    });

    it('accepts an old level that comes last, and names a wrong one', async () => {
      const level = (await system.read('levels')).find(({ isbn }) => isbn === book);
      await append('levels', 0, level);
      expect(found(await audit())).to.deep.equal([]);
      const [latest] = (await system.read('levels'))
        .filter(({ isbn, condition }) => isbn === book && condition === 'good')
        .sort((one, other) => other.version - one.version);
      await append('levels', 0, { ...latest, version: 1e9 - 2 });
      expect(found(await audit())).to.deep.equal([]);
      await append('levels', 0, { ...latest, grades: { new: 1 }, version: 1e9 - 1 });
      expect(found(await audit())).to.deep.equal([`stock-level ${poolOf(book)}`]);
      await append('levels', 0, { ...level, available: 999, version: 1e9 });
      expect(found(await audit())).to.deep.equal([`stock-level ${poolOf(book)}`]);
    });

    it('names the rows that the log has lost', async () => {
      const admin = adminOf(system.gateway.kafka);
      await admin.connect();
      await admin.fetchTopicOffsets(system.deployment.topics.log);
      await admin.deleteTopicRecords({
        topic: system.deployment.topics.log,
        partitions: [{ partition: 2, offset: '1' }],
      });
      await admin.disconnect();
      expect(found(await audit())).to.include(`log-missing ${rare}-00001`);
    });

    it('names a command that no worker takes, once it is old', async () => {
      const subject = `stuck-partition ${system.deployment.topics.commands}/${partitionOf('late', 4)}`;
      await system.gateway.sendBytes('commands', [{ key: 'late', value: Buffer.from('{}') }]);
      expect(found(await audit())).not.to.include(subject);
      expect(found(await audit({ stuckAfterMs: 1 }))).to.include(subject);
    });
  });
});
