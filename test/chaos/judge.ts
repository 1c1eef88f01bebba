// Judges a finished run by what anyone outside can see. It shares no logic with the service.
import { groupBy, sumOf } from '../../src/collections.js';
import type { DeadLetter, LogRow, OutboundEvent, OutcomeRow } from '../../src/contract/types.js';
import type { CommandInput } from '../../src/input/command.js';
import type { PlatformOrder } from '../../src/platform/platform.js';
import { SUBSCRIBED_TYPES } from './shop.js';
import { wishOf, type Wish } from './wish.js';
import type { Copy } from './workload.js';

export interface Observations {
  /** What Kafka acknowledged to upstream. */
  commands: CommandInput[];
  copies: Copy[];
  /** The only books that may run out. */
  scarceBooks: string[];
  /** The public topics, repeats included. */
  events: OutboundEvent[];
  log: LogRow[];
  deadLetters: DeadLetter[];
  orders: (PlatformOrder & { recipient: string })[];
}

export interface Violation {
  check:
    | 'sold-twice'
    | 'still-on-sale'
    | 'lost'
    | 'stuck'
    | 'wrong-end'
    | 'wrong-copies'
    | 'wrong-address'
    | 'false-shortage'
    | 'orphan-order'
    | 'records-disagree'
    | 'dead-letter';
  detail: string;
}

type Findings = Generator<[Violation['check'], string]>;

const SHIPPED = ['shipped', 'partially-shipped'];
export const FINAL = [...SHIPPED, 'cancelled', 'expired', 'rejected'];

export function judge(seen: Observations): Violation[] {
  const findings = [...judgeRequests(seen), ...judgeOrders(seen), ...judgeDepartures(seen), ...judgeCopies(seen)];
  for (const { topic, reason } of seen.deadLetters) findings.push(['dead-letter', `${reason} on ${topic}`]);
  return findings.map(([check, detail]) => ({ check, detail }));
}

/** Each end has its outcome rows, and has reached the subscriber. */
export function judgeNews(
  { events }: Pick<Observations, 'events'>,
  outcomes: OutcomeRow[],
  heard: Set<string>,
): Violation[] {
  const attemptOf = ({ requestId, attempt }: OutcomeRow | OutboundEvent) => `${requestId}/${attempt}`;
  const rowsOf = groupBy(new Map(outcomes.map((row) => [row.outcomeId, row])).values(), attemptOf);
  const violations: Violation[] = [];
  for (const [attempt, [end]] of groupBy(
    events.filter(({ type }) => FINAL.includes(type)),
    attemptOf,
  )) {
    const rows = rowsOf.get(attempt) ?? [];
    const left = SHIPPED.includes(end!.state) ? sumOf(end!.lines, ({ sns }) => sns.length) : 0;
    if (rows[0]?.state !== end!.state || sumOf(rows, ({ shipped }) => shipped) !== left)
      violations.push({ check: 'records-disagree', detail: `${attempt} is ${end!.state}, and its outcomes are not` });
    if (SUBSCRIBED_TYPES.includes(end!.type) && !heard.has(end!.eventId))
      violations.push({ check: 'lost', detail: `the subscriber never got ${end!.eventId}` });
  }
  return violations;
}

/** The event with which each request entered its last state. */
export function lastStates(events: OutboundEvent[]): Map<string, OutboundEvent> {
  const last = new Map<string, OutboundEvent>();
  for (const event of events) {
    const isNewer = event.version > (last.get(event.requestId)?.version ?? 0);
    if (event.type === event.state && isNewer) last.set(event.requestId, event);
  }
  return last;
}

