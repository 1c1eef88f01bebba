// What waits for a person: dead letters and flags.
import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import type { Db } from 'mongodb';
import { listFlags, resolveFlag, type FlagView } from '../../../processors/dispatch/index.js';
import type { Deployment } from '../../../src/deployment.js';
import { ActionNeeded, messageOf } from '../../../src/errors.js';
import { LISTED_BY_DEFAULT, type ListOptions } from '../../../src/mongo/worklist.js';
import type { DeadLetterSummary, DeadLetterView } from '../../operations/queries/dead-letters.js';
import { counted, say, sayJson, warn } from '../output.js';
import { jsonOption, wholeNumber, withDeployment } from '../support.js';

interface Printing {
  json?: boolean;
}

const MOST_LISTED = 100_000;
const BYTES_SHOWN = 2_000;

const deadLetters = () => import('../../operations/queries/dead-letters.js');

export function addDeadLetterCommands(program: Command): void {
  const group = program.command('dead-letters').description('handle the input records that could not be used');
  addList(group, 'dead letters', async (db, options) => (await deadLetters()).listDeadLetters(db, options), letterLine);

  group
    .command('show')
    .description('print one with its origin, cause and bytes')
    .argument('<id>')
    .addOption(jsonOption())
    .action((id: string, { json }: Printing) =>
      withDeployment(async ({ db }) => {
        const { findDeadLetter, noSuchDeadLetter } = await deadLetters();
        const letter = await findDeadLetter(db, id);
        if (!letter) throw noSuchDeadLetter(id);
        if (json) return sayJson(letter);
        await say(letterLine(letter));
        await say(`key    ${describeBytes(letter.key)}`);
        await say(`value  ${describeBytes(letter.value)}`);
        if (letter.truncated) await say('The record was too large to keep whole. The original is at its offset.');
      }),
    );

  group
    .command('replay')
    .description('send them again, under the right key; one that is still bad becomes a new dead letter')
    .argument('<id...>')
    .option('--value <file>', 'send this corrected value instead; - is standard input')
    .addOption(jsonOption())
    .action(async (ids: string[], options: Printing & { value?: string }) => {
      if (options.value !== undefined && ids.length > 1) throw new ActionNeeded('--value corrects one dead letter.');
      const value = options.value === undefined ? undefined : await readValue(options.value);
      const { replayDeadLetter } = await deadLetters();
      await withDeployment((deployment) =>
        forEach(ids, 'replayed', options, (id) => replayDeadLetter(deployment, id, value)),
      );
    });

  addResolve(group, 'dismiss', 'dismissed', async (...args) => (await deadLetters()).dismissDeadLetter(...args));
}

export function addFlagCommands(program: Command): void {
  const group = program.command('flags').description('handle what the platform said that did not fit');
  addList(group, 'flags', listFlags, flagLine);
  addResolve(group, 'resolve', 'resolved', resolveFlag);
}

function addList<Item>(
  group: Command,
  plural: string,
  list: (db: Db, options: ListOptions) => Promise<Item[]>,
  lineOf: (item: Item) => string,
): void {
  group
    .command('list')
    .description('print those that wait, newest first')
    .option('--all', 'also those that are dealt with')
    .option('--limit <number>', 'the most to print', wholeNumber(MOST_LISTED), LISTED_BY_DEFAULT)
    .addOption(jsonOption())
    .action(({ all, limit, json }: Printing & { all?: boolean; limit: number }) =>
      withDeployment(async ({ db }) => {
        const items = await list(db, { all, limit: limit + 1 });
        for (const item of items.slice(0, limit)) await (json ? sayJson(item) : say(lineOf(item)));
        if (items.length > limit) warn('There are more. --limit prints them.');
        if (items.length === 0 && !json) await say(`No ${plural}.`);
      }),
    );
}

function addResolve(
  group: Command,
  name: string,
  done: string,
  resolve: (deployment: Deployment, id: string) => Promise<unknown>,
) {
  group
    .command(name)
    .description('take them off the list; no request or copy changes')
    .argument('<id...>')
    .addOption(jsonOption())
    .action((ids: string[], options: Printing) =>
      withDeployment((deployment) => forEach(ids, done, options, (id) => resolve(deployment, id))),
    );
}

/** One that is refused does not hold up the rest. */
async function forEach(ids: string[], done: string, { json }: Printing, handle: (id: string) => Promise<unknown>) {
  for (const id of ids) {
    try {
      const item = await handle(id);
      await (json ? sayJson(item) : say(`${id}  ${done}`));
    } catch (error) {
      if (!(error instanceof ActionNeeded)) throw error;
      warn(error.message);
      process.exitCode = 1;
    }
  }
}

function readValue(file: string): Promise<Buffer> {
  return (file === '-' ? buffer(process.stdin) : readFile(file)).catch((error: unknown) => {
    throw new ActionNeeded(`--value: ${messageOf(error)}`);
  });
}

const resolvedMark = (resolvedAt: string | null) => (resolvedAt ? `  [dealt with at ${resolvedAt}]` : '');

function letterLine({ id, at, topic, partition, offset, reason, detail, resolvedAt }: DeadLetterSummary): string {
  return `${id}  ${at}  ${topic}/${partition}@${offset}  ${reason}: ${detail}${resolvedMark(resolvedAt)}`;
}

function flagLine({ id, at, packageId, reason, detail, sns, resolvedAt }: FlagView): string {
  const copies = sns.length > 8 ? counted(sns.length, 'copy', 'copies') : sns.join(', ');
  return (
    `${id}  ${at}  ${packageId ?? 'no package'}  ${reason}: ${detail} ${copies}`.trimEnd() + resolvedMark(resolvedAt)
  );
}

function describeBytes(bytes: DeadLetterView['value']): string {
  if (!bytes) return '(none)';
  const shown = bytes.text ?? `base64 ${bytes.base64}`;
  const start = shown.length > BYTES_SHOWN ? `${shown.slice(0, BYTES_SHOWN)}… (--json has it all)` : shown;
  return `(${counted(bytes.length, 'byte')}) ${start}`;
}
