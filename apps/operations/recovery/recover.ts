// Brings a restored database up to what upstream was told and the platform has done. It changes nothing at the platform.
import { sweepLevelsNow } from '../../../processors/matching/index.js';
import { isOverruled, lastChange, raiseVersions } from '../../../processors/requests/index.js';
import type { Config } from '../../../src/config/config.js';
import { ActionNeeded } from '../../../src/errors.js';
import { hasPlatform, loadPlatform } from '../../../src/platform/load.js';
import { beginEpoch, messagesIn, prepareEpoch } from '../procedures/epoch.js';
import { Offline, type Filters } from '../procedures/offline.js';
import { bar, finish, namesOf, onSite, type Progress, type Site } from '../procedures/procedure.js';
import { partitionCounts } from '../setup/topics.js';
import { Claims } from './claims.js';
import { gatherEvidence, type Evidence } from './evidence.js';
import { adopt, learn, sortOrders } from './orders.js';
import { isBehind, rollBackLog } from './outputs.js';
import { catchUpRequests, letRequestsGoOn, lostOrdersOf } from './requests.js';

/** How far the clocks of the workers and the platform may differ. */
const CLOCK_SLACK_MS = 10 * 60_000;

/** Of this run. What an interrupted run did before it is not counted. */
export interface RecoveryReport {
  epoch: number;
  messagesInFlight: number;
  copiesRolledBack: number;
  requestsCaughtUp: number;
  ordersChecked: number;
  ordersAdopted: number;
  /** Requests that held a copy which an order has. */
  displacedRequests: string[];
  /** Copies in an order for which a stock operation had to be made up. */
  correctedSns: string[];
  /** The count to repartition to, when the topics have grown since the backup. */
  repartitionTo: number | null;
}

export function recover(config: Config, progress: Progress): Promise<RecoveryReport> {
  return onSite(config, progress, async (site) => {
    const { layout, gateway } = site;
    if (!hasPlatform(config.platform))
      throw new ActionNeeded('Set OUTBOUND_PLATFORM_URL: a recovery asks the platform about its orders.');
    const platform = await loadPlatform(config.platform);
    // The bar stays after any failure: workers would sell the copies that left after the backup.
    await bar(site, 'recover');
    // No request in the backup can have changed after it was made.
    const since = layout.begun?.since ?? Math.max(0, ((await lastChange(site.db)) ?? 0) - CLOCK_SLACK_MS);
    const evidence = await gatherEvidence(site, platform, since);

    const begun = { messagesInFlight: 0, copiesRolledBack: 0 };
    if (!layout.begun) {
      const handover = await prepareEpoch(site, layout.partitions);
      progress('Rolling the log back');
      begun.messagesInFlight = messagesIn(handover);
      begun.copiesRolledBack = await rollBackLog(site, handover, since);
      await raiseVersions(site.db, layout.partitions, evidence.told);
      await beginEpoch(site, handover, since);
    }

    const caughtUp = await catchUp(site, evidence);

    await sweepLevelsNow(site.db, layout.partitions);
    const counts = await partitionCounts(gateway.kafka, Object.values(namesOf(site)));
    const most = Math.max(...counts.values());
    await finish(site);
    return { epoch: layout.epoch, ...begun, ...caughtUp, repartitionTo: most > layout.partitions ? most : null };
  });
}

/** Each stage looks at the stored state first, so a second run passes over what is done. */
async function catchUp(site: Site, evidence: Evidence) {
  const { progress } = site;
  const ordered = await lostOrdersOf(site, evidence, (await sortOrders(site, evidence.orders)).lost);
  const filters: Filters = {
    withholds: (event) => isBehind(event, evidence.told.get(event.requestId)),
    rewords(request, message) {
      const requestId = request._id;
      const known = { told: evidence.told.get(requestId) ?? null, orders: ordered.get(requestId) ?? [] };
      return isOverruled(request, message, known) ? { kind: 'Overruled', requestId } : message;
    },
  };
  return Offline.run(site, filters, async (offline) => {
    const claims = new Claims(offline, evidence);
    // The messages in flight have brought packages whose orders were cancelled, and which need no adopting.
    const { lost, open } = await sortOrders(site, evidence.orders);
    progress('Catching the requests up');
    const requests = await catchUpRequests(offline, evidence, ordered);
    progress('Receiving the copies that came since the backup');
    await claims.receiveCopies();
    progress('Checking the open orders');
    await claims.bringBack(open);
    await learn(offline, open);
    progress('Adopting the orders made since the backup');
    await adopt(offline, claims, evidence, lost);
    progress('Applying the other stock operations');
    await claims.applyTheRest();
    progress('Carrying out the commands that were waiting');
    await letRequestsGoOn(offline);
    return {
      requestsCaughtUp: requests.length,
      ordersChecked: open.length,
      ordersAdopted: lost.length,
      displacedRequests: [...claims.displaced],
      correctedSns: [...claims.corrected],
    };
  });
}
