// What Kafka and the platform know of the time since the backup.
import { findStandings, isClosed } from '../../../processors/dispatch/index.js';
import type { Told } from '../../../processors/requests/index.js';
import { chunked, groupBy, required } from '../../../src/collections.js';
import { INPUT_OF, schemaOf } from '../../../src/contract/topics.js';
import type { OutboundEvent, StockOperation } from '../../../src/contract/types.js';
import { ActionNeeded } from '../../../src/errors.js';
import { BadInput } from '../../../src/input/bad-input.js';
import type { Command } from '../../../src/input/command.js';
import { RecordDecoder } from '../../../src/input/record.js';
import { keyOf } from '../../../src/kafka/apply-stock.js';
import type { Platform, PlatformOrder } from '../../../src/platform/platform.js';
import { createProcessors } from '../../worker/processors.js';
import { readCheckpoints } from '../procedures/epoch.js';
import { namesOf, type Site } from '../procedures/procedure.js';
import { recordsFrom } from '../procedures/reading.js';

export interface Evidence {
  told: Map<string, Told>;
  /** By package id, oldest first. */
  orders: Map<string, PlatformOrder>;
  /** The unread commands of the requests that upstream or the platform has heard of. */
  commands: Map<string, Command[]>;
  operations: StockOperation[];
  /** The keys of the regrades and corrections that were applied, and so came while their copies were free. */
  edits: Set<string>;
  /** The package that each copy left in, unless it has been restocked. */
  departures: Map<string, string>;
}

/** The order names a copy that left in another, before we were told. */
export function leftElsewhere({ departures }: Evidence, packageId: string, sn: string): boolean {
  return (departures.get(sn) ?? packageId) !== packageId;
}

export async function gatherEvidence(site: Site, platform: Platform, since: number): Promise<Evidence> {
  site.progress('Reading the events since the backup');
  const { told, ordered } = await readEvents(site, since);
  site.progress('Asking the platform');
  const orders = await askPlatform(site, platform, since, ordered);
  site.progress('Reading the inputs since the backup');
  const inOrders = new Set([...orders.values()].flatMap(({ items }) => items.map((item) => item.requestId)));
  const isKnown = ({ requestId }: Command) => told.has(requestId) || inOrders.has(requestId);
  const commands = groupBy(await unread(site, 'requests', isKnown), (command) => command.requestId);
  const operations = await unread<StockOperation>(site, 'matching', () => true);
  const left = [...orders.values()].flatMap(({ packageId, shipments }) =>
    shipments.flatMap(({ sns }) => sns.map((sn) => [sn, packageId] as const)),
  );
  const departures = new Map(left);
  for (const { operation, sn } of operations)
    if (operation === 'restock' || operation === 'restore') departures.delete(sn);
  return { told, orders, commands, operations, edits: await readEdits(site, since), departures };
}

async function readEdits({ gateway }: Site, since: number): Promise<Set<string>> {
  const edits = new Set<string>();
  for await (const { values } of await gateway.tail('stockEvents', { from: since, follow: false })) {
    for (const event of values)
      if (event.outcome === 'applied' && ['regrade', 'correct'].includes(event.operation)) edits.add(keyOf(event));
  }
  return edits;
}

async function readEvents({ gateway, layout }: Site, since: number) {
  const told = new Map<string, Told>();
  const ordered = new Set<string>();
  // An interrupted recovery has published events of its own.
  const isOurs = ({ eventId, requestId }: OutboundEvent) =>
    layout.begun !== undefined && eventId.startsWith(`${requestId}/${layout.epoch}.`);
  for await (const { values } of await gateway.tail('events', { from: since, follow: false })) {
    for (const event of values.filter((value) => !isOurs(value))) {
      const { requestId, version, attempt, state } = event;
      for (const { packageId, orderId } of event.packages) if (orderId !== null) ordered.add(packageId);
      const last = told.get(requestId);
      if (last && last.version >= version) continue;
      // A refusal has a reason of its own, which is not the state's.
      const { reason, detail } = event.type === state ? event : (last ?? { reason: null, detail: null });
      const changes = last?.changes ?? [];
      if (event.type === state && event.command !== null && event.commandId !== null) changes.push(event.commandId);
      const erased = event.type === 'erased' ? attempt : (last?.erased ?? null);
      told.set(requestId, { version, attempt, state, reason, detail, changes, erased });
    }
  }
  return { told, ordered };
}

/** `ordered` are the packages that an event has named with their order. */
async function askPlatform(site: Site, platform: Platform, since: number, ordered: Set<string>) {
  const { db, layout, config } = site;
  const orders = new Map<string, PlatformOrder>();
  for await (const order of platform.ordersSince(since)) {
    // Other deployments may use the same platform.
    if (order.packageId.startsWith(`PKG-${layout.token}-`)) orders.set(order.packageId, order);
  }

  for (const [id, parcel] of await findStandings(db, [...ordered])) if (isClosed(parcel)) ordered.delete(id);
  const wanted = new Set([...ordered, ...(await findStandings(db)).keys()]);
  const query = async (packageId: string) => {
    const answer = await platform.query(packageId);
    if (answer.outcome === 'order') return void orders.set(packageId, answer.order);
    if (answer.outcome === 'unknown') throw new Error(`The platform did not answer for ${packageId}: ${answer.cause}`);
    if (!ordered.has(packageId)) return;
    throw new ActionNeeded(`The platform accepted ${packageId} and now does not know it. Check OUTBOUND_PLATFORM_URL.`);
  };
  const unlisted = [...wanted].filter((packageId) => !orders.has(packageId));
  for (const ids of chunked(unlisted, config.platform.concurrency)) await Promise.all(ids.map(query));
  return orders;
}

/** The usable records past the checkpoints. The workers will read them too, and make dead letters of the others. */
async function unread<Message>(site: Site, name: 'requests' | 'matching', keep: (message: Message) => boolean) {
  const { gateway } = site;
  const topic = namesOf(site)[INPUT_OF[name]];
  const admission = required(createProcessors(site)[name].admission, 'admission');
  const { lookUpSchema } = await gateway.registry.codecFor([], gateway.names);
  const decoder = new RecordDecoder(schemaOf(INPUT_OF[name]), lookUpSchema);
  const checkpoints = (await readCheckpoints(site)).filter(({ processor }) => processor === name);

  const found: { at: number; message: Message }[] = [];
  // The topic has more partitions than the checkpoints when a repartition came after the backup.
  for (const [partition, start] of await gateway.offsets(topic, 'start')) {
    const position = checkpoints.find((it) => it.partition === partition)?.input ?? { offset: start, stamp: null };
    let at = 0;
    for await (const { key, value, timestamp } of recordsFrom(gateway, topic, { partition, ...position })) {
      // Times order the partitions among each other, but never the records of one.
      at = Math.max(at, timestamp);
      try {
        const message = admission.admit(await decoder.decode(value), key?.toString() ?? null).message as Message;
        if (keep(message)) found.push({ at, message });
      } catch (error) {
        if (!(error instanceof BadInput)) throw error;
      }
    }
  }
  return found.sort((one, other) => one.at - other.at).map(({ message }) => message);
}
