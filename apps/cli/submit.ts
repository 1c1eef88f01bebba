import { loadRequests, viewOf } from '../../processors/requests/index.js';
import { Watcher, type Watch } from '../../src/client/watcher.js';
import { chunked, groupBy, required } from '../../src/collections.js';
import type { Goal } from '../../src/contract/goals.js';
import type { Deployment } from '../../src/deployment.js';
import { toCommandRecord, withId, type Command } from '../../src/input/command.js';
import type { Appended } from '../../src/kafka/writer.js';
import { untilLogged } from '../../src/mongo/logged.js';
import { CommandWait } from '../operations/queries/command-wait.js';
import { counted, say, sayJson, warn } from './output.js';
import { describeCancelled, summarise } from './request-text.js';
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

/** Sends commands and prints what became of their requests. Sets exit code 1 when any was refused. */
export async function submit({ gateway, db }: Deployment, commands: Command[], options: SubmitOptions): Promise<void> {
  const { REQUESTS_PER_READ, untilAnswered, untilHandled, untilOver } =
    await import('../operations/queries/awaiting.js');

  const waits = options.wait ?? options.untilHandled ?? false;
  const watcher = new Watcher(gateway);
  const watches: Watch<CommandWait>[] = [];
  const byRequest = () => groupBy(watches, ({ listener }) => listener.command.requestId);

  await patiently(options.timeout, async (progress, signal) => {
    const appended: Appended[] = [];
    let sent = 0;
    for (const chunk of chunked(waits ? commands.map(withId) : commands, COMMANDS_PER_SEND)) {
      for (const command of waits ? chunk : [])
        watches.push(await watcher.watch([command.requestId], new CommandWait(command, options.until ?? null)));
      appended.push(...(await gateway.send('commands', chunk.map(toCommandRecord))));
      progress.update(`sent ${(sent += chunk.length)} of ${commands.length}`);
    }
    if (!waits) return;
    progress.update(`waiting for ${counted(commands.length, 'command')} to be handled`, NO_WORKER_HINT);
    await untilHandled(db, appended, signal);
    await untilAnswered(watches, signal);
    if (!options.wait) return;
    const requests = byRequest();
    const onProgress = (count: number) =>
      progress.update(`${count} of ${requests.size} ${options.until ?? 'at rest'}`, NO_WORKER_HINT);
    await untilOver(db, requests, { signal, onProgress }).catch((error: unknown) => {
      if (!signal?.aborted) throw error;
      warn('Stopped waiting. Some of these requests are still under way.');
      process.exitCode = 1;
    });
  }).finally(() => watcher.close());
  if (!waits)
    return options.json ? sayJson({ submitted: commands.length }) : say(`Sent ${counted(commands.length, 'command')}.`);

  for (const some of chunked(byRequest(), REQUESTS_PER_READ)) {
    const ids = some.map(([id]) => id);
    const found = await loadRequests(db, ids);
    await untilLogged(db, ids);
    for (const [id, own] of some) {
      const view = viewOf(required(found.get(id), 'request for a handled command'));
      // Two commands with one id are named by the same event.
      const notices = new Set(own.flatMap(({ listener }) => listener.refusalAt(view) ?? []));
      const refusals = [...notices].map(({ command, commandId, reason, detail }) => ({
        command,
        commandId,
        reason,
        detail,
      }));
      if (refusals.length > 0) process.exitCode = 1;
      await (options.json ? sayJson({ ...view, refusals }) : say(summarise(view)));
      if (options.json) continue;
      for (const { command, reason, detail } of refusals) await say(`  ${command} refused (${reason}): ${detail}`);
      if (refusals.some(({ reason }) => reason === 'partly-cancelled'))
        for (const line of describeCancelled(view)) await say(line);
    }
  }
}
