// The rules that can be tried from outside, in the order in which they build on each other.
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../../src/errors.js';
import type { PlatformOrder } from '../../../src/platform/platform.js';
import { Broken, NotTried, statusOf, type Answer, type Trial } from './trial.js';

/** As in a recovery, the platform's clock may be this far off. */
const CLOCK_SLACK_MS = 10 * 60_000;

interface Rule {
  demand: string;
  test(trial: Trial): Promise<void>;
}

export const ORDER_RULES = {
  'unknown-order': {
    demand: 'A query or a cancel of an order that was never created finds none.',
    async test(trial) {
      for (const operation of ['query', 'cancel'] as const) {
        const answer = await trial.ask(operation, trial.packageId(0));
        if (answer.outcome === 'not-found') continue;
        throw new Broken(`A ${operation} of an order that was never created gave ${words(answer)}.`);
      }
    },
  },

  create: {
    demand: 'A create gives an order with its items, and a query finds it.',
    async test(trial) {
      const order = await place(trial, 1);
      expectSame(order, await trial.ask('query', order.packageId), 'A query after the create');
    },
  },

  'repeated-create': {
    demand: 'A create that is sent again gives the same order.',
    async test(trial) {
      const order = firstOrder(trial);
      expectSame(order, await trial.ask('create', order.packageId), 'The repeated create');
    },
  },

  cancel: {
    demand: 'An order that is cancelled before it ships stays cancelled, even if it is created again.',
    async test(trial) {
      const order = firstOrder(trial);
      const { packageId } = order;
      const answer = await trial.askWhileOpen('cancel', packageId, trial.options.patienceMs);
      if (answer.outcome === 'not-found') throw new Broken('A cancel did not find an order that exists.');
      if (statusOf(answer) !== 'cancelled') {
        if (answer.outcome === 'refused' && statusOf(await trial.ask('query', packageId)) === 'cancelled') {
          throw new Broken('The cancel was refused, yet the order is cancelled.');
        }
        throw new NotTried(`The platform did not cancel the order. It gave ${words(answer)}.`);
      }
      for (const operation of ['query', 'cancel', 'create', 'query'] as const) {
        expectSame(order, await trial.ask(operation, packageId), `A ${operation} after the cancel`, 'cancelled');
      }
    },
  },

  'simultaneous-create': {
    demand: 'Two creates at the same time give one order.',
    async test(trial) {
      // The second order names the same copy.
      if (statusOf(await trial.ask('query', firstOrder(trial).packageId)) !== 'cancelled') {
        throw new NotTried('The first order still has the copy.');
      }
      const [placed, twin] = await Promise.allSettled([place(trial, 2), trial.ask('create', trial.packageId(2))]);
      if (placed.status === 'rejected') throw placed.reason;
      if (twin.status === 'rejected') throw twin.reason;
      expectSame(placed.value, twin.value, 'One of two creates at the same time');
    },
  },

  listing: {
    demand: 'The list has each order since a time once, oldest first, as it stands.',
    async test(trial) {
      firstOrder(trial);
      const ids = trial.accepted.map(({ packageId }) => packageId);
      const before = await Promise.all(ids.map((packageId) => trial.ask('query', packageId)));
      const listed = await list(trial, trial.beganAt - CLOCK_SLACK_MS, ids);
      for (const [index, order] of trial.accepted.entries()) {
        const entries = listed.filter(({ packageId }) => packageId === order.packageId);
        if (entries.length !== 1) throw new Broken(`The list has an order ${entries.length} times.`);
        const status = statusOf(before[index]!);
        expectSame(order, { outcome: 'order', order: entries[0]! }, 'The list', status === 'open' ? null : status);
      }
      if (listed[0]?.packageId !== ids[0]) throw new Broken('The list has a newer order before an older one.');
      if ((await list(trial, Date.now() + CLOCK_SLACK_MS, ids)).length > 0) {
        throw new Broken('The list has orders from before the time that was asked for.');
      }
    },
  },

  'cancel-after-shipping': {
    demand: 'A shipped order lists what left, and is not cancelled.',
    async test(trial) {
      const order = trial.accepted.at(-1) ?? firstOrder(trial);
      const { packageId } = order;
      const { shipWithinMs, tell } = trial.options;
      if (shipWithinMs !== null) tell(`Waiting for the warehouse to ship ${packageId}.`);
      const shipped = await trial.askWhileOpen('query', packageId, shipWithinMs ?? 0);
      if (shipped.outcome !== 'order' || shipped.order.status !== 'shipped') {
        throw new NotTried(
          shipWithinMs === null ? 'No order has shipped. --ship waits for one.' : 'No order shipped in time.',
        );
      }
      if (shipped.order.shipments.every(({ sns }) => sns.length === 0))
        throw new Broken('The shipped order lists no SN.');
      const answer = await trial.ask('cancel', packageId);
      if (answer.outcome !== 'refused' && statusOf(answer) !== 'shipped') {
        throw new Broken(`A cancel after shipping gave ${words(answer)}.`);
      }
      for (const operation of ['query', 'create'] as const) {
        expectSame(
          order,
          await trial.ask(operation, packageId),
          `A ${operation} after shipping and a cancel`,
          'shipped',
        );
      }
    },
  },
} satisfies Record<string, Rule>;

async function place(trial: Trial, number: number): Promise<PlatformOrder> {
  const answer = await trial.ask('create', trial.packageId(number));
  if (answer.outcome !== 'order' || answer.order.status === 'cancelled') {
    const hint = number === 1 ? ' Name a copy that the platform knows with --isbn, --sn and --warehouse.' : '';
    throw new Broken(`The create gave ${words(answer)}.${hint}`);
  }
  trial.accepted.push(answer.order);
  if (!isDeepStrictEqual(answer.order.items, trial.orderFor(answer.order.packageId).items)) {
    throw new Broken('The order does not have the items that were sent, each with sn, isbn, requestId and attempt.');
  }
  return answer.order;
}

function firstOrder({ accepted: [order] }: Trial): PlatformOrder {
  if (!order) throw new NotTried('No order was created.');
  return order;
}

function expectSame(order: PlatformOrder, answer: Answer, what: string, status: string | null = null): void {
  if (answer.outcome !== 'order') throw new Broken(`${what} gave ${words(answer)}.`);
  const { orderId, items } = answer.order;
  if (orderId !== order.orderId) throw new Broken(`${what} gave another order: ${orderId}, not ${order.orderId}.`);
  if (!isDeepStrictEqual(items, order.items)) throw new Broken(`${what} gave the order with other items.`);
  if (status && answer.order.status !== status) throw new Broken(`${what} gave ${words(answer)}, not ${status}.`);
}

async function list({ platform }: Trial, since: number, packageIds: string[]): Promise<PlatformOrder[]> {
  const own: PlatformOrder[] = [];
  try {
    for await (const order of platform.ordersSince(since)) {
      // A list that goes round in circles would never end.
      if (packageIds.includes(order.packageId) && own.push(order) > 2 * packageIds.length) break;
    }
  } catch (error) {
    throw new Broken(messageOf(error));
  }
  return own;
}

function words(answer: Answer): string {
  if (answer.outcome === 'order') return `an order that is ${answer.order.status}`;
  return answer.outcome === 'refused' ? `a refusal (${answer.reason})` : 'not-found';
}
