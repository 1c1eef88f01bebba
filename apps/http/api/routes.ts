import type { FastifyInstance } from 'fastify';
import { parse } from 'yaml';
import { Watcher } from '../../../src/client/watcher.js';
import type { Deployment } from '../../../src/deployment.js';
import { withDeadline } from '../../../src/mongo/deadline.js';
import { readPackageFile } from '../../../src/package-files.js';
import type { Followers } from '../../operations/queries/follower.js';
import { listRequests, PERSONAL } from '../../operations/queries/list.js';
import { Problem } from '../problem.js';
import { withSource } from './callers.js';
import { addCommandRoutes } from './commands.js';
import { addFollowingRoutes } from './following.js';
import { addLookUpRoutes } from './look-ups.js';
import { addStockRoutes } from './stock.js';
import { createWaiter } from './waiting.js';
import { addWarehouseRoutes } from './warehouses.js';

/** The API that docs/openapi.yaml describes. */
export function addApi(app: FastifyInstance, deployment: Deployment, followers: Followers): void {
  const waitFor = createWaiter(app);
  const watcher = new Watcher(deployment.gateway);
  // It does not wait for a reader that is still opening, which takes long while Kafka is away.
  app.addHook('onClose', () => void watcher.close());
  // Callers share these reads, so none ends them.
  const shared = { ...deployment, db: withDeadline(deployment.db) };
  addCommandRoutes(app, shared, waitFor, watcher);
  addFollowingRoutes(app, deployment, followers, waitFor, watcher);
  addStockRoutes(app, shared, waitFor);
  addWarehouseRoutes(app, deployment);
  addLookUpRoutes(app);
  app.get<{ Querystring: Record<string, unknown> }>('/v1/requests', ({ caller, query, site }) => {
    if (!caller.mayWrite && PERSONAL.some((name) => name in query))
      throw new Problem(403, 'read-only-token', 'A search by name or phone needs a read-write token.');
    return listRequests(site, withSource(caller, query));
  });
  let document: unknown;
  app.get('/v1/openapi.json', () => (document ??= parse(readPackageFile('docs/openapi.yaml'), { merge: true })));
}
