// Turns the records of outbound.events into whole events, and tells repeats from news.
import { LRUCache } from 'lru-cache';
import { groupBy, required } from '../collections.js';
import type { EventLine, EventPackage, OutboundEvent as EventRecord } from '../contract/types.js';
import type { OutboundEvent } from './types.js';

/** An event's parts follow each other closely. Those that stay alone are leftovers of a repeat. */
const UNFINISHED_EVENTS = 64;
const REMEMBERED_REQUESTS = 100_000;

/** Up to so many records before a start are read too, for first parts and for what may be repeated. */
export const LOOK_BACK = 10_000;

export class Joiner {
  private readonly unfinished = new LRUCache<string, Map<number, EventRecord>>({ max: UNFINISHED_EVENTS });

  /** The whole event, once this record completes it. It has the id of its first part. */
  add(record: EventRecord): OutboundEvent | null {
    if (record.parts === 1) return join([record]);
    const key = `${record.eventId.replace(/\d+$/, '')}${record.parts}`;
    const parts = (this.unfinished.get(key) ?? new Map<number, EventRecord>()).set(record.part, record);
    this.unfinished.set(key, parts);
    if (parts.size < record.parts) return null;
    this.unfinished.delete(key);
    return join([...parts.values()].sort((one, other) => one.part - other.part));
  }
}

function join(records: EventRecord[]): OutboundEvent {
  const { part, parts, ...first } = required(records[0], 'first part');
  const lines = groupBy(
    records.flatMap((record) => record.lines),
    (line) => line.isbn,
  );
  const packages = groupBy(
    records.flatMap((record) => record.packages),
    (item) => item.packageId,
  );
  return {
    ...first,
    lines: Array.from(lines.values(), joinLine),
    exchanges: records.flatMap((record) => record.exchanges).map((exchange) => ({ ...exchange })),
    sns: records.flatMap((record) => record.sns),
    cancelledSns: records.flatMap((record) => record.cancelledSns),
    paused: first.paused && { ...first.paused },
    packages: Array.from(packages.values(), joinPackage),
  };
}

function joinLine(pieces: EventLine[]): EventLine {
  const { isbn, quantity, shortage } = required(pieces[0], 'piece');
  const refusedSns = pieces.flatMap((piece) => piece.shortage?.refusedSns ?? []).map((refused) => ({ ...refused }));
  const sns = pieces.flatMap((piece) => piece.sns);
  const byGrade = groupBy(
    pieces.flatMap((piece) => piece.grades),
    ({ grade }) => grade,
  );
  const grades = Array.from(byGrade, ([grade, some]) => ({ grade, sns: some.flatMap(({ sns }) => sns) }));
  return { isbn, quantity, sns, grades, shortage: shortage && { ...shortage, refusedSns } };
}

function joinPackage(pieces: EventPackage[]): EventPackage {
  return {
    ...required(pieces[0], 'piece'),
    trackingNumbers: pieces.flatMap((piece) => piece.trackingNumbers),
    shipments: pieces.flatMap((piece) => piece.shipments).map((shipment) => ({ ...shipment })),
  };
}

/** Orders the events of one request. Versions go back in a restore without the changelog, and the epoch in the id then rises. */
export function rankOf({ eventId, version }: OutboundEvent): number {
  return Number(/\/(\d+)\.\d+\.\d+$/.exec(eventId)?.[1] ?? 0) * 2 ** 32 + version;
}

/**
 * A request's events are first published in order, so one whose version does not rise is a repeat. Epochs are kept
 * apart, since after a repartition they lie in different partitions, which are read in any order.
 */
export class RepeatFilter {
  private readonly highest = new LRUCache<string, number>({ max: REMEMBERED_REQUESTS });

  isNews({ eventId, version }: OutboundEvent): boolean {
    const requestAndEpoch = eventId.replace(/\.\d+\.\d+$/, '');
    if (version <= (this.highest.get(requestAndEpoch) ?? -1)) return false;
    this.highest.set(requestAndEpoch, version);
    return true;
  }
}

/** Whether it announces a state, and is not just the answer to a command. */
export function isAboutState({ type, state }: OutboundEvent): boolean {
  return type === state;
}
