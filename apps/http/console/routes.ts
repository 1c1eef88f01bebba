import type { FastifyInstance } from 'fastify';
import type { Db } from 'mongodb';
import { countFlags, listFlags } from '../../../processors/dispatch/index.js';
import { findQuarantined } from '../../../processors/matching/index.js';
import { latestRequests } from '../../../processors/requests/index.js';
import type { Deployment } from '../../../src/deployment.js';
import { invalid } from '../../../src/input/bad-input.js';
import { lastReport } from '../../operations/audit/report.js';
import { countDeadLetters, listDeadLetters } from '../../operations/queries/dead-letters.js';
import { shared } from '../../operations/queries/freshness.js';
import { search } from '../../operations/queries/search.js';
import { statusReader } from '../../operations/queries/status.js';
import { findStuck } from '../../operations/queries/stuck.js';
import type { Watched } from '../monitoring.js';
import { addConsoleActions } from './actions.js';
import { addConsoleFiles } from './files.js';

const LATEST_SHOWN = 12;
const ITEMS_SHOWN = 20;

/** The page at / and /console/*, and what it calls under /console-api/*. No answer holds a street address. */
export function addConsole(app: FastifyInstance, { deployment, health }: Watched): void {
  const { db } = deployment;
  const readStatus = statusReader(deployment);
  const readLatest = shared(() => latestRequests(db, LATEST_SHOWN));
  addConsoleFiles(app);
  addConsoleActions(app, deployment);

  app.get('/console-api/overview', async () => {
    const [status, latest] = await Promise.all([readStatus(), readLatest()]);
    return { ...status, latest, health: health() };
  });
  app.get(
    '/console-api/attention',
    shared(() => readAttention(deployment)),
  );
  app.get<{ Querystring: { q?: unknown } }>('/console-api/search', ({ query: { q } }) => {
    if (typeof q !== 'string') throw invalid('q', 'must be given once');
    return search(db, q);
  });
}

async function readAttention(deployment: Deployment) {
  const { db } = deployment;
  const [deadLetters, flags, quarantine, stuck, audit] = await Promise.all([
    listed(countDeadLetters(db), listDeadLetters(db, { limit: ITEMS_SHOWN })),
    listed(countFlags(db), listFlags(db, { limit: ITEMS_SHOWN })),
    findQuarantined(db, ITEMS_SHOWN),
    findStuck(deployment, ITEMS_SHOWN),
    readAudit(db),
  ]);
  return {
    deadLetters,
    flags: {
      ...flags,
      items: flags.items.map(({ callback, sns, ...flag }) => ({ ...flag, sns: sns.slice(0, ITEMS_SHOWN) })),
    },
    quarantine: { count: quarantine.count, items: quarantine.oldest },
    stuck: { count: stuck.count, items: stuck.oldest },
    audit,
  };
}

async function listed<Item>(counting: Promise<number>, listing: Promise<Item[]>) {
  const [count, items] = await Promise.all([counting, listing]);
  return { count, items };
}

async function readAudit(db: Db) {
  const report = await lastReport(db);
  if (!report) return { at: null, count: 0, items: [] };
  return {
    at: report.startedAt,
    count: report.mismatches + report.stuck,
    items: report.findings.slice(0, ITEMS_SHOWN),
  };
}
