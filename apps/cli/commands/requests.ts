import { randomUUID } from 'node:crypto';
import type { Command } from 'commander';
import { findRequest, type RequestView } from '../../../processors/requests/index.js';
import { LIMITS } from '../../../src/contract/limits.js';
import { ActionNeeded } from '../../../src/errors.js';
import {
  COMMAND_NAMES,
  COMMANDS,
  parseCommand,
  type Command as RequestCommand,
  type CommandName,
  type Flag,
} from '../../../src/input/command.js';
import { optionsFor, untilOption } from '../command-flags.js';
import { counted, say, sayJson } from '../output.js';
import { RowReport } from '../row-report.js';
import { describeRequest } from '../request-text.js';
import { submit, type SubmitOptions } from '../submit.js';
import { fileSettings, jsonOption, timeoutOption, wholeNumber, withDeployment } from '../support.js';

interface CommandOptions extends SubmitOptions {
  attempt?: number;
  commandId?: string;
  source?: string;
  [flag: string]: unknown;
}

export function addRequestCommands(program: Command): void {
  program
    .command('submit')
    .description('send the commands of a JSON Lines file')
    .argument('<file>', 'or - for standard input')
    .option('--wait', 'until every command is handled and its request is at rest')
    .addOption(untilOption())
    .option('--skip-invalid', 'send the valid lines of a file that has bad ones')
    .option('--encoding <name>', 'such as gbk, for a file that is not UTF-8 and has no byte order mark')
    .addOption(timeoutOption())
    .addOption(jsonOption())
    .action(submitFile);

  program
    .command('show')
    .description("print a request's state, copies, timeline and compensations")
    .argument('<request>')
    .addOption(jsonOption())
    .action((requestId: string, { json }: { json?: boolean }) =>
      withDeployment(async ({ db }) => {
        const view = await findRequest(db, requestId);
        if (!view) throw noSuchRequest(requestId);
        if (json) return sayJson(view);
        for (const line of describeRequest(view)) await say(line);
      }),
    );

  for (const name of COMMAND_NAMES) if (name !== 'reserve') addCommand(program, name);
}

async function submitFile(file: string, options: SubmitOptions & { skipInvalid?: boolean; encoding?: string }) {
  const { readCommandFile } = await import('../../../src/files/command-file.js');
  const commands: RequestCommand[] = [];
  const report = new RowReport('line');
  let invalid = 0;
  for await (const entry of readCommandFile(file, { ...options, ...fileSettings() })) {
    if ('command' in entry) {
      commands.push(entry.command);
      continue;
    }
    invalid++;
    report.add(entry.line, entry.message);
    if (options.json && !options.skipInvalid) await sayJson(entry);
  }
  report.print();
  if (invalid > 0 && !options.skipInvalid) {
    throw new ActionNeeded(
      `Nothing was sent, because of ${counted(invalid, 'bad line')}. --skip-invalid sends the rest.`,
    );
  }
  await withDeployment((deployment) => submit(deployment, commands, options));
}

/** One command of the table. */
function addCommand(program: Command, command: CommandName): void {
  const { summary, fields, flags } = COMMANDS[command];
  const one = program
    .command(command)
    .description(summary)
    .argument(command === 'erase' ? '<request...>' : '<request>');
  for (const option of Object.entries<Flag>(flags).flatMap(optionsFor)) one.addOption(option);
  if ('attempt' in fields)
    one.option(
      '--attempt <number>',
      'the attempt that is meant (default: the present one)',
      wholeNumber(LIMITS.attempts),
    );
  one
    .option('--source <name>', "the service that the request belongs to (default: the request's)")
    .option('--command-id <id>', 'makes running this again a repeat (default: a new one)')
    .option('--wait', 'until it is refused, a change is applied or the request is at rest')
    .addOption(untilOption())
    .addOption(timeoutOption())
    .addOption(jsonOption())
    .action((requestIds: string | string[], options: CommandOptions) =>
      withDeployment(async (deployment) => {
        const commands = [];
        for (const requestId of new Set([requestIds].flat())) {
          const request = await findRequest(deployment.db, requestId);
          commands.push(parseCommand(fieldsFor(command, requestId, request, options), deployment.config));
        }
        await submit(deployment, commands, { ...options, untilHandled: true });
      }),
    );
}

function fieldsFor(command: CommandName, requestId: string, request: RequestView | null, options: CommandOptions) {
  const { flags } = COMMANDS[command];
  // An id that only invalid commands have named has dead letters to erase.
  if (command === 'erase' && !request) throw noSuchRequest(requestId, ' Nothing was sent.');
  if (command !== 'erase' && !options.attempt && !request?.attempt)
    throw noSuchRequest(requestId, ' To send the command ahead of its reserve, give --attempt and its --source.');
  // An operator acts for whichever service owns the request.
  const owner = request?.attempt ? request : request?.timeline.find(({ reason }) => reason === 'invalid-command');
  const { commandId = randomUUID(), source = command === 'erase' ? owner?.source : request?.source } = options;
  const given = Object.fromEntries(Object.keys(flags).map((field) => [field, options[field]]));
  // It names the attempt that it saw, so that it cannot reach a later one however long it is on its way.
  const attempt = options.attempt ?? request?.attempt;
  if (command === 'cancel')
    Object.assign(given, { everyAttempt: false, dropWaiting: given.everyAttempt ?? !options.attempt });
  return { command, requestId, commandId, source, ...(attempt && { attempt }), ...given };
}

function noSuchRequest(requestId: string, advice = ''): ActionNeeded {
  return new ActionNeeded(`There is no request ${JSON.stringify(requestId)}.${advice}`);
}
