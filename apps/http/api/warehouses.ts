import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import type { Deployment } from '../../../src/deployment.js';
import { ActionNeeded } from '../../../src/errors.js';
import { name, optional, read, record } from '../../../src/input/fields.js';
import {
  addWarehouse,
  closeWarehouse,
  openWarehouse,
  UnknownWarehouse,
  viewWarehouses,
} from '../../operations/warehouses.js';
import { Problem } from '../problem.js';
import { sendOr503 } from './waiting.js';

const [NEW, CLOSING, EMPTY] = [record({ name }), record({ move: optional(z.boolean(), false) }), record({})];

export function addWarehouseRoutes(app: FastifyInstance, deployment: Deployment): void {
  function addChange<Body>(path: string, shape: z.ZodType<Body>, act: (body: Body, name: string) => Promise<object>) {
    app.post<{ Params: { name?: string } }>(`/v1/warehouses${path}`, async (call) => {
      const change = act(read(shape, call.body, 'the body'), call.params.name ?? '');
      // A refusal is no failure to send.
      await sendOr503(
        call,
        change.catch((error: unknown) => (error instanceof ActionNeeded ? null : Promise.reject(error as Error))),
      );
      return change.catch((error: ActionNeeded) => {
        if (error instanceof UnknownWarehouse) throw new Problem(404, 'unknown-warehouse', error.message);
        throw new Problem(409, 'refused', error.message);
      });
    });
  }

  app.get('/v1/warehouses', async ({ site }) => ({ warehouses: await viewWarehouses(site) }));
  addChange('', NEW, (body) => addWarehouse(deployment, body.name));
  addChange('/:name/close', CLOSING, ({ move }, name) => closeWarehouse(deployment, name, move));
  addChange('/:name/open', EMPTY, (_, name) => openWarehouse(deployment, name));
}
