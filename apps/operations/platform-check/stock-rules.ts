// The rules of the two optional parts: the stock feed and the list of what is on hand.
import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../../src/errors.js';
import { isGone, parseCopyOnHand, parseMovement } from '../../../src/input/platform-stock.js';
import { pagesFrom } from '../platform-stock.js';
import { Broken, NotTried, type Trial } from './trial.js';

const MOST_ROWS = 20_000;

/** Whatever goes wrong breaks the rule. */
const rule = (demand: string, test: (trial: Trial) => Promise<void>) => ({
  demand,
  test: (trial: Trial) =>
    test(trial).catch((error: unknown) => {
      throw error instanceof NotTried ? error : new Broken(messageOf(error));
    }),
});

async function readFeed({ platform, cursor, options }: Trial) {
  if (cursor === null) throw new NotTried('It has no stock feed.');
  const next = async (at: string) => (await platform.movementsSince?.(at)) ?? null;
  const all = [];
  for await (const { movements } of pagesFrom(await next(cursor), next))
    if (all.push(...movements.map((it) => parseMovement(it, options))) > MOST_ROWS) break;
  return all;
}

export const FEED_START = rule(
  'Without a cursor, the feed gives that of the present and no movements.',
  async (trial) => {
    const page = await trial.platform.movementsSince?.(null);
    if (!page) throw new NotTried('It has no stock feed.');
    if (page.movements.length > 0 || page.hasMore) throw new Broken('The feed began with old movements.');
    trial.cursor = page.cursor;
  },
);

export const STOCK_RULES = {
  'feed-again': rule('A cursor can be read again, and each movement is well formed.', async (trial) => {
    const [first, second] = [await readFeed(trial), await readFeed(trial)];
    const latest = new Map<string, number>();
    for (const { sn, sequence } of second) latest.set(sn, Math.max(sequence, latest.get(sn) ?? 0));
    const lost = first.find(({ sn, sequence }) => sequence > (latest.get(sn) ?? -1));
    if (lost && second.length <= MOST_ROWS)
      throw new Broken(`A movement of ${lost.sn} was gone at the second reading.`);
    const byNumber = new Map(first.map((it) => [`${it.sequence} ${it.sn}`, it]));
    const reused = second.find((it) => !isDeepStrictEqual(byNumber.get(`${it.sequence} ${it.sn}`) ?? it, it));
    if (reused) throw new Broken(`Two movements of ${reused.sn} have the sequence ${reused.sequence}.`);
  }),

  'feed-own-orders': rule('The feed tells of our orders only as shipped, with their package id.', async (trial) => {
    const movements = await readFeed(trial);
    if (trial.accepted.length === 0) throw new NotTried('No order was created.');
    const own = trial.accepted.map(({ packageId }) => packageId);
    const isWrong = (it: (typeof movements)[number]) => it.type !== 'shipped' || !own.includes(it.packageId ?? '');
    const wrong = movements.find((it) => it.sn === trial.options.copy.sn && isGone(it) && isWrong(it));
    if (wrong) throw new Broken(`The ordered copy came as ${wrong.type}, with the package id ${wrong.packageId}.`);
  }),

  'on-hand': rule('The stock is listed with each copy once, and well formed.', async ({ platform, options }) => {
    const next = async (at: string | null) => (await platform.onHand?.(at)) ?? null;
    const first = await next(null);
    if (!first) throw new NotTried('It does not list its stock.');
    const sns = new Set<string>();
    for await (const { copies } of pagesFrom(first, next)) {
      for (const { sn } of copies.map((it) => parseCopyOnHand(it, options)))
        if (sns.size === sns.add(sn).size) throw new Broken(`${sn} is listed twice.`);
      if (sns.size > MOST_ROWS) return;
    }
  }),
};
