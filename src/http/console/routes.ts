import type { FastifyInstance } from 'fastify';
import { cached } from '../../queries/freshness.js';
import { latestRequests, search } from '../../queries/search.js';
import { statusReader } from '../../queries/status.js';
import type { Watched } from '../monitoring.js';
import { addConsoleFiles } from './files.js';

const LATEST_SHOWN = 12;
/** However many pages are open, the servers are asked at most this often. */
const REUSE_MS = 400;

/** The page at / and /console/*, and what it calls under /console-api/*. */
export function addConsole(app: FastifyInstance, { deployment, health }: Watched): void {
  const { db } = deployment;
  const readStatus = statusReader(deployment);
  const readLatest = cached(REUSE_MS, () => latestRequests(db, LATEST_SHOWN));
  addConsoleFiles(app);

  app.get('/console-api/overview', async () => {
    const [status, latest] = await Promise.all([readStatus(), readLatest()]);
    return { ...status, latest, health: health() };
  });
  app.get<{ Querystring: { q?: unknown } }>('/console-api/search', ({ query }) => search(db, String(query.q)));
}
