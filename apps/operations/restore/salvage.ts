// For the day when the changelog is gone too. What happened since the backup is not rebuilt: its copies go off sale,
// and its requests are named, for people to settle.
import { randomUUID } from 'node:crypto';
import { findStandings } from '../../../processors/dispatch/index.js';
import { findPlacedCopies } from '../../../processors/matching/index.js';
import { hasEnded, lastChange, loadRequests } from '../../../processors/requests/index.js';
import { chunked } from '../../../src/collections.js';
import { partitionOf } from '../../../src/contract/partitioner.js';
import { INPUT_OF } from '../../../src/contract/topics.js';
import type { LogRow } from '../../../src/contract/types.js';
import type { Offline } from '../../../src/engine/offline.js';
import type { Checkpoint } from '../../../src/engine/ports.js';
import { ActionNeeded } from '../../../src/errors.js';
import { parseCommand } from '../../../src/input/command.js';
import { parseStockOperation } from '../../../src/input/stock-operation.js';
import { recordsFrom } from '../../../src/kafka/reading.js';
import { layoutCollection } from '../../../src/mongo/layout.js';
import { findOrderSources } from '../audit/orders.js';
import { beginEpoch, type Handover } from '../procedures/epoch.js';
import { namesOf, note, offline, type Site } from '../procedures/procedure.js';

export interface SalvageReport {
  /** The copies that were taken off sale. */
  sns: string[];
  /** The requests that did something since the backup. Those that were open are paused. */
  requestIds: string[];
  /** The books for which stock operations were sent since the backup. Those are skipped. */
  isbns: string[];
  lostMessages: number;
}

/** How far the clocks of the workers and the platform may differ. */
const CLOCK_SLACK_MS = 10 * 60_000;
const BATCH = 1_000;
const REASON = 'database-restored';

/** The last that is known of a copy. An order tells only its book. */
type Sighting = Pick<LogRow, 'sn' | 'isbn' | 'status' | 'packageId'> & Partial<LogRow>;

export async function salvage(site: Site, handover: Handover): Promise<SalvageReport> {
  const { db, layout } = site;
  const matching = handover.checkpoints.filter(({ processor }) => processor === 'matching');
  // A second run must look at the same time as the first.
  const gap = layout.gap ?? {
    since: Math.max(0, ((await lastChange(db)) ?? 0) - CLOCK_SLACK_MS),
    after: matching.toSorted((one, other) => one.partition - other.partition).map(({ counter }) => counter),
    before: handover.counter,
    inputs: handover.checkpoints,
  };
  await note(site, { gap, eventEpoch: handover.epoch });
  site.progress("Reading the log and the platform's orders");
  const { sightings, requestIds } = await gather(site, gap);

  // They were handled before, and handling them again would ship an order twice.
  const isbns = new Set<string>();
  if (sightings.size > 0) {
    for await (const id of keysAfter(site, 'requests', gap.inputs)) requestIds.add(id);
    for await (const isbn of keysAfter(site, 'matching', gap.inputs)) isbns.add(isbn);
  }
  for (const checkpoint of handover.checkpoints) await resumeInput(site, checkpoint, sightings.size > 0);
  await beginEpoch(site, handover);
  await layoutCollection(db).updateOne({ _id: 'layout' }, { $unset: { backedUpAt: true } });

  const sns: string[] = [];
  await offline(site, async (rules) => {
    site.progress('Taking copies off sale');
    for (const ids of chunked(requestIds, BATCH)) await pause(site, rules, ids);
    for (const some of chunked(sightings.values(), BATCH)) sns.push(...(await takeOffSale(site, rules, some)));
  });
  return {
    sns: sns.sort(),
    requestIds: [...requestIds].sort(),
    isbns: [...isbns].sort(),
    lostMessages: handover.inFlight.missing,
  };
}

