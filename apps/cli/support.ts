// What the commands share.
import { InvalidArgumentError, Option } from 'commander';
import { loadConfig } from '../../src/config/config.js';
import { parseDuration } from '../../src/config/settings.js';
import type { Deployment } from '../../src/deployment.js';
import { ActionNeeded, messageOf } from '../../src/errors.js';
import { name, read } from '../../src/input/fields.js';
import { parseMoment } from '../../src/input/parameters.js';
import { Progress, warn } from './output.js';

export const NO_WORKER_HINT =
  'Nothing has moved for a while. Is `outbound run` going? `outbound status` shows what waits.';

export const jsonOption = () => new Option('--json', 'print JSON, one object a line');

export const timeoutOption = () =>
  new Option(
    '--timeout <duration>',
    'stop waiting after, say, 30s or 5m; what was sent may still take effect',
  ).argParser(duration);

export function duration(text: string): number {
  const milliseconds = parseDuration(/^\d+$/.test(text) ? `${text}s` : text);
  if (milliseconds === null || milliseconds >= 2 ** 31)
    throw new InvalidArgumentError('Give a duration such as 30s or 5m, up to 24d.');
  return milliseconds;
}

export function timeOrDuration(text: string): number {
  const time = parseMoment(text);
  if (Number.isNaN(time)) {
    throw new InvalidArgumentError(
      'Give a time such as 2024-03-31 or 2024-03-31T09:30+08:00, or a duration such as 2h.',
    );
  }
  return time;
}

export function warehouseName(text: string): string {
  try {
    return read(name, text, 'It');
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error)}.`);
  }
}

export function wholeNumber(most: number): (text: string) => number {
  return (text) => {
    if (!/^[1-9]\d*$/.test(text) || Number(text) > most)
      throw new InvalidArgumentError(`Give a whole number from 1 to ${most}.`);
    return Number(text);
  };
}

/** The settings that decide how a file is read. A dry run needs no server, so theirs must not stop it. */
export function fileSettings() {
  const { OUTBOUND_CONFIG, OUTBOUND_GRADES, OUTBOUND_SHOP_EANS } = process.env;
  const { grades, shopEans } = loadConfig({ OUTBOUND_CONFIG, OUTBOUND_GRADES, OUTBOUND_SHOP_EANS });
  return { grades, shopEans };
}

/** The drivers load only when a command needs the servers, which keeps --help and --dry-run quick. */
export async function withDeployment<Result>(work: (deployment: Deployment) => Promise<Result>): Promise<Result> {
  const config = loadConfig();
  const { openDeployment } = await import('../../src/deployment.js');
  const deployment = await openDeployment(config, { debug() {}, warn: (_fields, message) => warn(message) });
  try {
    return await work(deployment);
  } finally {
    await deployment.close();
  }
}

/** Runs long work with a progress line, and with the signal of --timeout. */
export async function patiently<Result>(
  timeout: number | undefined,
  work: (progress: Progress, signal: AbortSignal | undefined) => Promise<Result>,
): Promise<Result> {
  const progress = new Progress();
  const signal = timeout === undefined ? undefined : AbortSignal.timeout(timeout);
  try {
    return await work(progress, signal);
  } catch (error) {
    throw signal?.aborted
      ? new ActionNeeded('Stopped waiting. What was sent may still take effect, and is safe to send again.')
      : error;
  } finally {
    progress.end();
  }
}

/** Resolves at the first SIGINT or SIGTERM. A second one ends the process at once. */
export function untilInterrupted(): Promise<void> {
  return new Promise((resolve) => {
    const onSignal = () => {
      process.off('SIGINT', onSignal).off('SIGTERM', onSignal);
      resolve();
    };
    process.on('SIGINT', onSignal).on('SIGTERM', onSignal);
  });
}
