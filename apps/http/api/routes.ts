import type { FastifyInstance } from 'fastify';
import { parse } from 'yaml';
import type { Deployment } from '../../../src/deployment.js';
import { readPackageFile } from '../../../src/package-files.js';
import { listRequests } from '../../operations/queries/list.js';
import { withSource } from './callers.js';
import { addCommandRoutes } from './commands.js';
import { addLookUpRoutes } from './look-ups.js';
import { addStockRoutes } from './stock.js';
import { createWaiter } from './waiting.js';

/** The API that docs/openapi.yaml describes. It writes to Kafka only, and reads MongoDB. */
export function addApi(app: FastifyInstance, deployment: Deployment): void {
  const waitFor = createWaiter(app);
  addCommandRoutes(app, deployment, waitFor);
  addStockRoutes(app, deployment, waitFor);
  addLookUpRoutes(app, deployment.db);
  app.get<{ Querystring: Record<string, unknown> }>('/v1/requests', ({ caller, query }) =>
    listRequests(deployment, withSource(caller, query)),
  );
  let document: unknown;
  app.get('/v1/openapi.json', () => (document ??= parse(readPackageFile('docs/openapi.yaml'), { merge: true })));
}
