// Each subscriber is a follower of a topic whose stored cursor stays before the first message that it has not taken.
import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { EVENT_TYPES } from '../../processors/requests/index.js';
import type { OutboundEvent } from '../../src/client/types.js';
import { required } from '../../src/collections.js';
import type { Deployment } from '../../src/deployment.js';
import type { Position } from '../../src/engine/ports.js';
import { ActionNeeded } from '../../src/errors.js';
import { RecordsLost } from '../../src/kafka/reader.js';
import { changeAsOperator } from '../../src/operator-step.js';
import { eventSeenBy } from '../http/api/callers.js';
import { webhookFor } from '../http/webhook-secret.js';
import { CURSORS, cursors, HEARTBEAT_MS, moveCursor, type StoredCursor } from '../operations/queries/cursors.js';
import type { Follower, Followers } from '../operations/queries/follower.js';
import type { StockChange } from '../operations/queries/level-pages.js';
import type { Chore } from './chore.js';
import { Undelivered } from './undelivered.js';
import { post, type Endpoint, type Message } from './webhook.js';

const STOCK_CHANGED = 'stock-changed';
const TYPES = [...EVENT_TYPES.filter((type) => type !== 'unknown'), STOCK_CHANGED];
const PAGE = 200;
const IDLE_MS = 200;
/** A shorter failure is not worth telling of. */
const HICCUP_MS = 2_000;

interface Subscription<News> {
  subscriber: string;
  endpoint: Endpoint;
  topic: StoredCursor['topic'];
  follower: Follower<News>;
  select: (news: News) => News | null;
  messageOf: (news: News) => Message;
}

const ofEvent = (data: OutboundEvent): Message => ({ id: data.eventId, key: data.requestId, type: data.type, data });

function ofChange(data: StockChange): Message {
  const key = `${data.isbn}/${data.condition}/${data.warehouse}`;
  return { id: `${key}\n${data.version}`, key, type: STOCK_CHANGED, data };
}

/** Throws if a subscriber's settings are wrong. */
export function subscriberChores(deployment: Deployment, followers: Followers, logger: Logger): Chore[] {
  return Object.entries(deployment.config.subscribers).flatMap(([subscriber, { url, secret, source, types }]) => {
    const setting = `OUTBOUND_SUBSCRIBERS.${subscriber}`;
    const unknown = types?.find((type) => !TYPES.includes(type));
    if (unknown !== undefined)
      throw new ActionNeeded(
        `${setting}.types: there is no ${JSON.stringify(unknown)}. There are: ${TYPES.join(', ')}.`,
      );
    const endpoint = { url: new URL(url), signers: secret.map((it) => webhookFor(it, `${setting}.secret`)) };
    const select = (event: OutboundEvent) =>
      types?.includes(event.type) === false ? null : eventSeenBy({ source: source ?? null }, event);
    const chore = <News>(rest: Omit<Subscription<News>, 'subscriber' | 'endpoint'>) =>
      choreFor(deployment, { subscriber, endpoint, ...rest }, logger.child({ subscriber }));
    return [
      types?.every((type) => type === STOCK_CHANGED)
        ? []
        : chore({ topic: 'events', follower: followers.events, select, messageOf: ofEvent }),
      types?.includes(STOCK_CHANGED)
        ? chore({ topic: 'levels', follower: followers.levels, select: (it) => it, messageOf: ofChange })
        : [],
    ].flat();
  });
}

function choreFor<News>(deployment: Deployment, subscription: Subscription<News>, logger: Logger): Chore {
  const { db } = deployment;
  const { subscriber, endpoint, topic, follower, select, messageOf } = subscription;
  const [_id, startedAt] = [`${topic}/${subscriber}`, Date.now()];

  /** The first cursor is a step, so a restore from an older backup repeats events and skips none. */
  async function begin(signal: AbortSignal): Promise<StoredCursor> {
    const positions = await follower.positionsAt(startedAt, signal);
    const first = { _id, subscriber, topic, positions, version: 0, at: startedAt };
    return required(await changeAsOperator<StoredCursor>(deployment, CURSORS, _id, (it) => it ?? first), 'cursor');
  }

  /** Only partitions that retention has overtaken skip ahead. A topic that was recreated is read from its start. */
  async function afterLoss(positions: Position[], signal: AbortSignal): Promise<Position[]> {
    logger.error({ topic }, 'Kafka has deleted records that a subscriber never got; going on with the oldest left');
    const firsts = await follower.positionsAt('start', signal);
    const kept = firsts.map((first, at) => ((positions[at]?.offset ?? -1) >= first.offset ? positions[at] : null));
    return kept.every(Boolean) ? firsts : firsts.map((first, at) => kept[at] ?? first);
  }

  async function* run(signal: AbortSignal) {
    const cursor = (await cursors(db).findOne({ _id })) ?? (await begin(signal));
    const undelivered = new Undelivered((message) => post(endpoint, message));
    let { positions, lostAt = null } = cursor;
    for (;;) {
      const from = positions;
      positions = [...from];
      const page = undelivered.isFull
        ? null
        : await follower.advance(positions, { select, limit: PAGE }, signal).catch(async (error: unknown) => {
            if (!(error instanceof RecordsLost)) throw error;
            [positions, lostAt] = [await afterLoss(from, signal), Date.now()];
            return null;
          });
      undelivered.add(from, page?.map(messageOf) ?? []);
      await undelivered.deliver(signal);
      signal.throwIfAborted();

      const failure = undelivered.failing;
      // An earlier owner may have seen it begin.
      const since = Math.min(failure?.since ?? Infinity, cursor.failing?.since ?? Infinity);
      const failing = failure && Date.now() - since > HICCUP_MS ? { ...failure, since } : null;
      if (failing && !cursor.failing) logger.warn({ cause: failing.cause }, 'A subscriber does not take its webhooks');
      const standing = { positions: undelivered.oldest ?? positions, failing, lostAt };
      const isStored = isDeepStrictEqual({ ...cursor, ...standing }, cursor) && Date.now() - cursor.at < HEARTBEAT_MS;
      if (!isStored && !(await moveCursor(db, cursor, standing))) return;
      yield page ? 0 : IDLE_MS;
    }
  }
  return { name: `serve the subscriber ${subscriber}`, key: _id, run };
}
