import type { FastifyInstance } from 'fastify';
import type { Db } from 'mongodb';
import { z } from 'zod';
import { findCopies, findLevels } from '../../../processors/matching/index.js';
import { batched } from '../../../src/batching.js';
import { answersTo, readOperations } from '../../../src/client/stock.js';
import { StockWatcher } from '../../../src/client/watcher.js';
import { groupBy } from '../../../src/collections.js';
import type { Deployment } from '../../../src/deployment.js';
import { excerpt } from '../../../src/input/bad-input.js';
import { read, record } from '../../../src/input/fields.js';
import { toStockOperationRecord } from '../../../src/input/stock-operation.js';
import { parseBooks } from '../../../src/input/stock-query.js';
import { Problem } from '../problem.js';
import { readWait, sendOr503, type Waiter } from './waiting.js';

const LEVELS_GAP_MS = 25;
const BOOKS = record({ isbn: z.unknown().optional() });
const BY_SN_ALONE = z.looseObject({
  operation: z.string().refine((name) => name !== 'receive'),
  sn: z.string().min(1),
  isbn: z.null().optional(),
});

export function addStockRoutes(app: FastifyInstance, { config, db, gateway }: Deployment, waitFor: Waiter): void {
  const stockWatcher = new StockWatcher(gateway);
  app.addHook('onClose', () => void stockWatcher.close());

  const readLevels = batched(async (asked: string[][]) => {
    return groupBy(await findLevels(db, [...new Set(asked.flat())], config.grades), ({ isbn }) => isbn);
  }, LEVELS_GAP_MS);
  app.get('/v1/stock', { config: { isShared: true } }, async ({ query }) => {
    const isbns = parseBooks(read(BOOKS, query, 'the query').isbn, config);
    const levels = await readLevels(isbns);
    return { levels: [...new Set(isbns)].flatMap((isbn) => levels.get(isbn) ?? []) };
  });

  app.post('/v1/stock-operations', async (call, reply) => {
    const operations = readOperations(await withIsbns(db, call.body), config);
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
        answers = answersTo({ gateway, stockWatcher }, operations, ended.signal, resolve);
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

/** Kafka needs the ISBN as the key, but a caller who changes a known copy need only give its SN. */
async function withIsbns(db: Db, body: unknown): Promise<unknown> {
  const given = [body].flat().map((value) => ({ value, bare: BY_SN_ALONE.safeParse(value).data }));
  const copies = await findCopies(
    db,
    given.flatMap(({ bare }) => bare?.sn ?? []),
  );
  const completed = given.map(({ value, bare }) => {
    if (!bare) return value;
    const copy = copies.get(bare.sn);
    if (!copy) throw new Problem(400, 'missing-field', `isbn is required, since no copy has SN ${excerpt(bare.sn)}`);
    return { ...bare, isbn: copy.isbn };
  });
  return Array.isArray(body) ? completed : completed[0];
}
