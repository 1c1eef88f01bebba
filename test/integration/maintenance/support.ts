import { randomBytes } from 'node:crypto';
import { expect } from 'chai';
import { startSimulator } from '../../../local/simulator/simulator.js';
import { freePort } from '../../../local/stack/ports.js';
import { groupBy } from '../../../src/collections.js';
import { parseCommand, toCommandRecord } from '../../../src/input/command.js';
import { withAdmin } from '../../support/kafka-admin.js';
import { openSystem } from '../../support/system.js';

export const KEEP_OPEN = { shipAfterMs: null };

/** A system whose platform is outside its database, and so is not restored with it. */
export async function openWithPlatform(behaviour = {}, settings = {}, shelf?) {
  const secret = `whsec_${randomBytes(24).toString('base64')}`;
  const port = await freePort();
  const callbackUrl = `http://127.0.0.1:${port}/callbacks`;
  const platform = await startSimulator({
    port: 0,
    callbackUrl,
    secret,
    shelf,
    behaviour: { shipAfterMs: 20, ...behaviour },
  });
  const system = await openSystem({
    OUTBOUND_PLATFORM_URL: platform.url,
    OUTBOUND_PLATFORM_POLL: '500ms',
    OUTBOUND_WEBHOOK_SECRET: secret,
    OUTBOUND_BRIDGE_PORT: String(port),
    OUTBOUND_BUSINESS_TYPES: JSON.stringify({
      purchase: { packingWindow: '50ms' },
      pairs: { packingWindow: '1h', packageSize: 2 },
    }),
    ...settings,
  });
  return {
    ...system,
    platform,
    run: (options = {}) => system.run({ simulator: undefined, ...options }),
    /** Sends commands without waiting for a worker. */
    post: (...commands) => system.gateway.send('commands', commands.map(parseCommand).map(toCommandRecord)),
    admin: (work) => withAdmin(system.gateway.kafka, work),
    /** Empties a topic, as retention would. */
    deleteRecords: (topic) =>
      withAdmin(system.gateway.kafka, async (admin) => {
        await admin.deleteTopicRecords({ topic, partitions: await admin.fetchTopicOffsets(topic) });
      }),
    async ordersOf(requestId) {
      return (await platform.orders()).filter(({ items }) => items.some((item) => item.requestId === requestId));
    },
    async close() {
      await platform.close();
      await system.close();
    },
  };
}

/** A progress callback that makes a procedure fail when it reaches a stage. */
export const failingAt = (pattern: RegExp) => (stage: string) => {
  if (pattern.test(stage)) throw new Error('interrupted');
};

export const quietly = () => {};

export const failureOf = (work: Promise<unknown>) =>
  work.then(
    () => expect.fail('It should have failed.'),
    (error) => error.message,
  );

export const snsOf = (request) => request.lines.flatMap((line) => line.sns);

/** Checks the log and the events from outside, and then has the audit check everything. */
export async function expectSound(system) {
  await system.caughtUp();
  const holds = await system.db.collection('holds').find().toArray();
  const held = new Map(holds.flatMap((hold) => hold.copies.map((it) => [it.sn, `${it.status} ${hold.requestId}`])));
  const copies = await system.db.collection('copies').find().toArray();
  const stored = copies.map(({ _id, writtenOff }) => [
    _id,
    held.get(_id) ?? (writtenOff ? 'written-off' : 'available'),
  ]);
  const logged = Array.from(
    groupBy(await system.read('log'), (row) => row.sn),
    ([sn, rows]) => {
      const { status, requestId } = rows.toSorted((one, other) => one.sequence - other.sequence).at(-1);
      return [sn, ['available', 'written-off'].includes(status) ? status : `${status} ${requestId}`];
    },
  );
  expect(Object.fromEntries(logged)).to.deep.equal(Object.fromEntries(stored));

  for (const [requestId, events] of groupBy(await system.read('events'), (event) => event.requestId)) {
    for (const [version, same] of groupBy(events, (event) => event.version)) {
      const meanings = new Set(same.map(({ type, attempt, at }) => `${type} ${attempt} ${at}`));
      expect([...meanings], `version ${version} of ${requestId}`).to.have.length(1);
    }
    const ordered = events.toSorted((one, other) => one.version - other.version);
    const afterShipping = ordered.filter((_, index) => ordered.slice(0, index).some((it) => it.state === 'shipped'));
    expect(
      afterShipping.filter((it) => it.state !== 'shipped'),
      requestId,
    ).to.deep.equal([]);
    const { state, attempt } = await system.show(requestId);
    expect(ordered.at(-1), requestId).to.include({ state, attempt });
  }

  const audit = await system.cli(['audit']);
  expect(audit.code, audit.stdout + audit.stderr).to.equal(0);
}

/** Of a database that nothing writes to. Returns the function that restores it. */
export async function backUp({ db }) {
  const saved = await Promise.all(
    (await db.collections()).map(async (it) => [it, await it.find({}, { promoteBuffers: false }).toArray()]),
  );
  return async () => {
    for (const [collection, documents] of saved) {
      await collection.deleteMany();
      if (documents.length > 0) await collection.insertMany(documents);
    }
  };
}

/** Every request, as a sender sees it. */
export async function allRequests(system) {
  return Promise.all((await system.db.collection('requests').distinct('_id')).map(system.show));
}
