// Stops the release with messages on their way between all its processors.
import { until } from '../support/until.js';
import { play, SLOW, type Scenes } from './scenes/scene.js';
import { inboxOf, refuseRecords, underWay, unpublished, unread, whileLocked } from './servers.js';
import type { Site } from './site.js';
import type { Upstream } from './upstream.js';

/**
 * The processor that stops last would empty its own inbox. So Kafka refuses the messages to and from `requests` for
 * a while, and takes them once `requests` can publish but, with its documents locked, no longer commit.
 */
export async function strand(site: Site, upstream: Upstream, scenes: Scenes, workers): Promise<void> {
  const act = (name: string) => play(scenes, (scene, id) => scene[name]?.(upstream, site, id));
  const hasRead = (topic: string) => until(`${topic} is read`, async () => (await unread(site))[topic] === 0);
  const hasPublished = (name: string) =>
    until(`${name} has published`, async () => !(await unpublished(site)).includes(name));

  await Promise.all([workers.requests.stopClock(), workers.packing.stopClock()]);
  // The other partition of matching has a worker of its own, and goes on.
  const openRequests = await whileLocked(site, 'checkpoints', { processor: 'matching', partition: SLOW }, async () => {
    await act('halfAnswered');
    return refuseRecords(site, inboxOf('requests'));
  });
  await act('answerUnread');
  await hasRead('outbound.commands');
  await until('the others have handled that', async () =>
    (await underWay(site)).every((pair) => !pair.startsWith('requests')),
  );
  await Promise.all([workers.packing.stop(), workers.dispatch.stop()]);

  const openMatching = await refuseRecords(site, inboxOf('matching'));
  await act('messageUnread');
  await hasRead('outbound.commands');

  await whileLocked(site, 'requests', {}, async () => {
    await openRequests();
    await hasPublished('matching');
    const openLog = await refuseRecords(site, 'outbound-log');
    await upstream.operate(upstream.copies('log-unpublished'), '');
    await hasRead('stock.received');
    await Promise.all([workers.matching.stop(), workers.otherMatching.stop()]);
    await Promise.all([openLog(), openMatching()]);
    await hasPublished('requests');
    await workers.requests.stop();
  });

  await act('inputUnread');
  await until('the bridge has a callback', async () => (await unread(site))['platform.callbacks'] > 0);
}
