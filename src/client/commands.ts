// Sends a command and follows it to its outcome.
import { required } from '../collections.js';
import type { Goal } from '../contract/goals.js';
import { attemptOf, goalOf, readGoal, toCommandRecord, type Command } from '../input/command.js';
import type { Gateway } from '../kafka/gateway.js';
import type { Calls } from './calls.js';
import { Evidence, failureOf } from './outcome.js';
import { historyOf } from './reading.js';
import type { OutboundEvent, SentCommand } from './types.js';
import type { Watch, Watcher } from './watcher.js';

export async function sendCommand(
  { gateway, watcher, calls }: { gateway: Gateway; watcher: Watcher; calls: Calls },
  command: Command,
  signal: AbortSignal,
): Promise<SentCommand<number | null>> {
  const { requestId } = command;
  const watch = await watcher.watch([requestId], new Evidence(command));
  signal.throwIfAborted();
  await gateway.send('commands', [toCommandRecord(command)]);
  return {
    requestId,
    commandId: required(command.commandId, 'command id'),
    attempt: attemptOf(command),
    outcome: (until = 'applied', { timeoutMs } = {}) =>
      calls.run(async (signal) => {
        const goal = goalOf(command, readGoal(until, 'the goal'));
        return withCopies(gateway, await outcomeOf(watch, goal, signal), goal, signal);
      }, timeoutMs),
  };
}

async function outcomeOf(watch: Watch<Evidence>, goal: Goal, signal: AbortSignal): Promise<OutboundEvent> {
  signal.addEventListener('abort', watch.bell.ring);
  for (;;) {
    signal.throwIfAborted();
    const verdict = watch.listener.verdict(goal);
    if (verdict?.is === 'reached') return verdict.event;
    if (verdict) throw failureOf(verdict);
    if (watch.failure) throw watch.failure;
    await watch.bell.wait();
  }
}

/** A repeated command is answered with the present state, and those between reserved and shipped list no copies. */
async function withCopies(gateway: Gateway, event: OutboundEvent, goal: Goal, signal: AbortSignal) {
  if ((goal !== 'reserved' && goal !== 'backordered') || event.lines.length > 0) return event;
  const history = await historyOf(gateway, event.requestId, signal);
  const isEarlier = ({ attempt, version }: OutboundEvent) => attempt === event.attempt && version < event.version;
  return history.findLast((other) => other.lines.length > 0 && isEarlier(other)) ?? event;
}
