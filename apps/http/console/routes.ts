import type { FastifyInstance } from 'fastify';
import { latestRequests, REQUEST_STATES } from '../../../processors/requests/index.js';
import type { Config } from '../../../src/config/config.js';
import { read, record, requiredText } from '../../../src/input/fields.js';
import { withDeadline } from '../../../src/mongo/deadline.js';
import { shared } from '../../operations/queries/freshness.js';
import { search, type Found } from '../../operations/queries/search.js';
import { statusReader, type Status } from '../../operations/queries/status.js';
import { requestSeenBy } from '../api/callers.js';
import type { Caller } from '../guard.js';
import type { Watched } from '../monitoring.js';
import { addConsoleActions } from './actions.js';
import { addAttention } from './attention.js';
import { addConsoleFiles } from './files.js';

const LATEST_SHOWN = 12;
const SEARCH = record({ q: requiredText });

const sessionOf = (caller: Caller, { businessTypes, searchKey }: Config) => ({
  ...caller,
  states: REQUEST_STATES,
  businessTypes: [...businessTypes.keys()],
  searchKey,
});

export type Session = ReturnType<typeof sessionOf>;
export type Overview = Status & {
  latest: Awaited<ReturnType<typeof latestRequests>>;
  health: ReturnType<Watched['health']>;
};

/** The page at / and /console/*, and what it calls under /console-api/*. It lists and changes requests through /v1. */
export function addConsole(app: FastifyInstance, { deployment, health }: Watched): void {
  const readStatus = statusReader(deployment);
  const readLatest = shared(() => latestRequests(withDeadline(deployment.db), LATEST_SHOWN));
  addConsoleFiles(app);
  addConsoleActions(app, deployment);
  addAttention(app);

  app.get('/console-api/session', ({ caller }) => sessionOf(caller, deployment.config));
  app.get('/console-api/overview', { config: { isShared: true } }, async (): Promise<Overview> => {
    const [status, latest] = await Promise.all([readStatus(), readLatest()]);
    return { ...status, latest, health: health() };
  });
  app.get('/console-api/search', async ({ query, caller, site }): Promise<Found> => {
    const found = await search(site, read(SEARCH, query, 'the query').q, caller);
    return { ...found, request: found.request && { ...found.request, ...requestSeenBy(caller, found.request) } };
  });
}
