// Judges a finished run by what anyone outside can see. It shares no logic with the service.
import { groupBy } from '../../src/collections.js';
import type { DeadLetter, LogRow, OutboundEvent } from '../../src/contract/types.js';
import type { CommandInput, ReserveInput } from '../../src/input/command.js';
import type { PlatformOrder } from '../../src/platform/platform.js';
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
  orders: PlatformOrder[];
}

export interface Violation {
  check:
    | 'sold-twice'
    | 'lost'
    | 'stuck'
    | 'wrong-end'
    | 'wrong-copies'
    | 'false-shortage'
    | 'orphan-order'
    | 'records-disagree'
    | 'dead-letter';
  detail: string;
}

type Findings = Generator<[Violation['check'], string]>;

const SHIPPED = ['shipped', 'partially-shipped'];
const FINAL = [...SHIPPED, 'cancelled', 'expired', 'rejected'];

export function judge(seen: Observations): Violation[] {
  const findings = [...judgeRequests(seen), ...judgeOrders(seen), ...judgeCopies(seen)];
  for (const { topic, reason } of seen.deadLetters) findings.push(['dead-letter', `${reason} on ${topic}`]);
  return findings.map(([check, detail]) => ({ check, detail }));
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

function* judgeRequests({ commands, events, orders, scarceBooks }: Observations): Findings {
  const eventsOf = groupBy(events, (event) => event.requestId);
  const ends = lastStates(events);
  const cancelled = orders.filter((order) => order.status === 'cancelled').flatMap((order) => order.items);
  const dropped = new Set(cancelled.map(({ requestId, attempt }) => `${requestId}/${attempt}`));
  const shipped = groupBy(shippedItems(orders), (item) => item.requestId);

  for (const [id, sent] of groupBy(commands, (command) => command.requestId)) {
    const [end, told = []] = [ends.get(id), eventsOf.get(id)];
    if (!end) {
      yield ['lost', `${id} was acknowledged and has no state`];
      continue;
    }
    yield* judgeHistory(id, told);
    if (!FINAL.includes(end.state)) {
      yield ['stuck', `${id} is ${end.state}`];
      continue;
    }
    const reserve = sent.find((command) => 'lines' in command)!;
    const objection = objectionTo(end, reserve, sent, told, dropped.has(`${id}/${end.attempt}`));
    if (objection) yield ['wrong-end', `${id} is ${end.state} at attempt ${end.attempt}, but ${objection}`];
    yield* judgeSupply(end, reserve, told, scarceBooks);

    const announced = SHIPPED.includes(end.state) ? end.lines.flatMap(copiesOfLine) : [];
    const left = shipped.get(id) ?? [];
    if (listed(announced) !== listed(left)) {
      yield ['wrong-copies', `${id} was told that [${listed(announced)}] left, and [${listed(left)}] did`];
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
  reserve: ReserveInput,
  sent: CommandInput[],
  told: OutboundEvent[],
  hadOrderCancelled: boolean,
): string | false {
  const asked = (name: string, of = attempt) =>
    sent.some((command) => command.command === name && 'attempt' in command && command.attempt === of);
  const confirmed = reserve.autoConfirm || asked('confirm');
  if (attempt > 1 && !asked('reoutbound', attempt - 1)) return 'nobody asked for that attempt';
  if (SHIPPED.includes(state)) {
    if (!confirmed) return 'it was never confirmed';
    if (state === 'partially-shipped' && !hadOrderCancelled && !asked('cancel')) return 'no part was cancelled';
    const failed = told.some((event) => event.type === 'cancel-failed' && event.attempt === attempt);
    return asked('cancel') && !failed && 'its cancel got no answer';
  }
  if (asked('reoutbound')) return 'its re-outbound never started';
  if (state === 'cancelled') {
    return !asked('cancel') && !(reason === 'platform-cancelled' && hadOrderCancelled) && 'nobody cancelled it';
  }
  if (state !== 'expired') return false;
  if (reserve.businessType !== 'impatient') return 'its time had not run out';
  // A separate confirm may come too late.
  return reason === 'hold-expired' && reserve.autoConfirm === true && 'it was confirmed';
}

function* judgeSupply(end: OutboundEvent, reserve: ReserveInput, told: OutboundEvent[], scarce: string[]): Findings {
  const { requestId, lines, fill } = reserve;
  // A probe's copy is on its way at the same time, so a backorder may have to wait for any book.
  const outcomes = told.filter(({ type }) => type === 'reserved' || type === 'rejected');
  for (const { isbn, shortage } of outcomes.flatMap((event) => event.lines)) {
    if (shortage && !scarce.includes(isbn)) yield ['false-shortage', `${requestId} was short of ${isbn}`];
  }
  const gaveUp = end.state === 'rejected' || end.reason === 'backorder-deadline';
  if (gaveUp && !lines.some(({ isbn }) => scarce.includes(isbn))) {
    yield ['false-shortage', `${requestId} is ${end.state}, and asked for no scarce book`];
  }
  if (end.state !== 'shipped') return;
  for (const { isbn, quantity } of lines) {
    const count = end.lines.find((line) => line.isbn === isbn)?.sns.length ?? 0;
    if (count > quantity || (count < quantity && !(fill === 'partial' && scarce.includes(isbn)))) {
      yield ['wrong-copies', `${requestId} asked for ${quantity} of ${isbn} and got ${count}`];
    }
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

function* judgeCopies({ copies, log, orders }: Observations): Findings {
  const rowsOf = groupBy(log, (row) => row.sn);
  const sales = groupBy(shippedItems(orders), (item) => item.sn);
  for (const [sn, items] of sales) {
    if (items.length > 1) yield ['sold-twice', `${sn} left for ${items.map((item) => item.requestId).join(' and ')}`];
  }
  for (const { sn } of copies) {
    const rows = [...new Map(rowsOf.get(sn)?.map((row) => [row.logId, row])).values()];
    rows.sort((one, other) => one.sequence - other.sequence);
    if (rows[0]?.movement !== 'received') {
      yield ['lost', `${sn} was acknowledged and never received`];
      continue;
    }
    yield* judgeLife(sn, rows);
    const [last, sale] = [rows.at(-1)!, sales.get(sn)?.[0]];
    if (last.status === 'held') yield ['stuck', `${sn} is held by ${last.requestId}`];
    else if ((last.status === 'shipped' ? last.requestId : undefined) !== sale?.requestId) {
      yield ['records-disagree', `${sn} is ${last.status} in the log, and left for ${sale?.requestId ?? 'nobody'}`];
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

function shippedItems(orders: PlatformOrder[]) {
  return orders.flatMap(({ items, shipments }) =>
    items.filter(({ sn }) => shipments.some((shipment) => shipment.sns.includes(sn))),
  );
}

function copiesOfLine({ isbn, sns }: { isbn: string; sns: string[] }): Copy[] {
  return sns.map((sn) => ({ sn, isbn }));
}

function listed(copies: Copy[]): string {
  return String(copies.map(({ sn, isbn }) => `${sn} of ${isbn}`).sort());
}
