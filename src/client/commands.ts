// Sends a command and follows it to its outcome.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { digestOf } from '../digest.js';
import { COMMANDS, nameOf, toCommandRecord, type Command } from '../input/command.js';
import { read } from '../input/fields.js';
import type { Gateway } from '../kafka/gateway.js';
import type { Calls } from './calls.js';
import { OutboundError } from './error.js';
import { Evidence, GOALS } from './outcome.js';
import { historyOf } from './reading.js';
import type { Goal, OutboundEvent, SentCommand } from './types.js';
import type { Watch, Watcher } from './watcher.js';

export async function sendCommand(
  { gateway, watcher, calls }: { gateway: Gateway; watcher: Watcher; calls: Calls },
  given: Command,
  signal: AbortSignal,
): Promise<SentCommand> {
  const commandId = given.commandId ?? idFor(given);
  const command = { ...given, commandId };
  const watch = await watcher.watch(new Evidence(command));
  signal.throwIfAborted();
  await gateway.send('commands', [toCommandRecord(command)]);
  return {
    requestId: command.requestId,
    commandId,
    attempt: watch.evidence.attempt,
    outcome: (until = COMMANDS[nameOf(command)].goal, { timeoutMs } = {}) =>
      calls.run(async (signal) => outcomeOf(gateway, watch, read(z.enum(GOALS), until, 'the goal'), signal), timeoutMs),
  };
}

/** Under a new id, a re-outbound that is sent again after a timeout would be refused as stale. */
function idFor(command: Command): string {
  return command.kind === 'Reoutbound' ? `reoutbound-${digestOf([command.attempt, command.address])}` : randomUUID();
}

async function outcomeOf(gateway: Gateway, watch: Watch, goal: Goal, signal: AbortSignal): Promise<OutboundEvent> {
  const { evidence, bell } = watch;
  signal.addEventListener('abort', bell.ring);
  for (let askedAt = 0; ;) {
    signal.throwIfAborted();
    const verdict = evidence.verdict(goal);
    if (verdict instanceof OutboundError) throw verdict;
    if (verdict && verdict !== 'unproven') return withCopies(gateway, verdict, goal, signal);
    if (watch.failure) throw watch.failure;
    if (verdict === 'unproven' && askedAt < evidence.size) {
      // A repeat is harmless, and is answered with the command's refusal or with the state a second time.
      askedAt = evidence.size;
      await gateway.send('commands', [toCommandRecord(evidence.command)]);
    } else {
      await bell.wait();
    }
  }
}

/** A repeated command is answered with the present state, and those between reserved and shipped list no copies. */
async function withCopies(gateway: Gateway, event: OutboundEvent, goal: Goal, signal: AbortSignal) {
  if ((goal !== 'reserved' && goal !== 'backordered') || event.lines.length > 0) return event;
  const history = await historyOf(gateway, event.requestId, signal);
  return history.findLast(({ type, attempt }) => type === 'reserved' && attempt === event.attempt) ?? event;
}
