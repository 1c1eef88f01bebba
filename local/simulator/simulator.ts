import { fastify, LogController, type FastifyBaseLogger } from 'fastify';
import type { Db } from 'mongodb';
import { pino, type Logger } from 'pino';
import { LIMITS } from '../../src/contract/limits.js';
import { answerErrorsAsProblems, sendProblem } from '../../apps/http/problem.js';
import { webhookFor } from '../../apps/http/webhook-secret.js';
import type { PlatformOrder } from '../../src/platform/platform.js';
import { parseBehaviour, type Behaviour } from './behaviour.js';
import { startCourier } from './courier.js';
import { advance, intervene, listingFailure, receive, type Intervention, type World } from './model.js';
import { openMongoStore } from './mongo-store.js';
import type { OrderState, Random } from './order.js';
import { addRoutes, type Desk } from './routes.js';
import { openPremises, type Shelf } from './shelf.js';
import { addStockRoutes } from './stock-routes.js';
import { memoryJournal, mongoJournal, type Entry } from './stock.js';
import { createMemoryStore, update, type Position, type Stored } from './store.js';

export interface SimulatorOptions {
  /** 0 takes any free port. */
  port: number;
  /** The whole URL of the bridge's `/callbacks`, or those of several bridges. */
  callbackUrl: string | string[];
  secret: string;
  /** Where the orders are kept. Without it they live in memory. */
  db?: Db | null;
  behaviour?: Behaviour;
  /** With it no copy leaves twice, and the behaviour may `substitute`. */
  shelf?: Shelf;
  token?: string | null;
  random?: Random;
  logger?: Logger;
}

export interface Simulator {
  url: string;
  /** Replaces the behaviour of this process. `{}` is well-behaved. */
  setBehaviour(behaviour: Behaviour): void;
  /** The warehouse ships or cancels an order now, if it still can. Null when there is no such order. */
  intervene(packageId: string, action: Intervention): Promise<PlatformOrder | null>;
  /** The truth for checks, oldest first, whatever the behaviour. */
  orders(): Promise<PlatformOrder[]>;
  /** Its staff enter these movements of stock. */
  enter(entries: Entry[]): Promise<void>;
  close(): Promise<void>;
}

const MAX_BODY_BYTES = 8_000_000;
const ORDERS_PER_PAGE = 100;
/** Keeps a page of the largest orders within what a client accepts. */
const ITEMS_PER_PAGE = LIMITS.copiesPerPackage;

/** The model as an HTTP server on loopback, with the real clock. */
export async function startSimulator(options: SimulatorOptions): Promise<Simulator> {
  const { port, db, shelf, token, random = Math.random, logger = pino({ enabled: false }) } = options;
  const urls = parseCallbackUrls([options.callbackUrl].flat());
  const webhook = webhookFor(options.secret, "The simulator's webhook secret");
  const hasShelf = shelf !== undefined;
  let behaviour = parseBehaviour(options.behaviour ?? {}, { hasShelf });
  const world = (): World => ({ now: Date.now(), random, behaviour });
  const { store, stockroomFor } = await openPremises(db ? await openMongoStore(db) : createMemoryStore(), shelf);
  const worldOf = async (state: OrderState | null): Promise<World> => ({
    stockroom: await stockroomFor(state),
    ...world(),
  });
  async function catchUp(state: OrderState): Promise<OrderState> {
    if (!state.steps.some(({ at }) => at <= Date.now())) return state;
    const { now, stockroom } = await worldOf(state);
    return advance(state, now, random, stockroom);
  }
  const courier = startCourier({ store, catchUp, oneAtATime: hasShelf, urls, webhook, logger });

  async function change<T extends { state: OrderState | null }>(
    packageId: string,
    how: (state: OrderState | null) => Promise<T>,
    known?: Stored,
  ): Promise<T> {
    const changed = await update(store, packageId, how, known);
    courier.watch(changed.state);
    return changed;
  }

  const desk: Desk = {
    receive: async (call) =>
      (await change(call.packageId, async (state) => receive(state, call, await worldOf(state)))).reply,
    listingFailure: () => listingFailure(world()),
    async page(after) {
      const found = await store.after(after, ORDERS_PER_PAGE);
      const caughtUp = async (state: OrderState | null) => ({ state: state && (await catchUp(state)) });
      const orders: PlatformOrder[] = [];
      let items = 0;
      for (const stored of found) {
        const { packageId, createdAt } = stored.state;
        const order = (await change(packageId, caughtUp, stored)).state!.order!;
        orders.push(order);
        items += order.items.length;
        if (orders.length === ORDERS_PER_PAGE || items >= ITEMS_PER_PAGE) {
          return { orders, next: { packageId, createdAt: createdAt! } };
        }
      }
      return { orders, next: null };
    },
    async intervene(packageId, action) {
      const { state } = await change(packageId, async (state) => ({
        state: state && intervene(state, action, await worldOf(state)),
      }));
      return state?.order ?? null;
    },
    setBehaviour(next) {
      behaviour = parseBehaviour(next, { hasShelf });
    },
  };

  const loggerInstance: FastifyBaseLogger = logger;
  const app = fastify({
    loggerInstance,
    logController: new LogController({ disableRequestLogging: true }),
    bodyLimit: MAX_BODY_BYTES,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 4096 },
  });
  answerErrorsAsProblems(app);
  app.addHook('onRequest', (request, reply, next) => {
    if (!token || request.headers.authorization === `Bearer ${token}`) next();
    else sendProblem(reply, 401, 'bad-token', 'The bearer token is missing or wrong.');
  });
  const journal = db ? mongoJournal(db) : memoryJournal();
  const orders = () => allOrders(desk);
  async function enter(entries: Entry[]): Promise<void> {
    for (const entry of entries) await journal.append(entry);
    await courier.hint();
  }
  addRoutes(app, desk);
  addStockRoutes(app, { ...desk, journal, orders, enter });

  async function close(): Promise<void> {
    await app.close();
    await courier.stop();
  }

  try {
    return {
      url: await app.listen({ host: '127.0.0.1', port }),
      setBehaviour: (next) => desk.setBehaviour(next),
      intervene: (packageId, action) => desk.intervene(packageId, action),
      orders,
      enter,
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}

async function allOrders(desk: Desk): Promise<PlatformOrder[]> {
  const all: PlatformOrder[] = [];
  for (let after: Position | null = { createdAt: 0, packageId: '' }; after;) {
    const { orders, next } = await desk.page(after);
    all.push(...orders);
    after = next;
  }
  return all;
}

function parseCallbackUrls(urls: string[]): URL[] {
  if (urls.length === 0 || !urls.every((url) => /^https?:\/\//.test(url) && URL.canParse(url))) {
    throw new Error('The simulator needs at least one callback URL, each beginning with http:// or https://.');
  }
  return urls.map((url) => new URL(url));
}
