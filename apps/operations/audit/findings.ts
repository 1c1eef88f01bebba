// What an audit can find, and what to do about each.

const RESTORE = 'Find what else wrote to MongoDB, or restore it from a backup: see docs/runbook.md.';
const WORKERS = 'Check with `outbound status` that every processor runs, then read its log.';

export const ACTIONS = {
  'two-holders': 'Cancel one of the requests, then run `outbound setup`, which restores the unique index.',
  // A copy's record, its history, its hold and its pool disagree.
  'unknown-copy': `Look for the copy in the warehouse. ${RESTORE}`,
  'copy-record': `Compare \`outbound trace\` with the copy itself. ${RESTORE}`,
  'copy-listing': 'Write the copy off and restore it, which lists it afresh. If it is held, cancel its request first.',
  'pool-pages': RESTORE,
  'pool-count': `Its availability is shown wrongly. ${RESTORE}`,
  // A request and the stock disagree on what it holds or waits for.
  'backorder-queue': 'Cancel the request and send it out again.',
  'orphan-hold': `Its copies cannot be sold. ${RESTORE}`,
  'orphan-claim': `Requests that need the claimed copies wait for them. ${RESTORE}`,
  'request-copies': `Compare \`outbound show\` with \`outbound trace\` before the request goes on. ${RESTORE}`,
  // A request's state, lines, packages and timers disagree.
  'request-state': RESTORE,
  'request-package': `Ask the platform what became of the package. ${RESTORE}`,
  'orphan-package': 'Cancel its order on the platform, or find out who received the copies.',
  'timer-missing': `It will never move by itself. ${RESTORE}`,
  // The platform's orders say something else.
  'orphan-order': 'Cancel the order on the platform. If it has shipped, write its copies off.',
  'left-twice':
    'Ask the warehouse which copies really left. To record that it is settled, restock or restore this one, then write it off.',
  'left-on-sale': 'Write the copy off. If a request holds it, cancel that first.',
  'not-on-hand': 'See all differences with `outbound platform sync`, and settle them with `--apply`.',
  'order-missing': 'Ask the platform where the order went. Its copies stay held until then.',
  'order-differs': 'The warehouse has the last word: check with it, and write off or restock the copies to match.',
  // Kafka differs from MongoDB.
  'log-missing': 'Check the retention of the log topic, and tell its readers. `outbound trace` has the whole life.',
  'log-extra': 'Find what else writes to the log topic, or whether MongoDB lost history, and tell its readers.',
  'outcome-differs': 'Find what else writes to the outcomes topic or to MongoDB, and tell its readers.',
  'stock-level': 'A running worker publishes every level again in turn. If this stays, find what else writes levels.',
  unchecked: 'Remove the cause and run the audit again.',
  'stuck-request': `\`outbound show\` says what it waits for. ${WORKERS}`,
  'stuck-package': `Check that the platform answers. ${WORKERS}`,
  'stuck-partition': WORKERS,
  'stuck-outbox': `The partition's owner publishes it once Kafka takes writes. ${WORKERS}`,
} as const;

export type FindingKind = keyof typeof ACTIONS;

export interface Finding {
  kind: FindingKind;
  /** An SN, or the id of a request, package, pool or partition. */
  subject: string;
  detail: string;
  action: string;
}

export interface Suspicion extends Omit<Finding, 'action'> {
  /** A message on its way between two processors would explain it. */
  mayBeInFlight?: boolean;
}

const KEPT_PER_KIND = 100;

/** Counts every finding and keeps the first of each kind. */
export class Findings {
  readonly kept: Finding[] = [];
  readonly byKind: Partial<Record<FindingKind, number>> = {};
  /** What limits the audit's word without being a fault. */
  readonly notes = new Set<string>();

  add({ kind, subject, detail }: Suspicion): void {
    const count = (this.byKind[kind] = (this.byKind[kind] ?? 0) + 1);
    if (count <= KEPT_PER_KIND) this.kept.push({ kind, subject, detail, action: ACTIONS[kind] });
  }
}

const NAMED = 5;

export function someOf(names: string[]): string {
  return names.slice(0, NAMED).join(', ') + (names.length > NAMED ? ` and ${names.length - NAMED} more` : '');
}

/** The items of one list that the other lacks. Repeats count. */
export function without(items: string[], others: string[]): string[] {
  const left = new Map<string, number>();
  for (const other of others) left.set(other, (left.get(other) ?? 0) + 1);
  return items.filter((item) => {
    const count = left.get(item) ?? 0;
    left.set(item, count - 1);
    return count <= 0;
  });
}

/** In words, how two lists differ. Null when only their order does. */
export function difference(one: string, ones: string[], other: string, others: string[]): string | null {
  const only = (side: string, items: string[]) => (items.length > 0 ? `only ${side} has ${someOf(items)}` : []);
  return [only(one, without(ones, others)), only(other, without(others, ones))].flat().join('; ') || null;
}

export const timeOf = (time: number) => new Date(time).toISOString();
