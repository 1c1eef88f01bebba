// Varied requests for the console to show.
import { randomInt } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { range, required } from '../../src/collections.js';
import type { StockOperation } from '../../src/contract/types.js';
import { BOOKS, SCARCE_BOOK, SUPPLIER, type Book } from './catalogue.js';
import type { Sandbox } from './sandbox.js';
import { DEFECTIVE_RETURN, purchase } from './story.js';

const MEAN_GAP_MS = 200;
/** What Tryton's staff keep up with. */
const REAL_MEAN_GAP_MS = 5_000;
const WAVE_MS = 40_000;
const TROUBLE_EVERY = 1_000;
const SHORT_SHIPPED = 'Example Museum';
const MISREPORTED = 'Example Archive';

type Errand = (number: number) => Promise<void>;

const oneOf = <Item>(items: Item[]) => required(items[randomInt(items.length)], 'item to pick');

function errandsOf(sandbox: Sandbox, signal: AbortSignal): { usual: Errand[]; troubles: Errand[] } {
  const { gateway } = sandbox.deployment;
  const pause = (least: number, most: number) => delay(randomInt(least, most), undefined, { signal });
  const deliver = (copies: StockOperation[]) => sandbox.warehouse.takeIn(copies, signal);
  const command = (name: string, number: number) =>
    sandbox.send({ command: name, requestId: `order-${number}`, attempt: 1 });
  const order = (number: number, wanted: [Book, number][], terms = {}, recipient = `Example Shop ${randomInt(40)}`) =>
    sandbox.send({ ...purchase(`order-${number}`, recipient, ...wanted), ...terms });

  /** As many copies come in as are ordered, so the stock never runs out. */
  async function buy(number: number, terms = {}, recipient?: string): Promise<void> {
    const wanted = range(randomInt(2, 4)).map((): [Book, number] => [oneOf(Object.values(BOOKS)), randomInt(1, 3)]);
    await deliver(wanted.flatMap(([book, quantity]) => sandbox.newCopies(book, quantity)));
    await order(number, wanted, terms, recipient);
  }
  async function confirmLater(number: number): Promise<void> {
    await buy(number, { autoConfirm: false });
    await pause(2_000, 15_000);
    await command('confirm', number);
  }
  async function cancel(number: number): Promise<void> {
    await buy(number);
    await pause(200, 5_000);
    await command('cancel', number);
  }
  async function cancelAndResend(number: number): Promise<void> {
    await cancel(number);
    await pause(1_000, 4_000);
    await command('reoutbound', number);
  }
  async function backorder(number: number): Promise<void> {
    await order(number, [[SCARCE_BOOK, 1]], { fill: 'backorder' });
    await pause(10_000, 30_000);
    await deliver(sandbox.newCopies(SCARCE_BOOK, 1));
  }
  async function giveBack(number: number): Promise<void> {
    const book = oneOf(Object.values(BOOKS));
    await deliver(sandbox.newCopies(book, 1, 'defective'));
    await sandbox.send({ ...purchase(`return-${number}`, SUPPLIER, [book, 1]), ...DEFECTIVE_RETURN });
  }
  const askTooMuch: Errand = (number) => order(number, [[SCARCE_BOOK, 50]]);
  async function sendHalfARecord(number: number): Promise<void> {
    await gateway.sendBytes('commands', [{ key: null, value: Buffer.from(`{"requestId":"order-${number}","li`) }]);
  }

  const times = (count: number, errand: Errand) => range(count).map(() => errand);
  return {
    usual: [
      ...times(18, buy),
      ...times(5, confirmLater),
      ...times(2, cancel),
      cancelAndResend,
      backorder,
      giveBack,
      askTooMuch,
    ],
    troubles: [(number) => buy(number, {}, SHORT_SHIPPED), (number) => buy(number, {}, MISREPORTED), sendHalfARecord],
  };
}

/** Sends so many requests, in waves. Rejects when one cannot be sent, or when the signal is aborted. */
export async function sendTraffic(sandbox: Sandbox, requests: number, interrupted: AbortSignal): Promise<void> {
  sandbox.simulator?.setBehaviour({
    shipAfterMs: 3_000,
    answerAfterMs: 150,
    cancelRefused: 0.15,
    byRecipient: { [SHORT_SHIPPED]: { shipShort: 1 }, [MISREPORTED]: { callbackUnknownOrder: 1 } },
  });
  const ended = new AbortController();
  const signal = AbortSignal.any([interrupted, ended.signal]);
  setMaxListeners(0, signal);
  const { usual, troubles } = errandsOf(sandbox, signal);
  const running = new Set<Promise<void>>();
  try {
    for (let count = 0; count < requests; count++) {
      const errand: Promise<void> = (troubles[count % TROUBLE_EVERY] ?? oneOf(usual))(10_001 + count)
        .catch((error: unknown) => ended.abort(error))
        .finally(() => running.delete(errand));
      running.add(errand);
      const pace = 1 + 0.6 * Math.sin((2 * Math.PI * Date.now()) / WAVE_MS);
      await delay((sandbox.simulator ? MEAN_GAP_MS : REAL_MEAN_GAP_MS) / pace, undefined, { signal });
    }
  } catch (error) {
    throw ended.signal.aborted ? ended.signal.reason : error;
  } finally {
    ended.abort();
    await Promise.all(running);
  }
}
