import type { FastifyInstance } from 'fastify';
import { answersTo, readOperations } from '../../../src/client/stock.js';
import type { Deployment } from '../../../src/deployment.js';
import { toStockOperationRecord } from '../../../src/input/stock-operation.js';
import { readWait, sendOr503, type Waiter } from './waiting.js';

export function addStockRoutes(app: FastifyInstance, { gateway }: Deployment, waitFor: Waiter): void {
  app.post('/v1/stock-operations', async (call, reply) => {
    const operations = readOperations(call.body);
    const wait = readWait(call);
    const accepted = () =>
      reply.code(202).send({ operations: operations.map(({ sn, operationId }) => ({ sn, operationId })) });
    if (wait === 0) {
      await sendOr503(call, gateway.send('stock', operations.map(toStockOperationRecord)));
      return accepted();
    }

    const ended = new AbortController();
    try {
      let answers: Promise<unknown>;
      const sent = new Promise<void>((resolve, reject) => {
        answers = answersTo(gateway, operations, ended.signal, resolve);
        answers.catch(reject);
      });
      await sendOr503(call, sent);
      const events = await waitFor(reply, wait, () => answers);
      return events ? { events } : await accepted();
    } finally {
      ended.abort();
    }
  });
}
