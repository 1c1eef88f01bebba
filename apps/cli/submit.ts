import { loadRequests, outcomeOf, viewOf } from '../../processors/requests/index.js';
import { chunked, groupBy, required } from '../../src/collections.js';
import type { Goal } from '../../src/contract/goals.js';
import type { Deployment } from '../../src/deployment.js';
import { toCommandRecord, type Command } from '../../src/input/command.js';
import type { Appended } from '../../src/kafka/writer.js';
import { counted, say, sayJson, warn } from './output.js';
import { summarise } from './request-text.js';
import { NO_WORKER_HINT, patiently } from './support.js';

export interface SubmitOptions {
  /** Wait for the outcomes of the commands. */
  wait?: boolean;
  until?: Goal;
  /** Without `wait`, still wait for the answers to the commands. */
  untilHandled?: boolean;
  timeout?: number;
  json?: boolean;
}

const COMMANDS_PER_SEND = 500;
const REQUESTS_PER_READ = 200;

/** Sends commands and prints what became of their requests. Sets exit code 1 when any was refused. */
export async function submit({ gateway, db }: Deployment, commands: Command[], options: SubmitOptions): Promise<void> {
  const { untilHandled, untilOver } = await import('../operations/queries/awaiting.js');

  const byRequest = groupBy(commands, (command) => command.requestId);
  const requestIds = [...byRequest.keys()];
  const waits = options.wait ?? options.untilHandled ?? false;

  await patiently(options.timeout, async (progress, signal) => {
    const appended: Appended[] = [];
    let sent = 0;
    for (const chunk of chunked(commands, COMMANDS_PER_SEND)) {
      appended.push(...(await gateway.send('commands', chunk.map(toCommandRecord))));
      progress.update(`sent ${(sent += chunk.length)} of ${commands.length}`);
    }
    if (!waits) return;
    progress.update(`waiting for ${counted(commands.length, 'command')} to be handled`, NO_WORKER_HINT);
    const onProgress = (count: number) =>
      progress.update(`${count} of ${requestIds.length} ${options.until ?? 'at rest'}`, NO_WORKER_HINT);
    await untilHandled(db, appended, signal);
    if (!options.wait) return;
    await untilOver(db, byRequest, options.until ?? null, { signal, onProgress }).catch((error: unknown) => {
      if (!signal?.aborted) throw error;
      warn('Stopped waiting. Some of these requests are still under way.');
      process.exitCode = 1;
    });
  });
  if (!waits)
    return options.json ? sayJson({ submitted: commands.length }) : say(`Sent ${counted(commands.length, 'command')}.`);

  for (const ids of chunked(requestIds, REQUESTS_PER_READ)) {
    const found = await loadRequests(db, ids);
    for (const id of ids) {
      const request = required(found.get(id), 'request for a handled command');
      const refusals = (byRequest.get(id) ?? [])
        .flatMap((command) => outcomeOf(request, command).refusal ?? [])
        .map(({ command, commandId, reason, detail }) => ({ command, commandId, reason, detail }));
      if (refusals.length > 0) process.exitCode = 1;
      const view = viewOf(request);
      await (options.json ? sayJson({ ...view, refusals }) : say(summarise(view)));
      if (!options.json)
        for (const { command, reason, detail } of refusals) await say(`  ${command} refused (${reason}): ${detail}`);
    }
  }
}