function* judgeRequests({ commands, events, orders, copies, scarceBooks }: Observations): Findings {
  const eventsOf = groupBy(events, (event) => event.requestId);
  const ends = lastStates(events);
  const items = orders.flatMap(({ items, ...order }) => items.map((item) => ({ ...item, ...order })));
  const bySn = new Map(copies.map((copy) => [copy.sn, copy]));
  const itemsOf = groupBy(items, (item) => item.requestId);
  const gradeOf = new Map(copies.map(({ sn, grade }) => [sn, grade]));

  for (const [id, sent] of groupBy(commands, (command) => command.requestId)) {
    const [end, told = [], ordered = []] = [ends.get(id), eventsOf.get(id), itemsOf.get(id)];
    if (!end) {
      yield ['lost', `${id} was acknowledged and has no state`];
      continue;
    }
    yield* judgeHistory(id, told);
    const wish = wishOf(sent, told);
    for (const commandId of wish.unanswered) yield ['lost', `${commandId} of ${id} got no answer`];
    if (!FINAL.includes(end.state) && !(isParked(end) && wish.paused)) {
      yield ['stuck', `${id} is ${end.state}`];
      continue;
    }
    const dropped = ordered.some(({ status, attempt }) => status === 'cancelled' && attempt === end.attempt);
    const objection = objectionTo(end, wish, sent, told, dropped);
    if (objection) yield ['wrong-end', `${id} is ${end.state} at attempt ${end.attempt}, but ${objection}`];
    yield* judgeShortages(end, wish, told, scarceBooks);
    if (end.state === 'shipped') yield* judgeContent(end, wish, told, scarceBooks, gradeOf);

    const left = ordered.filter(({ status }) => status === 'shipped');
    const announced = snsToldOf(end, told).map((sn) => bySn.get(sn)!);
    if (booksOf(announced) !== booksOf(left)) {
      yield ['wrong-copies', `${id} was told that [${booksOf(announced)}] left, and [${booksOf(left)}] did`];
    }
    for (const { packageId, recipient } of left) {
      // An amend applies to what has not left.
      const parcel = told.find(
        ({ type, packages }) => type === 'parcel-shipped' && packages[0]!.packageId === packageId,
      );
      const meant = wishOf(
        sent,
        told.filter(({ version }) => version < (parcel?.version ?? Infinity)),
      ).recipient;
      if (recipient !== meant) yield ['wrong-address', `${id} went to ${recipient}, not to ${meant}`];
    }
  }
}

function* judgeHistory(id: string, told: OutboundEvent[]): Findings {
  const versions = groupBy(told, (event) => event.version);
  if (Math.max(...versions.keys()) !== versions.size) yield ['lost', `${id} lacks some of its events`];
  for (const [version, repeats] of versions) {
    const meanings = new Set(repeats.map(({ type, attempt }) => `${type}/${attempt}`));
    if (meanings.size > 1) yield ['records-disagree', `version ${version} of ${id} is ${[...meanings].join(' and ')}`];
  }
}

/** Why its commands do not allow this end of a request, if they do not. */
function objectionTo(
  { state, attempt, reason }: OutboundEvent,
  { autoConfirm, businessType, paused }: Wish,
  sent: CommandInput[],
  told: OutboundEvent[],
  hadOrderCancelled: boolean,
): string | false {
  const cancelledAll = sent.some((command) => 'everyAttempt' in command);
  const asked = (name: string, of = attempt) =>
    (name === 'cancel' && cancelledAll) ||
    sent.some((command) => command.command === name && 'attempt' in command && command.attempt === of);
  const confirmed = autoConfirm || asked('confirm');
  if (attempt > 1 && !asked('reoutbound', attempt - 1)) return 'nobody asked for that attempt';
  if (!FINAL.includes(state)) return asked('cancel') && 'it was cancelled';
  if (paused && !(['cancelled', 'partially-shipped'].includes(state) && asked('cancel'))) return 'it was paused';
  if (SHIPPED.includes(state)) {
    if (!confirmed) return 'it was never confirmed';
    if (state === 'partially-shipped' && !hadOrderCancelled && !asked('cancel')) return 'no part was cancelled';
    const failed = told.some((event) => event.type === 'cancel-failed' && event.attempt === attempt);
    return asked('cancel') && !failed && 'its cancel got no answer';
  }
  if (asked('reoutbound') && !cancelledAll) return 'its re-outbound never started';
  if (state === 'cancelled') {
    return !asked('cancel') && !(reason === 'platform-cancelled' && hadOrderCancelled) && 'nobody cancelled it';
  }
  if (state !== 'expired') return false;
  if (businessType !== 'impatient') return 'its time had not run out';
  // A separate confirm may come too late.
  return reason === 'hold-expired' && autoConfirm === true && 'it was confirmed';
}

