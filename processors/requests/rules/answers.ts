// How a repeat of a command is recognised.
import type { Address, InvalidCommand, Line } from '../../../src/contract/types.js';
import { digestOf } from '../../../src/digest.js';
import { isOwnId, type Command } from '../../../src/input/command.js';
import { foldName } from '../../../src/warehouses.js';
import { isStranger, type Answer, type Notice, type Request } from '../request.js';
import { HISTORY_LIMIT, type NoticeFields, type RequestContext } from './context.js';
import { shippingOf } from './destination.js';

/** Of what the command asks for. Neither the order of lines nor the spelling of an ISBN is part of that. */
export function digestOfCommand(command: Command | InvalidCommand): string {
  switch (command.kind) {
    case 'InvalidCommand':
      return command.digest;
    case 'Confirm':
    case 'Erase':
      return digestOf([command.kind, command.attempt]);
    case 'Cancel':
      return digestOf([command.kind, command.attempt], {
        everyAttempt: command.everyAttempt,
        dropWaiting: command.dropWaiting,
      });
    case 'Reoutbound':
      return digestOf([command.kind, command.attempt, command.address && fieldsOf(command.address)], {
        district: command.address?.district,
        warehouses: command.warehouses?.map(foldName),
      });
    case 'Amend': {
      const { attempt, ifVersion, address, shipping, lines, holdUntil, express } = command;
      const destination = [
        address && [...fieldsOf(address), address.district],
        shipping && (shippingOf(shipping) ?? []),
      ];
      return digestOf([command.kind, attempt, ifVersion, ...destination, lines && linesOf(lines), holdUntil, express], {
        warehouses: command.warehouses?.map(foldName),
      });
    }
    case 'Pause':
      // Where no id does, the reason tells a new pause from a retry.
      return digestOf([command.kind, command.attempt, command.ifVersion], {
        reason: !isOwnId(command.commandId) && command.reason,
      });
    case 'Resume':
      return digestOf([command.kind, command.attempt, command.ifVersion]);
    case 'Reserve': {
      const { businessType, address, fill, autoConfirm, warehouse, supplier } = command;

      const { warehouses, split, holdUntil, express } = command;
      const metadata = command.metadata.map(({ key, value }) => [key, value]);
      return digestOf(
        [businessType, fieldsOf(address), fill, autoConfirm, warehouse, supplier, metadata, linesOf(command.lines)],
        {
          district: address.district,
          shipping: shippingOf(command.shipping),
          warehouses,
          unsplit: !split,
          shipAvailable: command.shipAvailable,
          holdUntil,
          express,
        },
      );
    }
  }
}

export function linesOf(lines: Line[]): string[] {
  const textOf = ({ isbn, quantity, sns, grades }: Line) =>
    `${isbn}\n${quantity}\n${sns.toSorted().join('\n')}${grades.length > 0 ? `\t${grades.join('\t')}` : ''}`;
  return lines.map(textOf).sort();
}

function fieldsOf({ recipient, line1, line2, city, region, postalCode, country, phone }: Address): unknown[] {
  return [recipient, line1, line2, city, region, postalCode, country, phone];
}

export function findAnswer(
  { answers }: Request,
  command: Command | InvalidCommand,
  digest: string,
): Answer | undefined {
  const { commandId, source, kind } = command;
  const own = answers.filter((answer) => answer.commandId === commandId && answer.source === source);
  // Without an id, only its content tells any other command from an earlier one.
  const isNamed = commandId !== null || kind === 'Reserve' || kind === 'InvalidCommand';
  return own.find((answer) => answer.digest === digest) ?? own.find((answer) => isNamed && wasErased(answer, command));
}

/** Whether the answer has lost its digest, and may have been to a command of this kind. */
export function wasErased({ digest, kind, notice, commandId }: Answer, command: Command | InvalidCommand): boolean {
  if (digest !== null) return false;
  if (kind) return kind === command.kind;
  const wasInvalid = notice?.reason === 'invalid-command';
  return wasInvalid ? command.kind === 'InvalidCommand' : command.kind === 'Reserve' || isOwnId(commandId);
}

/** The event that said that this cancel, which was accepted, has failed. */
export function failureOf({ timeline }: Pick<Request, 'timeline'>, command: Command | InvalidCommand): Notice | null {
  if (command.kind !== 'Cancel') return null;
  const isItsFailure = ({ type, commandId, attempt, source }: Notice) =>
    type === 'cancel-failed' &&
    commandId === command.commandId &&
    source === command.source &&
    (command.everyAttempt || attempt === command.attempt);
  return timeline.findLast(isItsFailure) ?? null;
}

export function about(command: Command | InvalidCommand): NoticeFields {
  const name = command.kind === 'InvalidCommand' ? command.command : command.kind.toLowerCase();
  return { command: name, commandId: command.commandId, source: command.source };
}

export function remember(
  { request }: RequestContext,
  command: Command | InvalidCommand,
  digest: string,
  outcome: Answer['outcome'],
  notice: Notice | null,
  isFinal = false,
): void {
  const { commandId, source, kind } = command;
  const answer: Answer = { commandId, source, kind, digest, outcome, notice, ...(isFinal && { isFinal }) };
  const earlier = findAnswer(request, command, digest);
  const others = request.answers.filter((other) => other !== earlier);
  const mayGo = (it: Answer) => it.outcome === 'refused' || isStranger(request, it);
  const forgotten =
    others.length < HISTORY_LIMIT ? null : (others.find((it) => mayGo(it) && !it.isFinal) ?? others.find(mayGo));
  request.answers = [...others.filter((other) => other !== forgotten), answer];
}

export const wasTaken = ({ outcome }: Answer) => outcome !== 'refused';
