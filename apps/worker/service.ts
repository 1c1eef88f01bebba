import { randomBytes } from 'node:crypto';
import type { Db } from 'mongodb';
import type { Logger } from 'pino';
import type { Config } from '../../src/config/config.js';
import { partitionOf } from '../../src/contract/partitioner.js';
import { PROCESSORS } from '../../src/contract/topics.js';
import { openDeployment, type Deployment } from '../../src/deployment.js';
import { ActionNeeded, messageOf } from '../../src/errors.js';
import { limitGarbage } from '../../src/heap.js';
import { addApi } from '../http/api/routes.js';
import { createBridge, type BridgeOptions } from '../http/bridge.js';
import { addConsole } from '../http/console/routes.js';
import { checkExposure } from '../http/guard.js';
import { addMonitoring } from '../http/monitoring.js';
import { boundReads } from '../http/reads.js';
import { createServer } from '../http/server.js';
import { hasWebhooks, loadPlatforms } from '../../src/platform/load.js';
import { routeFor } from '../../src/platform/routes.js';
import type { StepReport } from '../../src/engine/surroundings.js';
import { followersOf } from '../operations/queries/follower.js';
import { startChore } from './chore.js';
import { listen } from './listen.js';
import { reportPlatformHealth } from './platform-report.js';
import { retentionChores } from './retention.js';
import type { Role } from './roles.js';
import { searchIndexChore } from './search-index.js';
import { logStep } from './step-log.js';
import { subscriberChores } from './subscribers.js';
import { startWorker, type Worker } from './worker.js';

/** Trades throughput for memory: docs/performance.md has the price. */
const GARBAGE_PERCENT = 100;

interface StandIn {
  url: string;
  close(): Promise<void>;
}

export interface ServiceOptions<Simulator extends StandIn = StandIn> {
  roles: readonly Role[];
  /** Starts a stand-in for the central platform. */
  simulator?: (options: {
    port: number;
    callbackUrl: string;
    secret: string;
    db: Db;
    logger: Logger;
  }) => Promise<Simulator>;
  logger: Logger;
  onStep?: (report: StepReport) => void;
}

export interface Service<Simulator extends StandIn = StandIn> {
  deployment: Deployment;
  health: Worker['health'];
  /** Of health and metrics, and with the role `api` of the API and the console. */
  url: string;
  /** Where the platform sends its callbacks. */
  callbackUrl: string | null;
  simulator: Simulator | null;
  stop(): Promise<void>;
}