/** A package that the database knows is left to dispatch, which asks the platform about it. */
async function gather(site: Site, { since, after, before }: NonNullable<Site['layout']['gap']>) {
  const { db, gateway, layout } = site;
  const platforms = await findOrderSources(site);
  if (platforms.size === 0)
    throw new ActionNeeded('Set OUTBOUND_PLATFORM_URL: this asks the platform which copies have left.');
  const sightings = new Map<string, Sighting>();
  const requestIds = new Set<string>();
  const known = new Map<string | null, boolean>([[null, false]]);
  async function isKnown(packageId: string | null) {
    if (packageId && !known.has(packageId)) known.set(packageId, (await findStandings(db, [packageId])).size > 0);
    return known.get(packageId);
  }

  for await (const { values } of await gateway.tail('log', { from: since, follow: false })) {
    for (const row of values) {
      const { sn, isbn, sequence, requestId, packageId } = row;
      const last = sightings.get(sn)?.sequence ?? after[partitionOf(isbn, layout.partitions)] ?? 0;
      if (sequence <= last || sequence > before) continue;
      if (await isKnown(packageId)) continue;
      sightings.set(sn, row);
      if (requestId !== null) requestIds.add(requestId);
    }
  }
  async function* orders() {
    for (const platform of platforms.values()) yield* platform.ordersSince(since);
  }
  for await (const { packageId, status, items, shipments } of orders()) {
    // Other deployments may use the same platform.
    if (status === 'cancelled' || !packageId.startsWith(`PKG-${layout.token}-`) || (await isKnown(packageId))) continue;
    const isbns = new Map(items.map(({ sn, isbn }) => [sn, isbn]));
    for (const sn of new Set([...isbns.keys(), ...shipments.flatMap(({ sns }) => sns)]))
      sightings.set(sn, { isbn: isbns.get(sn) ?? '', ...sightings.get(sn), sn, status: 'shipped', packageId });
    for (const { requestId } of items) requestIds.add(requestId);
  }
  return { sightings, requestIds };
}

async function* keysAfter(site: Site, processor: 'requests' | 'matching', checkpoints: Checkpoint[]) {
  const topic = namesOf(site)[INPUT_OF[processor]];
  const ends = await site.gateway.offsets(topic, 'end');
  for (const [partition, start] of await site.gateway.offsets(topic, 'start')) {
    const read = checkpoints.find((it) => it.processor === processor && it.partition === partition)?.input.offset ?? 0;
    const offset = read > start && read <= (ends.get(partition) ?? 0) ? read : start;
    for await (const { key } of recordsFrom(site.gateway, topic, { partition, offset, stamp: null }))
      if (key) yield key.toString();
  }
}

/** Callbacks are read again in any case. */
async function resumeInput(site: Site, checkpoint: Checkpoint, skips: boolean): Promise<void> {
  const { processor, partition } = checkpoint;
  if (!skips || (processor !== 'requests' && processor !== 'matching')) return;
  const ends = await site.gateway.offsets(namesOf(site)[INPUT_OF[processor]], 'end');
  checkpoint.input = { offset: ends.get(partition) ?? 0, stamp: null };
}

async function pause({ db, config, layout }: Site, rules: Offline, ids: string[]): Promise<void> {
  const open = [...(await loadRequests(db, ids)).values()].filter(
    ({ state }) => state !== 'unknown' && !hasEnded(state),
  );
  const commands = open.map(({ _id: requestId, terms: { source } }) => {
    const fields = { command: 'pause', requestId, commandId: `${REASON}-${layout.epoch}`, source, reason: REASON };
    return { key: requestId, message: parseCommand(fields, config) };
  });
  await rules.deliver('requests', commands);
}

/** A copy that came since the backup is received first, so that a later receive cannot put it on sale. */
async function takeOffSale({ db, config }: Site, rules: Offline, sightings: Sighting[]): Promise<string[]> {
  const sns = sightings.map(({ sn }) => sn);
  const operationOf = (operation: string, fields: object) =>
    parseStockOperation({ operation, operationId: `${REASON}-${randomUUID()}`, ...fields }, config);
  const send = (messages: { isbn: string }[]) =>
    rules.deliver(
      'matching',
      messages.map((message) => ({ key: message.isbn, message })),
    );
  const known = await findPlacedCopies(db, sns);
  const unknown = sightings.filter(({ sn, isbn }) => isbn && !known.has(sn));
  await send(
    unknown.map(({ sn, isbn, warehouse, condition, grade, supplier }) =>
      operationOf('receive', { sn, isbn, warehouse, condition, grade, supplier }),
    ),
  );

  const copies = await findPlacedCopies(db, sns);
  const gone = sightings.flatMap(({ sn, status, warehouse, condition, grade = null, packageId }) => {
    const copy = copies.get(sn);
    const isAsKnown = copy?.warehouse === warehouse && copy?.condition === condition && (copy?.grade ?? null) === grade;
    if (!copy || !['available', 'held'].includes(copy.status) || (status === 'available' && isAsKnown)) return [];
    const { isbn } = copy;
    // Its holder is told, as when a picker has sent it to somebody else.
    if (copy.status === 'held') return { kind: 'Departed', sn, isbn, packageId: packageId ?? REASON, partitions: null };
    return operationOf('write-off', { sn, isbn, reason: REASON });
  });
  await send(gone);
  // With those of a run that was interrupted.
  return gone.map(({ sn }) => sn).concat(sns.filter((sn) => copies.get(sn)?.status === 'written-off'));
}
