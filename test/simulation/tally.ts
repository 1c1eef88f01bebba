// Everything that a run counts. A simulation in which one of these never happens proves less than it claims.
export const POINTS = [
  'before a takeover',
  'while loading',
  'before the commit',
  'between commit and publish',
  'before a publish',
  'mid-publish',
  'before the outbox is cleared',
  'before a platform call',
  'after a platform call',
] as const;

export const CALL_FAULTS = [
  'outage',
  'rateLimit',
  'errorBeforeEffect',
  'errorAfterEffect',
  'hangAfterEffect',
  'hangWithLateEffect',
  'hangWithoutEffect',
] as const;
export const CANCEL_FAULTS = ['cancelRefused', 'cancelPending', 'cancelOvertaken'] as const;
export const ORDER_FAULTS = [
  'refuseOrder',
  'cancelOnItsOwn',
  'shipShort',
  'shipInParts',
  'callbackBeforeAnswer',
  'callbackNever',
  'callbackTwice',
  'callbackOutOfOrder',
  'callbackUnknownOrder',
  'callbackWrongOrderId',
  'callbackForeignSn',
] as const;

export const FAULTS = [
  ...POINTS.flatMap((point) => [`crash ${point}`, `pause ${point}`] as const),
  'crash soon after waking',
  'worker added',
  'worker stopped',
  'rebalance',
  'partitions kept through a rebalance',
  'long delay',
  'commit refused',
  'unknown commit that took effect',
  'unknown commit that did not',
  'unknown commit that arrives late',
  'send that fails half way',
  'send that arrives late',
  'store down',
  'log down',
  'Redis down',
  'Redis emptied',
  'Redis rolled back',
  'Redis answer lost',
  'Redis write lost',
  ...[...CALL_FAULTS, ...CANCEL_FAULTS, ...ORDER_FAULTS].map((fault) => `platform ${fault}` as const),
] as const;

export const OUTCOMES = [
  'record on the wrong partition',
  'record sent again',
  'dead letter',
  'message offered to a neighbour',
  'message through the log alone',
  'chained step',
  'chained step with matches through the log',
  'chained commit fenced off',
  'outbox inherited',
  'former owner published',
  'database lost',
  'database lost twice with one backup',
  'torn backup',
  'unheard step lost',
  'step logged after the cut',
  'recovery killed half-way',
  'repartition replayed',
  'worker of an old epoch refused',
  'commit fenced off',
  'commit failed under a decided step',
  'SN refused by Redis',
  'book left unsaved',
  'waited for a rival',
  'dedup set purged',
  'page written',
  'page deleted',
  'pool of several pages',
  'merged package',
  'split request',
  'repacked',
  'named copy reserved',
  "supplier's copy reserved",
  'same copy in a later attempt',
  'backorder served',
  'partial fill',
  'duel won after contention',
  'survey',
  'request from several warehouses',
  'backorder waits for its grade',
  'package hastened',
  'amend outdates a re-outbound',
  'hold ends a backorder',
  'copy exchanged',
  'substitute from another warehouse',
  'copy lost to another order',
  'copy of another book left',
  ...['amend', 'pause', 'resume'].map((name) => `${name} accepted`),
  ...['amend', 'pause'].map((name) => `${name} after a parcel has left`),
  ...['out-of-stock', 'already-shipped', 'cancel-refused'].map((reason) => `amend-failed: ${reason}`),
  ...['already-shipped', 'cancel-refused'].map((reason) => `pause-failed: ${reason}`),
  ...['stale-version', 'hold-too-long', 'hold-passed', 'command-id-needed'].map(
    (reason) => `command-refused: ${reason}`,
  ),
  ...['received', 'reserved', 'released', 'shipped', 'quarantined'].map((name) => `copy ${name}`),
  ...['restocked', 'restored', 'marked-defective', 'written-off', 'moved', 'regraded'].map((name) => `copy ${name}`),
  ...['held', 'other-isbn', 'other-request', 'operation-id-reused'].map((reason) => `stock refused: ${reason}`),
  ...['unknown-order', 'foreign-sn', 'other-grade'].map((reason) => `flag: ${reason}`),
  'erased',
  ...['not-finished', 'address-erased'].map((reason) => `command-refused: ${reason}`),
  'backordered',
  'shipped',
  'parcel-shipped',
  'returned',
  'command-deferred',
  ...['out-of-stock', 'sn-unavailable'].map((reason) => `rejected: ${reason}`),
  ...['hold-expired', 'backorder-deadline'].map((reason) => `expired: ${reason}`),
  ...['requested', 'platform-refused', 'platform-cancelled'].map((reason) => `cancelled: ${reason}`),
  ...['short-shipment', 'partly-cancelled'].map((reason) => `partially-shipped: ${reason}`),
  ...['already-shipped', 'cancel-refused', 'partly-cancelled'].map((reason) => `cancel-failed: ${reason}`),
  ...['stale-attempt', 'attempt-ended', 'already-shipped', 'waited-too-long'].map((why) => `command-refused: ${why}`),
  ...['request-id-reused', 'other-source', 'invalid-command'].map((reason) => `command-refused: ${reason}`),
];

export type Point = (typeof POINTS)[number];
export type Fault = (typeof FAULTS)[number];
export type Outcome = string;
export type Counts = Partial<Record<string, number>>;

export function addCounts(total: Counts, more: Counts): void {
  for (const [what, count] of Object.entries(more)) total[what] = (total[what] ?? 0) + count!;
}

export function neverSeen(counts: Counts): string[] {
  return [...FAULTS, ...OUTCOMES].filter((what) => !counts[what]);
}