function* judgeShortages(end: OutboundEvent, { lines }: Wish, told: OutboundEvent[], scarce: string[]): Findings {
  const { requestId } = end;
  // A probe's copy is on its way at the same time, so a backorder may have to wait for any book.
  const outcomes = told.filter(({ type }) => type === 'reserved' || type === 'rejected');
  for (const { isbn, shortage } of outcomes.flatMap((event) => event.lines)) {
    if (shortage && !scarce.includes(isbn)) yield ['false-shortage', `${requestId} was short of ${isbn}`];
  }
  const gaveUp = end.state === 'rejected' || end.reason === 'backorder-deadline';
  if (gaveUp && !lines.some(({ isbn }) => scarce.includes(isbn))) {
    yield ['false-shortage', `${requestId} is ${end.state}, and asked for no scarce book`];
  }
  // No amend adds a scarce book.
  if (told.some(({ type, reason }) => type === 'amend-failed' && (reason === 'out-of-stock' || reason === 'contended')))
    yield ['false-shortage', `an amend of ${requestId} failed for want of copies`];
}

function* judgeContent(
  end: OutboundEvent,
  { lines, fill }: Wish,
  told: OutboundEvent[],
  scarce: string[],
  gradeOf: Map<string, string | undefined>,
): Findings {
  const { requestId } = end;
  const got = end.lines.flatMap(copiesOfLine);
  for (const isbn of new Set([...lines, ...got].map(({ isbn }) => isbn))) {
    const { quantity = 0, grades } = lines.find((line) => line.isbn === isbn) ?? {};
    const sns = got.filter((copy) => copy.isbn === isbn).map(({ sn }) => sn);
    if (sns.length > quantity || (sns.length < quantity && !(fill === 'partial' && scarce.includes(isbn)))) {
      yield ['wrong-copies', `${requestId} asked for ${quantity} of ${isbn} and got ${sns.length}`];
    }
    const other = grades && sns.find((sn) => !grades.includes(gradeOf.get(sn)));
    if (other) yield ['wrong-copies', `${requestId} asked for ${grades.join(' or ')} and got ${other}`];
  }

  // A copy is kept from `reserved` on, unless an amend drops its book or an event tells of its exchange.
  const ofAttempt = told.filter(({ attempt }) => attempt === end.attempt);
  const reserved = ofAttempt.find(({ type }) => type === 'reserved');
  if (!reserved || ofAttempt.some(({ type, version }) => type === 'matching' && version > reserved.version)) return;
  const explained = new Set([...got, ...ofAttempt.flatMap(({ exchanges }) => exchanges)].map(({ sn }) => sn));
  for (const { sn, isbn } of reserved.lines.flatMap(copiesOfLine)) {
    if (!explained.has(sn) && lines.some((line) => line.isbn === isbn))
      yield ['wrong-copies', `${requestId} lost ${sn}, and was not told`];
  }
}

function* judgeOrders({ orders, events }: Observations): Findings {
  const ends = lastStates(events);
  for (const { packageId, status, items } of orders) {
    if (status === 'cancelled') continue;
    if (status === 'open') yield ['stuck', `the order of ${packageId} is open`];
    const orphan = items.find(({ requestId, attempt }) => {
      const end = ends.get(requestId);
      return end?.attempt !== attempt || !end.packages.some((known) => known.packageId === packageId);
    });
    if (orphan) yield ['orphan-order', `${orphan.requestId} does not know of its ${status} order for ${packageId}`];
  }
}

