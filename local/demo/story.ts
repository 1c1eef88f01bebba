// What the demo does. Each scene resolves with its requests once they have shipped.
import { setTimeout as delay } from 'node:timers/promises';
import { findRequest, isRestingState, type RequestState, type RequestView } from '../../processors/requests/index.js';
import { addressOf, BOOKS, SUPPLIER, type Book } from './catalogue.js';
import type { Sandbox } from './sandbox.js';

const GOOD_PER_TITLE = 40;
const DEFECTIVE_PER_TITLE = 4;
const POLL_MS = 50;

export interface Scene {
  title: string;
  play(sandbox: Sandbox, signal: AbortSignal): Promise<RequestView[]>;
}

/** Resolves with how many copies the service took in. */
export async function receiveStock({ warehouse, newCopies }: Sandbox, signal: AbortSignal): Promise<number> {
  const copies = Object.values(BOOKS).flatMap((book) => [
    ...newCopies(book, GOOD_PER_TITLE),
    ...newCopies(book, DEFECTIVE_PER_TITLE, 'defective'),
  ]);
  await warehouse.takeIn(copies, signal);
  return copies.length;
}

export function purchase(requestId: string, recipient: string, ...wanted: [Book, number][]) {
  const lines = wanted.map(([{ isbn }, quantity]) => ({ isbn, quantity }));
  return { requestId, businessType: 'purchase', address: addressOf(recipient), lines, autoConfirm: true };
}

export const DEFECTIVE_RETURN = { businessType: 'defective-return', supplier: SUPPLIER };

async function until(
  { deployment }: Sandbox,
  signal: AbortSignal,
  requestId: string,
  state: RequestState,
  attempt = 1,
): Promise<RequestView> {
  for (;;) {
    const view = await findRequest(deployment.db, requestId);
    if (view?.attempt === attempt && view.state === state) return view;
    if (view?.attempt === attempt && view.state !== 'reserved' && isRestingState(view.state)) {
      throw new Error(`${requestId} should be ${state}, and is ${view.state} (${view.reason}).`);
    }
    await delay(POLL_MS, undefined, { signal });
  }
}

export const SCENES: Scene[] = [
  {
    title: 'A purchase',
    async play(sandbox, signal) {
      await sandbox.send(purchase('order-1001', 'Example Library', [BOOKS.emma, 2], [BOOKS.walden, 1]));
      return [await until(sandbox, signal, 'order-1001', 'shipped')];
    },
  },
  {
    title: 'Two purchases for one address, spelt in two ways, which travel as one package',
    async play(sandbox, signal) {
      const both = [
        purchase('order-1002', 'Example Bookshop', [BOOKS.dracula, 2]),
        purchase('order-1003', 'EXAMPLE  BOOKSHOP', [BOOKS.kokoro, 1]),
      ];
      const untilBoth = (state: RequestState) =>
        Promise.all(both.map(({ requestId }) => until(sandbox, signal, requestId, state)));
      await sandbox.send(...both.map((request) => ({ ...request, autoConfirm: false })));
      await untilBoth('reserved');
      await sandbox.send(...both.map(({ requestId }) => ({ command: 'confirm', requestId, attempt: 1 })));
      return untilBoth('shipped');
    },
  },
  {
    title: 'A return of defective copies to their supplier',
    async play(sandbox, signal) {
      await sandbox.send({ ...purchase('return-2001', SUPPLIER, [BOOKS.candide, 2]), ...DEFECTIVE_RETURN });
      return [await until(sandbox, signal, 'return-2001', 'shipped')];
    },
  },
  {
    title: 'A purchase that is cancelled after the platform has the order, and sent out again to a new address',
    async play(sandbox, signal) {
      const requestId = 'order-1004';
      const recipient = 'Example School, old building';
      // The warehouse does not get round to this order, so that the cancel is in time.
      sandbox.warehouse.overlook(recipient);
      await sandbox.send(purchase(requestId, recipient, [BOOKS.middlemarch, 2]));
      await until(sandbox, signal, requestId, 'ordered');
      await sandbox.send({ command: 'cancel', requestId, attempt: 1, reason: 'wrong address' });
      await until(sandbox, signal, requestId, 'cancelled');
      await sandbox.send({ command: 'reoutbound', requestId, attempt: 1, address: addressOf('Example School') });
      return [await until(sandbox, signal, requestId, 'shipped', 2)];
    },
  },
];
