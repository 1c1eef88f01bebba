// What a request's sender may expect, from its commands and the answers that it got.
import type { OutboundEvent } from '../../src/contract/types.js';
import type { CommandInput, ReserveInput } from '../../src/input/command.js';

export type Wish = ReturnType<typeof wishOf>;

const CHANGES = ['amend', 'pause', 'resume'];
const REFUSALS = ['amend-failed', 'pause-failed', 'command-refused'];

/** The reserve with each accepted change, in the order of sending. A repeat changes nothing. */
export function wishOf(sent: CommandInput[], told: OutboundEvent[]) {
  const reserve = sent[0] as ReserveInput;
  const wish = { ...reserve, recipient: reserve.address.recipient, paused: false, unanswered: [] as string[] };
  const changes = sent.filter(({ command }) => CHANGES.includes(command));
  for (const [id, change] of new Map(changes.map((change) => [change.commandId!, change]))) {
    const answers = told.filter(({ commandId, inReplyTo }) => (inReplyTo ?? commandId) === id);
    if (answers.some(({ type }) => REFUSALS.includes(type))) continue;
    if (!answers.some(({ type, state }) => type === state)) {
      wish.unanswered.push(id);
      continue;
    }
    if (change.command === 'amend') {
      wish.lines = change.lines ?? wish.lines;
      wish.recipient = change.address?.recipient ?? wish.recipient;
    } else wish.paused = change.command === 'pause';
  }
  return wish;
}
