import type { Db } from 'mongodb';
import type { Counted } from './context.js';
import type { Finding, FindingKind } from './findings.js';

export interface AuditReport {
  /** Nothing mismatches and nothing is stuck. */
  clean: boolean;
  startedAt: string;
  durationMs: number;
  /** How much was checked. */
  counts: Record<Counted, number>;
  mismatches: number;
  stuck: number;
  byKind: Partial<Record<FindingKind, number>>;
  /** The first hundred of each kind. */
  findings: Finding[];
  /** What was not checked, and why. */
  notes: string[];
}

const audits = (db: Db) => db.collection<AuditReport & { _id: string }>('audits');

export async function storeReport(db: Db, report: AuditReport): Promise<void> {
  await audits(db).replaceOne({ _id: 'last' }, report, { upsert: true });
}

export function lastReport(db: Db): Promise<AuditReport | null> {
  return audits(db).findOne({ _id: 'last' }, { projection: { _id: 0 } });
}