/** The platform's shipments say what has left, whichever copies its orders named. */
function* judgeDepartures({ orders, events, copies }: Observations): Findings {
  const isbnOf = new Map(copies.map(({ sn, isbn }) => [sn, isbn]));
  const departures = departuresOf(orders);
  for (const [sn, ways] of departures) {
    if (ways.length > 1) yield ['sold-twice', `${sn} left in ${ways.map(({ packageId }) => packageId).join(' and ')}`];
  }
  for (const [sn, buyers] of salesOf(events)) {
    if (buyers.length > 1) yield ['sold-twice', `${sn} went to ${buyers.map((it) => it.requestId).join(' and ')}`];
    const [{ requestId }, isbn] = [buyers[0]!, isbnOf.get(sn)];
    const items = departures.get(sn)?.[0]?.items.filter((item) => item.isbn === isbn) ?? [];
    // Where another copy of the book left, the service chooses which of its buyers gets which.
    const isAsNamed = items.every((item) => departures.get(item.sn)?.[0] === departures.get(sn)?.[0]);
    if (!items.some((item) => item.requestId === requestId && (item.sn === sn || !isAsNamed))) {
      yield ['wrong-copies', `${requestId} was told that ${sn} left for it, and it did not`];
    }
  }
}

function* judgeCopies({ copies, log, orders, events }: Observations): Findings {
  const rowsOf = groupBy(log, (row) => row.sn);
  const [departures, sales, ends] = [departuresOf(orders), salesOf(events), lastStates(events)];
  for (const { sn } of copies) {
    const rows = [...new Map(rowsOf.get(sn)?.map((row) => [row.logId, row])).values()];
    rows.sort((one, other) => one.sequence - other.sequence);
    if (rows[0]?.movement !== 'received') {
      yield ['lost', `${sn} was acknowledged and never received`];
      continue;
    }
    yield* judgeLife(sn, rows);
    const { status, requestId } = rows.at(-1)!;
    const buyer = departures.has(sn) ? sales.get(sn)?.[0]?.requestId : undefined;
    if (departures.has(sn) && status !== 'shipped') yield ['still-on-sale', `${sn} has left, and is ${status}`];
    else if (status === 'held' && !isParked(ends.get(requestId!))) yield ['stuck', `${sn} is held by ${requestId}`];
    else if (status === 'quarantined' || (status === 'shipped' && requestId !== buyer)) {
      yield ['records-disagree', `${sn} is ${status} in the log, and left for ${buyer ?? 'nobody'}`];
    }
  }
}

function* judgeLife(sn: string, [, ...rows]: LogRow[]): Findings {
  let holder: string | null = null;
  for (const { movement, requestId, attempt } of rows) {
    const actor = `${requestId}/${attempt}`;
    if (movement === 'reserved') {
      if (holder) yield ['sold-twice', `${sn} was reserved for ${actor} while ${holder} had it`];
      holder = actor;
    } else if (holder !== actor) {
      yield ['records-disagree', `${sn} was ${movement} by ${actor} while ${holder ?? 'nobody'} had it`];
    } else if (movement === 'released') {
      holder = null;
    }
  }
}

/** At rest with its copies, because it is paused. */
function isParked(end: OutboundEvent | undefined): boolean {
  return Boolean(end?.paused) && ['reserved', 'backordered'].includes(end!.state);
}

/** By SN, the orders that it left in. */
export function departuresOf(orders: PlatformOrder[]): Map<string, PlatformOrder[]> {
  const departures = new Map<string, PlatformOrder[]>();
  for (const order of orders) {
    for (const sn of order.shipments.flatMap(({ sns }) => sns))
      departures.set(sn, [...(departures.get(sn) ?? []), order]);
  }
  return departures;
}

/** By SN, the requests that were told that it left for them. */
function salesOf(events: OutboundEvent[]) {
  const eventsOf = groupBy(events, (event) => event.requestId);
  const sales = [...lastStates(events)].flatMap(([requestId, end]) =>
    snsToldOf(end, eventsOf.get(requestId)!).map((sn) => ({ sn, requestId })),
  );
  return groupBy(sales, ({ sn }) => sn);
}

function snsToldOf(end: OutboundEvent, told: OutboundEvent[]): string[] {
  if (SHIPPED.includes(end.state)) return end.lines.flatMap(({ sns }) => sns);
  return isParked(end) ? [...new Set(told.flatMap(({ type, sns }) => (type === 'parcel-shipped' ? sns : [])))] : [];
}

function copiesOfLine({ isbn, sns }: { isbn: string; sns: string[] }): Copy[] {
  return sns.map((sn) => ({ sn, isbn }));
}

function booksOf(copies: Copy[]): string {
  return String(copies.map(({ isbn }) => isbn).sort());
}
