import type { Command } from 'commander';
import { DEFAULT_PLATFORM } from '../../../src/platform/routes.js';
import type { Status } from '../../operations/queries/status.js';
import { say, sayJson } from '../output.js';
import { jsonOption, withDeployment } from '../support.js';

export function addStatusCommands(program: Command): void {
  program
    .command('status')
    .description('show lag, requests by state and what needs attention; exit 1 if Kafka or MongoDB is away')
    .addOption(jsonOption())
    .action(({ json }: { json?: boolean }) =>
      withDeployment(async (deployment) => {
        const { statusReader } = await import('../../operations/queries/status.js');
        const status = await statusReader(deployment, { kafkaPatienceMs: 10_000 })();
        if (status.kafkaProblem !== null) process.exitCode = 1;
        if (json) return sayJson(status);
        for (const line of describeStatus(status)) await say(line);
      }),
    );
}

const figure = (count: number | null, width: number) => (count?.toLocaleString('en') ?? '?').padStart(width);

function describeFeed({ feed }: Status['platforms'][number]): string[] {
  if (!feed) return [];
  const waiting = `only takes copies off sale, and ${feed.waiting} other movements wait: run \`outbound platform sync\``;
  return [
    `  its stock feed ${feed.isFull ? 'is on' : waiting}`,
    ...(feed.failingSince === null ? [] : [`  its stock feed is failing since ${feed.failingSince}: ${feed.cause}`]),
  ];
}

function describePlatform(platform: Status['platforms'][number]): string[] {
  const { name, failingSince, cause, calls } = platform;
  return [
    `${`Platform ${name === DEFAULT_PLATFORM ? '' : name}`.padEnd(25)} calls  mean ms`,
    ...(failingSince === null ? [] : [`  failing since ${failingSince}: ${cause}`]),
    ...calls.map(
      ({ call, outcome, count, meanMs }) =>
        `  ${`${call} ${outcome}`.padEnd(19)}${figure(count, 10)}${figure(meanMs, 9)}`,
    ),
    ...(calls.length === 0 ? ['  none'] : []),
    ...describeFeed(platform),
    '',
  ];
}

function describeFollowers({ subscribers, search }: Status): string[] {
  const line = (name: string, lag: number | null, ...remarks: (string | false | null)[]) =>
    [`  ${name.padEnd(19)}${figure(lag, 10)}`, ...remarks].filter(Boolean).join('  ');
  return [
    'Follower                    lag',
    line('search index', search.lag, search.isBuilding && 'being built, so a search may miss older requests'),
    ...subscribers.map(({ name, follows, lag, failingSince, cause, lostAt }) =>
      line(
        `${name} ${follows}`,
        lag,
        failingSince && `failing since ${failingSince}: ${cause}`,
        lostAt && `on ${lostAt} it had fallen behind what Kafka keeps`,
      ),
    ),
    '',
  ];
}

function describeBackup(backup: Status['backup']): string {
  if (!backup) return 'No backup yet: run `outbound backup`.';
  const advice = backup.isOld ? ' It is getting too old: run `outbound backup`.' : '';
  return `The backup of ${backup.at} can be recovered until ${backup.recoverableUntil}.${advice}`;
}

function describeStatus(status: Status): string[] {
  const { kafkaProblem, processors, requests, stuck, longPaused, waitingCancels, obstructed, audit } = status;
  const states = Object.entries(requests).filter(([, count]) => count > 0);
  const needing = (what: string, count: number, remedy: string) =>
    `  ${what.padEnd(19)}${figure(count, 10)}${count > 0 ? `  ${remedy}` : ''}`;
  return [
    ...(kafkaProblem === null ? [] : [`Lag and workers are unknown. ${kafkaProblem}`, '']),
    'Processor                   lag  workers  outbox',
    ...processors.map(({ name, lag, workers, unpublished }) => {
      const remark = workers === 0 ? '  not running: see `outbound run`' : '';
      return `  ${name.padEnd(19)}${figure(lag, 10)}${figure(workers, 9)}${figure(unpublished, 8)}${remark}`;
    }),
    '',
    'Requests',
    ...(states.length > 0 ? states.map(([state, count]) => `  ${state.padEnd(19)}${figure(count, 10)}`) : ['  none']),
    '',
    ...status.platforms.flatMap(describePlatform),
    ...describeFollowers(status),
    describeBackup(status.backup),
    '',
    'Needs attention',
    needing('dead letters', status.deadLetters, 'outbound dead-letters list'),
    needing('flagged callbacks', status.flags, 'outbound flags list'),
    needing('quarantined copies', status.quarantined, 'outbound stock restore|write-off SN; the console lists them'),
    audit
      ? needing('audit findings', audit.findings, `as of ${audit.at}; outbound audit`)
      : `  ${'audit findings'.padEnd(19)}${figure(null, 10)}  outbound audit has not run yet`,
    needing('paused for long', longPaused.count, 'outbound resume|cancel REQUEST'),
    ...longPaused.oldest.map(
      ({ requestId, since, reason }) => `    ${requestId}  paused since ${since}${reason ? `: ${reason}` : ''}`,
    ),
    needing('waiting cancels', waitingCancels.count, 'if an id is mistyped, cancel the order that was meant'),
    ...waitingCancels.oldest.map(
      ({ requestId, source, since, cause }) =>
        `    ${requestId}  sent ${since}${source ? ` by ${source}` : ''}: ${cause}`,
    ),
    needing('held up requests', obstructed.count, 'outbound warehouses open, stock unblock, flags resolve; or amend'),
    ...obstructed.oldest.map(({ requestId, state, cause }) => `    ${requestId}  ${state}: ${cause}`),
    needing('stuck requests', stuck.count, 'outbound show REQUEST'),
    ...stuck.oldest.map(({ requestId, state, since, cause }) => `    ${requestId}  ${state} since ${since}: ${cause}`),
  ];
}
