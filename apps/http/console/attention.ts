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

/** Each gives the items from `from` up to `to`, and how many there are in all. */
const LISTS = {
  deadLetters: async (deployment: Deployment, from: number, limit: number) => {
    const { db } = deployment;
    const [count, letters] = await Promise.all([countDeadLetters(db), listDeadLetters(db, { limit })]);
    return { count, items: await Promise.all(letters.slice(from).map((letter) => withSubject(deployment, letter))) };
  },
  quarantine: oldestFirst(({ db }, limit) => findQuarantined(db, limit)),
  flags: async ({ db }: Deployment, from: number, limit: number) => {
    const [count, flags] = await Promise.all([countFlags(db), listFlags(db, { limit })]);
    return { count, items: flags.slice(from).map(({ callback, ...flag }) => flag) };
  },
  obstructed: oldestFirst(findObstructed),
  stuck: oldestFirst(findStuck),
  longPauses: oldestFirst(findLongPauses),
  waitingCancels: oldestFirst(findWaitingCancels),
};

type ListName = keyof typeof LISTS;
export type Lists = { [Name in ListName]: Awaited<ReturnType<(typeof LISTS)[Name]>> };
export type Attention = Lists & { audit: ReturnType<typeof summaryOf> };
export type Worklist = (Lists[ListName] | ReturnType<typeof findingsOf>) & { page: number; hasMore: boolean };

function oldestFirst<Item>(
  find: (deployment: Deployment, limit: number) => Promise<{ count: number; oldest: Item[] }>,
) {
  return async (deployment: Deployment, from: number, to: number) => {
    const { count, oldest } = await find(deployment, to);
    return { count, items: oldest.slice(from) };
  };
}

function findingsOf(report: AuditReport | null, kind: string, from: number, to: number) {
  const kept = report?.findings.filter((finding) => finding.kind === kind) ?? [];
  return { count: report?.byKind[kind as FindingKind] ?? 0, kept: kept.length, items: kept.slice(from, to) };
}

function summaryOf(report: AuditReport | null) {
  const { startedAt: at = null, mismatches = 0, stuck = 0, notes = [], byKind = {} } = report ?? {};
  const kinds = Object.keys(byKind).map((kind) => [kind, findingsOf(report, kind, 0, FIRST_FINDINGS_SHOWN)] as const);
  return { at, count: mismatches + stuck, notes, kinds: Object.fromEntries(kinds) };
}

const PAGE = record({ list: z.enum([...Object.keys(LISTS), ...Object.keys(ACTIONS)]), page: pageSize(1) });

export function addAttention(app: FastifyInstance): void {
  app.get('/console-api/attention', async ({ site: deployment }) => {
    const starts = Object.entries(LISTS).map(
      async ([name, list]) => [name, await list(deployment, 0, FIRST_SHOWN)] as const,
    );
    const [report, ...lists] = await Promise.all([lastReport(deployment.db), ...starts]);
    return { ...Object.fromEntries(lists), audit: summaryOf(report) };
  });

  app.get('/console-api/worklist', async ({ query, site }): Promise<Worklist> => {
    const { list, page } = read(PAGE, query, 'the query');
    const [from, to] = [(page - 1) * PER_PAGE, page * PER_PAGE];
    const found = Object.hasOwn(LISTS, list)
      ? await LISTS[list as ListName](site, from, to)
      : findingsOf(await lastReport(site.db), list, from, to);
    return { ...found, page, hasMore: to < ('kept' in found ? Number(found.kept) : found.count) };
  });
}
