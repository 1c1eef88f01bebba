import { groupBy, sumOf } from '../../src/collections.js';
import type { PlatformOrder } from '../../src/platform/platform.js';
import { ALL_KINDS, type FaultKind, type Outcome } from './faults.js';
import { departuresOf, lastStates, type Observations, type Violation } from './judge.js';

const TAKEOVER_TARGET_MS = 12_000;
const FAILOVER_TARGET_MS = 30_000;
/** It must first tell its own trouble from an election. */
const CUT_FROM_MONGODB_TARGET_MS = 20_000;

export interface Report {
  seed: number;
  seconds: number;
  /** In requests a second. */
  load: { capacity: number; percent: number; perSecond: number; calmMs: number } | null;
  faults: (Outcome & { kind: FaultKind })[];
  /** Null when the run broke off before it was judged. */
  totals: ReturnType<typeof totalsOf> | null;
  audit: { clean: boolean; output: unknown } | null;
  /** Broken promises. No timing is among them. */
  failures: string[];
  logs: string | null;
}

export function totalsOf({ commands, copies, events, orders }: Observations, violations: Violation[]) {
  const requestIds = [...new Set(commands.map((command) => command.requestId))];
  const probes = requestIds.filter((id) => id.startsWith('probe-')).length;
  const ends = [...lastStates(events).values()].filter((end) => !end.requestId.startsWith('probe-'));
  const distinct = [...new Map(events.map((event) => [event.eventId, event])).values()];
  const applied = distinct.filter(({ type, state, command }) => type === state && command !== null);
  const isNamed = (sn: string, [order]: PlatformOrder[]) => order!.items.some((item) => item.sn === sn);
  return {
    requests: requestIds.length - probes,
    probes,
    commands: countBy(commands, ({ command }) => command ?? 'reserve'),
    ends: countBy(ends, (end) => (end.paused ? 'paused' : end.state)),
    changes: countBy(applied, ({ command }) => command),
    substituted: [...departuresOf(orders)].filter((departure) => !isNamed(...departure)).length,
    laterAttempts: ends.filter((end) => end.attempt > 1).length,
    copies: copies.length,
    orders: countBy(orders, (order) => order.status),
    repeatedEvents: events.length - distinct.length,
    violations: violations.length,
  };
}

/** A row for each kind of fault that was inflicted. */
export function recoveryByKind({ faults }: Report) {
  return ALL_KINDS.flatMap((kind) => {
    const ofKind = faults.filter((fault) => fault.kind === kind);
    if (ofKind.length === 0) return [];
    const times = ofKind.map((fault) => fault.resumeMs);
    const backlogs = ofKind.map((fault) => fault.backlogMs);
    const outages = ofKind.flatMap((fault) => fault.downMs ?? []);
    const takeovers = ofKind.flatMap((fault) => fault.takeoverMs ?? []);
    return {
      kind,
      count: ofKind.length,
      medianMs: median(times),
      worstMs: Math.max(...times),
      medianBacklogMs: median(backlogs),
      worstBacklogMs: Math.max(...backlogs),
      worstTakeoverMs: takeovers.length > 0 ? Math.max(...takeovers) : null,
      medianDownMs: outages.length > 0 ? median(outages) : null,
      reservedWhileDown: outages.length > 0 ? sumOf(ofKind, (fault) => fault.reservedWhileDown ?? 0) : null,
    };
  });
}

export function missedTargets({ faults }: Report): string[] {
  const missed = (what: string, ms = 0, target: number) =>
    ms > target ? [`${what} took ${ms} ms, and the target is ${target} ms.`] : [];
  return faults.flatMap(({ kind, resumeMs, takeoverMs }) => [
    ...missed(
      `The takeover after ${kind}`,
      takeoverMs,
      kind === 'cut-from-mongodb' ? CUT_FROM_MONGODB_TARGET_MS : TAKEOVER_TARGET_MS,
    ),
    ...missed(kind, resumeMs, kind.startsWith('kill-worker') ? TAKEOVER_TARGET_MS : FAILOVER_TARGET_MS),
  ]);
}

export function describe(report: Report): string {
  const { seed, seconds, load, faults, totals, audit } = report;
  const inSeconds = (ms: number | null) => (ms === null ? '' : `${(ms / 1_000).toFixed(1)} s`);
  const row = ([first, ...rest]: unknown[]) =>
    (String(first).padEnd(27) + rest.map((cell) => String(cell ?? '').padStart(11)).join('')).trimEnd();
  const listed = (counts: object) => Object.entries(counts).map(([name, count]) => ` ${count} ${name}`);
  const lines = [
    `Seed ${seed}: ${faults.length} faults in ${seconds} s`,
    load
      ? `${load.perSecond.toFixed(1)} requests a second, ${load.percent}% of the ${load.capacity.toFixed(1)} that it carried. With no fault, probes took ${inSeconds(load.calmMs)}.`
      : 'The capacity was not measured',
    '',
    row(['', '', 'Resumed', '', 'Backlog', '', 'Takeover', 'Server', 'Reserved']),
    row(['Fault', 'Times', 'median', 'worst', 'median', 'worst', 'worst', 'down', 'meanwhile']),
    ...recoveryByKind(report).map(({ kind, count, reservedWhileDown, ...times }) =>
      row([kind, count, ...Object.values(times).map(inSeconds), reservedWhileDown]),
    ),
    '',
  ];
  if (totals) {
    lines.push(
      `${totals.requests} requests:${listed(totals.ends)}; ${totals.laterAttempts} of them after a re-outbound`,
      `Commands, with those of ${totals.probes} probes:${listed(totals.commands)}`,
      `Changes that took effect:${listed(totals.changes)}`,
      `Orders:${listed(totals.orders)}; ${totals.substituted} copies left in place of others`,
      `Judged from outside: ${totals.violations} violations, ${totals.repeatedEvents} repeated events`,
    );
  }
  if (audit) lines.push(`Audit: ${audit.clean ? 'clean' : 'not clean'}`);
  return lines.join('\n');
}

function countBy<Item>(items: Item[], nameOf: (item: Item) => string): Record<string, number> {
  return Object.fromEntries(Array.from(groupBy(items, nameOf), ([name, group]) => [name, group.length]));
}

function median(values: number[]): number {
  const sorted = values.toSorted((one, other) => one - other);
  return Math.round((sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2);
}