/** Starts the roles of one process. If any cannot start, none is left running. */
export async function startService<Simulator extends StandIn>(
  config: Config,
  options: ServiceOptions<Simulator>,
): Promise<Service<Simulator>> {
  const { roles, simulator: startSimulator, logger } = options;
  await checkPlatformSettings(config, options);
  checkExposure(config.http);
  limitGarbage(GARBAGE_PERCENT);
  const deployment = await openDeployment(config, logger, 'worker');
  const stops = [() => deployment.close()];
  const stop = async () => {
    for (let next; (next = stops.pop());) await next();
  };

  try {
    await deployment.gateway.codec();
    const followers = followersOf(deployment.gateway);
    const chores = [
      searchIndexChore(deployment),
      ...retentionChores(deployment),
      ...subscriberChores(deployment, followers, logger),
    ];

    // The simulator calls back to its own process, with a secret that never leaves it.
    const simulated = startSimulator && roles.includes('dispatch');
    const ownSecret = `whsec_${randomBytes(24).toString('base64')}`;
    const [usual, ...others] = config.platforms;
    const signers = [startSimulator ? { ...usual, secrets: [...usual.secrets, ownSecret] } : usual, ...others];

    let callbackUrl: string | null = null;
    // Only a platform without webhooks gets here with no secret.
    if (simulated || (roles.includes('bridge') && signers.some(({ secrets }) => secrets.length > 0))) {
      const bridge = bridgeFor(deployment, signers, logger);
      stops.push(() => bridge.close());
      callbackUrl = `${await listen(bridge, config.bridge, 'OUTBOUND_BRIDGE')}/callbacks`;
    }

    let simulator: Simulator | null = null;
    if (simulated && callbackUrl) {
      const started = await startSimulator({
        port: 0,
        callbackUrl,
        secret: ownSecret,
        db: deployment.db,
        logger: quiet(logger),
      });
      stops.push(() => started.close());
      simulator = started;
    }

    const server = createServer(config.http, quiet(logger));
    const health: Service['health'] = () => worker.health();
    const monitoring = addMonitoring(server, { deployment, health, roles, platforms: () => reporter.failing() });
    if (roles.includes('api')) {
      boundReads(server, deployment);
      addApi(server, deployment, followers);
      addConsole(server, { deployment, health });
    }

    // The simulator is the same system on whichever port it starts.
    const choices: Config['platforms'] = [
      simulator ? { ...usual, url: simulator.url, address: 'simulator' } : usual,
      ...others,
    ];
    const reporter = reportPlatformHealth(deployment.db, logger, monitoring.onCall);
    stops.push(() => Promise.resolve(reporter.stop()));
    const platforms = await loadPlatforms(roles.includes('dispatch') ? choices : []);
    const worker = await startWorker(
      { ...deployment, config: { ...config, platforms: choices } },
      {
        processors: PROCESSORS.filter((name) => roles.includes(name)),
        platforms: new Map(
          Array.from(platforms, ([name, platform]) => [name, { platform, watcher: reporter.watcherOf(name) }]),
        ),
        logger,
        onStep(report) {
          logStep(logger, report);
          monitoring.onStep(report);
          options.onStep?.(report);
        },
        onHalt: (processor, error) => logger.error({ processor }, `Stopped: ${messageOf(error)}`),
      },
    );
    stops.push(() => worker.stop());
    const owns = (key: string) =>
      health().requests?.partitions.includes(partitionOf(key, deployment.layout.partitions)) ?? false;
    const running = roles.includes('requests') ? chores.map((chore) => startChore(chore, owns, logger)) : [];
    stops.push(async () => void (await Promise.all(running.map((stopIt) => stopIt()))));
    stops.push(() => server.close());
    const url = await listen(server, config.http, 'OUTBOUND_HTTP');

    logger.info({ roles, url, callbackUrl, simulatorUrl: simulator?.url }, 'Started');
    return { deployment, health, url, callbackUrl, simulator, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function checkPlatformSettings({ platforms, defaultWarehouse }: Config, { roles, simulator }: ServiceOptions) {
  const [usual] = platforms;
  if (simulator) {
    const setting = usual.adapter === 'http' ? 'OUTBOUND_PLATFORM_URL' : 'OUTBOUND_PLATFORM';
    if (usual.address) throw new ActionNeeded(`Unset ${setting}, or leave out --simulate-platform.`);
    return;
  }
  if (!usual.address && routeFor(platforms, defaultWarehouse) !== usual) return;
  const lacksSecret = roles.includes('bridge') && usual.secrets.length === 0 && (await hasWebhooks(usual));
  const missing = [
    ...(roles.includes('dispatch') && !usual.address ? ['OUTBOUND_PLATFORM_URL'] : []),
    ...(lacksSecret ? ['OUTBOUND_WEBHOOK_SECRET'] : []),
  ];
  if (missing.length > 0) throw new ActionNeeded(`Set ${missing.join(' and ')}, or run with --simulate-platform.`);
}

function bridgeFor({ gateway }: Deployment, platforms: BridgeOptions['platforms'], logger: Logger) {
  return createBridge({
    platforms,
    logger: quiet(logger),
    publish: async (callback) => void (await gateway.send('callbacks', [callback])),
    // Dispatch cannot read it either, and so makes it a dead letter.
    keepUnreadable: async (_callbackId, body) =>
      void (await gateway.sendBytes('callbacks', [{ key: null, value: body }])),
  });
}

/** Fastify announces each address that it listens on, which the "Started" line already does. */
function quiet(logger: Logger): Logger {
  return logger.child({}, { level: logger.level === 'info' ? 'warn' : logger.level });
}
