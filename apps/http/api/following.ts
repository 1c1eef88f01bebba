// The routes by which a caller follows a topic with a cursor of its own.
import { setTimeout as delay } from 'node:timers/promises';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { ANY_KEY, TopicWatcher, type Watcher } from '../../../src/client/watcher.js';
import { within } from '../../../src/deadline.js';
import type { Deployment } from '../../../src/deployment.js';
import type { Position } from '../../../src/engine/ports.js';
import { excerpt, invalid, unlessBad } from '../../../src/input/bad-input.js';
import { read, record } from '../../../src/input/fields.js';
import { cursorOf, LARGEST_PAGE, pageSize, parseMoment, toCursor } from '../../../src/input/parameters.js';
import { RecordsLost } from '../../../src/kafka/reader.js';
import type { Follower, Followers } from '../../operations/queries/follower.js';
import type { StockChange } from '../../operations/queries/level-pages.js';
import type { Caller } from '../guard.js';
import { Problem } from '../problem.js';
import { eventSeenBy } from './callers.js';
import { durationOf, type Waiter } from './waiting.js';

const READ_TIMEOUT_MS = 10_000;
const TURN_MS = 4;
/** After so long among other sources' events, a caller gets the cursor that has been reached. */
const SKIPPING_MS = 5_000;
const LOST =
  'Events after this cursor are gone: they are older than Kafka keeps them, or the topic was recreated. ' +
  'Start again from "start", a time or "now".';

const CURSOR = cursorOf(z.array(z.tuple([z.int().min(0), z.int().nullable()])).min(1)).transform((pairs) =>
  pairs.map(([offset, stamp]): Position => ({ offset, stamp })),
);
const PARAMETERS = record({
  from: z.string().default('now'),
  cursor: CURSOR.optional(),
  wait: z.unknown().optional(),
  limit: pageSize(LARGEST_PAGE),
});

interface Followed<News> {
  path: string;
  /** The member of the answer that lists the news. */
  field: string;
  follower: Follower<News>;
  watcher: Pick<TopicWatcher<'events', News>, 'watch' | 'forget'>;
  seenBy: (caller: Caller, news: News) => News | null;
}

export function addFollowingRoutes(
  app: FastifyInstance,
  { gateway }: Deployment,
  { events, levels }: Followers,
  waitFor: Waiter,
  watcher: Watcher,
): void {
  addRoute(app, waitFor, { path: '/v1/events', field: 'events', follower: events, watcher, seenBy: eventSeenBy });
  const changes = new TopicWatcher<'levels', StockChange>(
    gateway,
    'levels',
    ({ isbn }) => isbn,
    () => ({ add: (level) => (level.republished ? null : level) }),
  );
  app.addHook('onClose', () => void changes.close());
  const seenBy = (_: Caller, change: StockChange) => change;
  addRoute(app, waitFor, { path: '/v1/stock-changes', field: 'changes', follower: levels, watcher: changes, seenBy });
}

/** Those who wait share the watcher, and ask the follower only when that has seen news for them. */
function addRoute<News>(app: FastifyInstance, waitFor: Waiter, followed: Followed<News>): void {
  const { path, field, follower, watcher, seenBy } = followed;
  let nextTurn = 0;
  /** The more who wait, the more events each gets at a time, so that together they cost no more. */
  async function takeTurn(until: number): Promise<void> {
    const turn = Math.max(nextTurn, Date.now());
    if (turn < until) nextTurn = turn + TURN_MS;
    if (Math.min(turn, until) > Date.now()) await delay(Math.min(turn, until) - Date.now());
  }

  app.get(path, { config: { isShared: true } }, async (call, reply) => {
    const { from, cursor, wait = '0', limit } = read(PARAMETERS, call.query, 'the query');
    const [start, patience, calledAt] = [cursor ?? readStart(from), durationOf(wait), Date.now()];
    const positions = Array.isArray(start)
      ? start
      : await askKafka(call, (signal) => follower.positionsAt(start, signal));
    const answer = (news: News[] = []) => ({
      [field]: news,
      cursor: toCursor(positions.map(({ offset, stamp }) => [offset, stamp])),
    });

    const select = (news: News) => seenBy(call.caller, news);
    let hasNews = false;
    const listener = { add: (news: News) => void (hasNews ||= select(news) !== null) };
    const watch = patience > 0 ? await askKafka(call, () => watcher.watch([ANY_KEY], listener)) : null;
    async function untilNews(signal: AbortSignal) {
      while (watch && !hasNews && !watch.failure && !signal.aborted) await watch.bell.wait();
      return hasNews;
    }
    try {
      for (let busySince = calledAt; ;) {
        hasNews = false;
        const events = await askKafka(call, (signal) => follower.advance(positions, { select, limit }, signal));
        if (events?.length) return await takeTurn(calledAt + patience).then(() => answer(events));
        if (events && Date.now() - busySince < SKIPPING_MS) continue;
        const left = calledAt + patience - Date.now();
        if (events || left <= 0 || !(await waitFor(reply, left, untilNews))) return answer();
        busySince = Date.now();
      }
    } finally {
      if (watch) watcher.forget(watch);
    }
  });
}

function readStart(from: string): 'start' | 'end' | number | Position[] {
  if (from === 'start' || from === 'now') return from === 'now' ? 'end' : from;
  const time = parseMoment(from);
  const start = Number.isNaN(time) ? unlessBad(() => read(CURSOR, from, 'from')) : time;
  if (start !== null) return start;
  throw invalid('from', `must be start, now, a time such as 2024-03-31T09:30Z or a cursor, not ${excerpt(from)}`);
}

async function askKafka<Result>(call: FastifyRequest, work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  try {
    return await within(READ_TIMEOUT_MS, work);
  } catch (err) {
    if (err instanceof RecordsLost) throw new Problem(410, 'events-lost', LOST);
    call.log.warn({ err }, 'could not read events');
    throw new Problem(503, 'unavailable', 'The events cannot be read from Kafka now. Send the same call again.');
  }
}
