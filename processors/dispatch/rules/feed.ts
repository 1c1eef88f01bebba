// Turns a page of a platform's feed into messages for matching, in the step that stores its cursor.
import { groupBy } from '../../../src/collections.js';
import type { CopyNews } from '../../../src/contract/types.js';
import type { Stored, Write } from '../../../src/engine/ports.js';
import type { Decision, Outgoing } from '../../../src/engine/processor.js';
import { BadInput } from '../../../src/input/bad-input.js';
import type { IsbnSettings } from '../../../src/input/isbn.js';
import { isGone, parseMovement, snIn } from '../../../src/input/platform-stock.js';
import { feedFlag } from '../../../src/platform/flag.js';
import { routeFor, type Routes } from '../../../src/platform/routes.js';

/** How far a platform's feed has been read, under the platform's name. */
export interface Feed extends Stored {
  address: string;
  cursor: string;
  /** Until then, only what takes copies off sale is applied. */
  isFull: boolean;
  /** How many movements were passed over for that. */
  waiting: number;
  /** Of the last sync that it has taken up. */
  syncedAt: number;
}

/** An operator has applied a sync that began at this cursor. */
export interface Sync extends Stored, Pick<Feed, 'address' | 'cursor'> {
  at: number;
}

/** What the owner tells itself when it has read a page. `feed` stands after it. */
export interface Paged {
  kind: 'Paged';
  platform: string;
  feed: Feed;
  movements: unknown[];
}

export interface FeedSettings extends IsbnSettings {
  platforms: Routes;
}

/** Where to read. A cursor means nothing to another system, so a new address starts at the present, and cautiously. */
export function positionOf(feed: Feed | undefined, sync: Sync | undefined, address: string, isUpgraded: boolean) {
  const syncedAt = feed?.syncedAt ?? 0;
  if (sync?.address === address && sync.at > syncedAt)
    return { cursor: sync.cursor, isFull: true, waiting: 0, syncedAt: sync.at };
  return feed?.address === address ? feed : { cursor: null, isFull: !feed && !isUpgraded, waiting: 0, syncedAt };
}

export function reported(news: CopyNews, isChecked: boolean, leftFor: string | null = null): Outgoing {
  return { to: 'matching', key: news.isbn, value: { kind: 'Reported', news, isChecked, leftFor } };
}

export function onPaged({ platform, feed, movements }: Paged, now: number, settings: FeedSettings): Decision<Feed> {
  const writes: Write[] = [];
  const all = movements.flatMap((value) => {
    try {
      return newsOf(value, feed, settings);
    } catch (error) {
      if (!(error instanceof BadInput)) throw error;
      const detail = `has a movement that cannot be used: ${error.message}. Mend it there, and run \`outbound platform sync\`.`;
      writes.push(feedFlag(platform, now, detail, snIn(value), value));
      return [];
    }
  });
  const waiting = all.filter(({ mayOnlyUndo }) => mayOnlyUndo).length;
  const applied = all.filter(({ mayOnlyUndo, type }) => !mayOnlyUndo || type === 'received' || type === 'moved');
  const byOrder = groupBy(applied, ({ type, packageId }) =>
    type === 'shipped' || type === 'returned' ? packageId : null,
  );
  const out = [...byOrder].flatMap(([packageId, some]): Outgoing[] =>
    packageId === null
      ? some.map((news) => reported(news, false))
      : [{ to: 'dispatch', key: packageId, value: { kind: 'CheckOrder', packageId, movements: some } }],
  );
  return { state: { ...feed, waiting: feed.waiting + waiting }, out, writes };
}

function newsOf(value: unknown, { _id: platform, address, isFull }: Feed, settings: FeedSettings): CopyNews {
  const news = { ...parseMovement(value, settings), platform, feed: address, mayOnlyUndo: false };
  if (isGone(news) || news.type === 'damaged') return { ...news, warehouse: null };
  if (news.warehouse === null || routeFor(settings.platforms, news.warehouse).name === platform)
    return { ...news, mayOnlyUndo: !isFull };
  if (news.type === 'moved') return { ...news, type: 'written-off', warehouse: null };
  throw new BadInput('invalid-field', `warehouse ${news.warehouse} has another platform`);
}
