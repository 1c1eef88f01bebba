import type { Deployment } from '../../src/deployment.js';
import { changeAsOperator } from '../../src/operator-step.js';
import { positionOf, type Feed, type Sync } from './rules/feed.js';

/** Where the feed of each platform stands, by name. One that has never been read is left out. */
export async function findFeeds({ db, layout, config }: Pick<Deployment, 'db' | 'layout' | 'config'>) {
  const [feeds, syncs] = await Promise.all([
    db.collection<Feed>('feeds').find({}, { hint: '_id_' }).toArray(),
    db.collection<Sync>('syncs').find({}, { hint: '_id_' }).toArray(),
  ]);
  const positions = feeds.map((feed) => {
    // Settings that name no platform have nothing to say against the one that the workers use.
    const address = config.platforms.find(({ name }) => name === feed._id)?.address ?? feed.address;
    const sync = syncs.find(({ _id }) => _id === feed._id);
    return [feed._id, positionOf(feed, sync, address, layout.isUpgraded ?? false)] as const;
  });
  return new Map(positions);
}

/** Turns all of a feed on, from the cursor at which a sync began. */
export async function startFeedAt(deployment: Deployment, name: string, address: string, cursor: string) {
  await changeAsOperator<Sync>(deployment, 'syncs', name, (last) => ({
    _id: name,
    address,
    cursor,
    at: Math.max(Date.now(), (last?.at ?? 0) + 1),
  }));
}
