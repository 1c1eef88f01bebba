import type { FastifyInstance } from 'fastify';
import { latestRequests, REQUEST_STATES } from '../../../processors/requests/index.js';
import { read, record, requiredText } from '../../../src/input/fields.js';
import { shared } from '../../operations/queries/freshness.js';
import { search } from '../../operations/queries/search.js';
import { statusReader } from '../../operations/queries/status.js';
import { requestSeenBy } from '../api/callers.js';
import type { Watched } from '../monitoring.js';
import { addConsoleActions } from './actions.js';
import { addAttention } from './attention.js';
import { addConsoleFiles } from './files.js';

const LATEST_SHOWN = 12;
const SEARCH = record({ q: requiredText });

/** The page at / and /console/*, and what it calls under /console-api/*. It lists and changes requests through /v1. */
export function addConsole(app: FastifyInstance, { deployment, health }: Watched, unbounded = deployment): void {
  const { db, config } = deployment;
  const readStatus = statusReader(unbounded);
  const readLatest = shared(() => latestRequests(db, LATEST_SHOWN));
  addConsoleFiles(app);
  addConsoleActions(app, unbounded);
  addAttention(app, deployment);

  app.get('/console-api/session', ({ caller }) => ({
    ...caller,
    states: REQUEST_STATES,
    businessTypes: [...config.businessTypes.keys()],
    searchKey: config.searchKey,
  }));
  app.get('/console-api/overview', { config: { isShared: true } }, async () => {
    const [status, latest] = await Promise.all([readStatus(), readLatest()]);
    return { ...status, latest, health: health() };
  });
  app.get('/console-api/search', async ({ query, caller }) => {
    const found = await search(deployment, read(SEARCH, query, 'the query').q, caller);
    return { ...found, request: found.request && { ...found.request, ...requestSeenBy(caller, found.request) } };
  });
}
