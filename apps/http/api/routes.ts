import type { FastifyInstance } from 'fastify';
import { parse } from 'yaml';
import { Watcher } from '../../../src/client/watcher.js';
import type { Deployment } from '../../../src/deployment.js';
import { readPackageFile } from '../../../src/package-files.js';
import { listRequests } from '../../operations/queries/list.js';
import { withSource } from './callers.js';
import { addCommandRoutes } from './commands.js';
import { addEventsRoute } from './events.js';
import { addLookUpRoutes } from './look-ups.js';
import { addStockRoutes } from './stock.js';
import { createWaiter } from './waiting.js';
import { addWarehouseRoutes } from './warehouses.js';

/** The API that docs/openapi.yaml describes. */
export function addApi(app: FastifyInstance, deployment: Deployment): void {
  const waitFor = createWaiter(app);
  const watcher = new Watcher(deployment.gateway);
  // It does not wait for a reader that is still opening, which takes long while Kafka is away.
  app.addHook('onClose', () => void watcher.close());
  addCommandRoutes(app, deployment, waitFor, watcher);
  addEventsRoute(app, deployment, waitFor, watcher);
  addStockRoutes(app, deployment, waitFor);
  addWarehouseRoutes(app, deployment);
  addLookUpRoutes(app, deployment.db);
  app.get<{ Querystring: Record<string, unknown> }>('/v1/requests', ({ caller, query }) =>
    listRequests(deployment, withSource(caller, query)),
  );
  let document: unknown;
  app.get('/v1/openapi.json', () => (document ??= parse(readPackageFile('docs/openapi.yaml'), { merge: true })));
}
