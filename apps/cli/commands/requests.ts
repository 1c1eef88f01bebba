import { randomUUID } from 'node:crypto';
import type { Command } from 'commander';
import { findRequest } from '../../../processors/requests/index.js';
import { LIMITS } from '../../../src/contract/limits.js';
import { ActionNeeded } from '../../../src/errors.js';
import {
  COMMAND_NAMES,
  COMMANDS,
  parseCommand,
  type Command as RequestCommand,
  type CommandName,
} from '../../../src/input/command.js';
import { parseJson } from '../../../src/input/json.js';
import { counted, say, sayJson, warn } from '../output.js';
import { RowReport } from '../row-report.js';
import { describeRequest } from '../request-text.js';
import { submit, type SubmitOptions } from '../submit.js';
import { fileSettings, jsonOption, timeoutOption, wholeNumber, withDeployment } from '../support.js';

interface ChangeOptions extends SubmitOptions {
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
    .option('--skip-invalid', 'send the valid lines of a file that has bad ones')
    .option('--encoding <name>', 'for a file that is not UTF-8, UTF-16 or GBK')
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

  for (const name of COMMAND_NAMES) if (name !== 'reserve') addChange(program, name);
}

async function submitFile(file: string, options: SubmitOptions & { skipInvalid?: boolean; encoding?: string }) {
  const { readCommandFile } = await import('../../../src/files/command-file.js');
  const commands: RequestCommand[] = [];
  const report = new RowReport('line');
  let invalid = 0;
  for await (const entry of readCommandFile(file, { ...options, ...fileSettings(), onNotice: warn })) {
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

function addChange(program: Command, command: CommandName): void {
  const flags = Object.entries<readonly [string, string]>(COMMANDS[command].flags);
  const change = program.command(command).description(COMMANDS[command].summary).argument('<request>');
  for (const [field, [value, help]] of flags)
    change.option(`--${field.replace(/[A-Z]/g, '-$&').toLowerCase()} <${value}>`, help);
  change
    .option('--attempt <number>', 'the attempt that is meant (default: the present one)', wholeNumber(LIMITS.attempts))
    .option('--source <name>', "the service that the request belongs to (default: the request's)")
    .option('--command-id <id>', 'makes running this again a repeat (default: a new one)')
    .option('--wait', 'until the request is at rest, not only until the command is handled')
    .addOption(timeoutOption())
    .addOption(jsonOption())
    .action((requestId: string, options: ChangeOptions) =>
      withDeployment(async (deployment) => {
        const request = await findRequest(deployment.db, requestId);
        const attempt = options.attempt ?? request?.attempt;
        if (!attempt)
          throw noSuchRequest(requestId, ' To send the command ahead of its reserve, give --attempt and its --source.');
        const { commandId = randomUUID() } = options;
        const given = flags.map(
          ([field, [value]]) =>
            [
              field,
              value === 'json' && typeof options[field] === 'string' ? parseJson(options[field]) : options[field],
            ] as const,
        );
        // An operator acts for whichever service owns the request.
        const fields = { command, requestId, source: options.source ?? request?.source, ...Object.fromEntries(given) };
        const commands = [parseCommand({ ...fields, attempt, commandId }, deployment.config)];
        // A cancel that names no attempt means all of them, also those that a waiting reoutbound will start.
        const waiting = command === 'cancel' && !options.attempt ? (request?.waitingCommands ?? []) : [];
        for (const later of new Set(waiting.filter((it) => it.command === 'reoutbound').map((it) => it.attempt + 1))) {
          commands.push(parseCommand({ ...fields, attempt: later, commandId: `${commandId}/${later}` }));
        }
        await submit(deployment, commands, { ...options, untilHandled: true });
      }),
    );
}

function noSuchRequest(requestId: string, advice = ''): ActionNeeded {
  return new ActionNeeded(`There is no request ${JSON.stringify(requestId)}.${advice}`);
}
