import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { sendProblem } from '../../apps/http/problem.js';
import { BadInput } from '../../src/input/bad-input.js';
import { parseMovement } from '../../src/input/platform-stock.js';
import type { PlatformOrder } from '../../src/platform/platform.js';
import { fail, type Desk } from './routes.js';
import { copiesOnHand, type Entry, type Journal } from './stock.js';

const ROWS_PER_PAGE = 2_000;

export interface StockDesk extends Pick<Desk, 'listingFailure'> {
  journal: Journal;
  orders(): Promise<PlatformOrder[]>;
  enter(entries: Entry[]): Promise<void>;
}

interface Paging {
  Querystring: { cursor?: string };
}

/** The optional part of the HTTP contract, and the route by which staff enter movements. */
export function addStockRoutes(app: FastifyInstance, desk: StockDesk): void {
  const { journal } = desk;
  app.get<Paging>('/stock/movements', async ({ query: { cursor } }, http) => {
    const failure = desk.listingFailure();
    if (failure) return fail(failure, http);
    const after = cursor === undefined ? await journal.count() : Number(cursor);
    const movements = cursor === undefined ? [] : await journal.after(after, ROWS_PER_PAGE);
    return { movements, cursor: String(after + movements.length), hasMore: movements.length === ROWS_PER_PAGE };
  });

  app.get<Paging>('/stock', async ({ query: { cursor = '>' } }, http) => {
    const movements = await journal.after(0);
    if (movements.length === 0) return sendProblem(http, 404, 'no-stock', 'Its staff have entered no stock.');
    const failure = desk.listingFailure();
    if (failure) return fail(failure, http);
    const later = [...copiesOnHand(movements, await desk.orders()).values()].filter(({ sn }) => sn > cursor.slice(1));
    const copies = later.sort((one, other) => (one.sn < other.sn ? -1 : 1)).slice(0, ROWS_PER_PAGE);
    return { copies, cursor: `>${copies.at(-1)?.sn ?? ''}`, hasMore: later.length > copies.length };
  });

  app.post('/warehouse/movements', async ({ body }, http) => {
    const rows = z.array(z.looseObject({})).safeParse(body).data;
    if (!rows) return sendProblem(http, 400, 'bad-request', 'The body must be a list of movements.');
    try {
      await desk.enter(rows.map((row) => parseMovement({ ...row, sequence: 0 }, { shopEans: true })));
    } catch (error) {
      if (error instanceof BadInput) return sendProblem(http, 400, error.reason, error.message);
      throw error;
    }
    return http.code(204).send();
  });
}
