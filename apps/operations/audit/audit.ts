// Cross-checks every record that the service keeps. Nothing here runs code of processors/, so that a fault
// in the rules cannot hide itself: only their stored shapes are imported.
import { sumOf } from '../../../src/collections.js';
import type { Deployment } from '../../../src/deployment.js';
import { messageOf } from '../../../src/errors.js';
import { DEFAULT_PLATFORM } from '../../../src/platform/routes.js';
import { Changes } from './changes.js';
import type { Audit } from './context.js';
import { checkCopies } from './copies.js';
import { EXAMINERS } from './examiners.js';
import { Findings, timeOf } from './findings.js';
import { HeldCheck } from './held.js';
import { LevelCheck } from './levels.js';
import { LogCheck } from './log.js';
import { checkOnHand } from './on-hand.js';
import { checkOrders, findOrderSources, type OrderSource } from './orders.js';
import { checkOutbox } from './outbox.js';
import { checkOutcomes } from './outcomes.js';
import { checkPartitions } from './partitions.js';
import { storeReport, type AuditReport } from './report.js';
import { sweep } from './sweep.js';
import { Traffic } from './traffic.js';

export type { Finding } from './findings.js';
export type { AuditReport } from './report.js';

export interface AuditOptions {
  /** How long work may stand still before it is stuck. */
  stuckAfterMs?: number;
  /** Looks only at what has changed since this time. */
  since?: number;
  /** In place of the configured platform or the simulator's collection. */
  platform?: OrderSource;
  /** How long to wait for work in flight to arrive. */
  patienceMs?: number;
  onProgress?: (counts: AuditReport['counts']) => void;
}

/** Reads only, but for its report. It is safe on a live system. */
export async function runAudit(deployment: Deployment, options: AuditOptions = {}): Promise<AuditReport> {
  const { stuckAfterMs = 5 * 60_000, patienceMs = 10_000, since, onProgress } = options;
  const startedAt = Date.now();
  const counts = {
    requests: 0,
    holds: 0,
    packages: 0,
    books: 0,
    pages: 0,
    copies: 0,
    logRows: 0,
    levels: 0,
    orders: 0,
  };
  const findings = new Findings();
  const audit: Audit = {
    deployment,
    startedAt,
    stuckBefore: startedAt - stuckAfterMs,
    changes: since === undefined ? null : await Changes.read(deployment, since),
    findings,
    traffic: new Traffic(deployment.db, patienceMs),
    count(what, more) {
      counts[what] += more;
      onProgress?.(counts);
    },
  };
  if (audit.changes) findings.notes.add(`Only what has changed since ${timeOf(audit.changes.since)} was checked.`);
  const platforms = options.platform
    ? new Map([[DEFAULT_PLATFORM, options.platform]])
    : await findOrderSources(deployment);
  if (platforms.size === 0) {
    findings.notes.add('Platform orders were not checked: OUTBOUND_PLATFORM_URL is not set, and no simulator has run.');
  }

  await Promise.all([
    attempt(audit, 'partitions', () => checkPartitions(audit)),
    attempt(audit, 'outbox', () => checkOutbox(audit)),
    attempt(audit, 'outcomes', () => checkOutcomes(audit)),
    checkStock(audit),
    (async () => {
      for (const { collection, subject, counted, examine } of EXAMINERS)
        await attempt(audit, subject, () => sweep(audit, collection, counted, examine));
      for (const [name, platform] of platforms) {
        const whose = name === DEFAULT_PLATFORM ? '' : ` of ${name}`;
        const answers = await attempt(audit, `platform orders${whose}`, () => checkOrders(audit, name, platform));
        if (answers && !audit.changes)
          await attempt(audit, `platform stock${whose}`, () => checkOnHand(audit, name, platform));
      }
    })(),
  ]);

  const { byKind, kept, notes } = findings;
  const stuck = sumOf(Object.entries(byKind), ([kind, count]) => (kind.startsWith('stuck-') ? count : 0));
  const mismatches = sumOf(Object.values(byKind), (count) => count) - stuck;
  const report: AuditReport = {
    clean: mismatches + stuck === 0,
    startedAt: timeOf(startedAt),
    durationMs: Date.now() - startedAt,
    counts,
    mismatches,
    stuck,
    byKind,
    findings: kept.toSorted((one, other) => one.kind.localeCompare(other.kind)),
    notes: [...notes],
  };
  // It must not hide what a whole audit has found.
  if (!audit.changes || !report.clean) await storeReport(deployment.db, report);
  return report;
}

/** One scan of the copies serves four checks. */
async function checkStock(audit: Audit): Promise<void> {
  const log = new LogCheck(audit);
  const levels = new LevelCheck(audit);
  const held = new HeldCheck(audit);
  const [hasLog, hasCopies] = await Promise.all([
    attempt(audit, 'log', () => log.readTopic()),
    attempt(audit, 'copies', () =>
      checkCopies(audit, (known) => {
        log.expect(known);
        levels.expect(known);
        held.expect(known);
      }),
    ),
  ]);
  if (!hasCopies) return;
  if (hasLog) await attempt(audit, 'log', () => log.conclude());
  await attempt(audit, 'stock levels', () => levels.conclude());
  await attempt(audit, 'held copies', () => held.conclude());
}

/** A check that cannot finish, for an outage or a record beyond reading, is a finding. The others go on. */
async function attempt({ findings }: Audit, subject: string, check: () => Promise<void>): Promise<boolean> {
  try {
    await check();
    return true;
  } catch (error) {
    findings.add({ kind: 'unchecked', subject, detail: messageOf(error) });
    return false;
  }
}
