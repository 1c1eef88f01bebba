// The lists of what waits for a person: the start of each, or any page of one.
import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { countFlags, listFlags } from '../../../processors/dispatch/index.js';
import { findQuarantined } from '../../../processors/matching/index.js';
import { findLongPauses, findObstructed, findWaitingCancels } from '../../../processors/requests/index.js';
import type { Deployment } from '../../../src/deployment.js';
import { read, record } from '../../../src/input/fields.js';
import { pageSize } from '../../../src/input/parameters.js';
import { ACTIONS, type FindingKind } from '../../operations/audit/findings.js';
import { lastReport, type AuditReport } from '../../operations/audit/report.js';
import { countDeadLetters, listDeadLetters, withSubject } from '../../operations/queries/dead-letters.js';
import { findStuck } from '../../operations/queries/stuck.js';

const FIRST_SHOWN = 8;
const FIRST_FINDINGS_SHOWN = 3;
const PER_PAGE = 50;

/** Gives the items from `from` up to `to`, and how many there are in all. */
type List = (deployment: Deployment, from: number, to: number) => Promise<{ count: number; items: object[] }>;

const oldestFirst =
  (find: (deployment: Deployment, limit: number) => Promise<{ count: number; oldest: object[] }>): List =>
  async (deployment, from, to) => {
    const { count, oldest } = await find(deployment, to);
    return { count, items: oldest.slice(from) };
  };

const LISTS: Record<string, List> = {
  async deadLetters(deployment, from, limit) {
    const { db } = deployment;
    const [count, letters] = await Promise.all([countDeadLetters(db), listDeadLetters(db, { limit })]);
    return { count, items: await Promise.all(letters.slice(from).map((letter) => withSubject(deployment, letter))) };
  },
  quarantine: oldestFirst(({ db }, limit) => findQuarantined(db, limit)),
  async flags({ db }, from, limit) {
    const [count, flags] = await Promise.all([countFlags(db), listFlags(db, { limit })]);
    return { count, items: flags.slice(from).map(({ callback, ...flag }) => flag) };
  },
  obstructed: oldestFirst(findObstructed),
  stuck: oldestFirst(findStuck),
  longPauses: oldestFirst(findLongPauses),
  waitingCancels: oldestFirst(findWaitingCancels),
};

function findingsOf(report: AuditReport | null, kind: string, from: number, to: number) {
  const kept = report?.findings.filter((finding) => finding.kind === kind) ?? [];
  return { count: report?.byKind[kind as FindingKind] ?? 0, kept: kept.length, items: kept.slice(from, to) };
}

function summaryOf(report: AuditReport | null) {
  if (!report) return { at: null, count: 0, notes: [], kinds: {} };
  const kinds = Object.keys(report.byKind).map(
    (kind) => [kind, findingsOf(report, kind, 0, FIRST_FINDINGS_SHOWN)] as const,
  );
  const { startedAt: at, mismatches, stuck, notes } = report;
  return { at, count: mismatches + stuck, notes, kinds: Object.fromEntries(kinds) };
}

const PAGE = record({ list: z.enum([...Object.keys(LISTS), ...Object.keys(ACTIONS)]), page: pageSize(1) });

export function addAttention(app: FastifyInstance, deployment: Deployment): void {
  app.get('/console-api/attention', async () => {
    const starts = Object.entries(LISTS).map(
      async ([name, list]) => [name, await list(deployment, 0, FIRST_SHOWN)] as const,
    );
    const [report, ...lists] = await Promise.all([lastReport(deployment.db), ...starts]);
    return { ...Object.fromEntries(lists), audit: summaryOf(report) };
  });

  app.get('/console-api/worklist', async ({ query }) => {
    const { list, page } = read(PAGE, query, 'the query');
    const [from, to] = [(page - 1) * PER_PAGE, page * PER_PAGE];
    const found =
      (await LISTS[list]?.(deployment, from, to)) ?? findingsOf(await lastReport(deployment.db), list, from, to);
    return { ...found, page, hasMore: to < ('kept' in found ? Number(found.kept) : found.count) };
  });
}
