// How a repeat of a command is recognised.
import type { Address, InvalidCommand } from '../../../src/contract/types.js';
import { digestOf } from '../../../src/digest.js';
import type { Command } from '../../../src/input/command.js';
import type { Answer, Request } from '../request.js';
import { shippingOf } from './destination.js';

/** Of what the command asks for. Neither the order of lines nor the spelling of an ISBN is part of that. */
export function digestOfCommand(command: Command | InvalidCommand): string {
  switch (command.kind) {
    case 'InvalidCommand':
      return command.digest;
    case 'Confirm':
    case 'Cancel':
      return digestOf([command.kind, command.attempt]);
    case 'Reoutbound':
      return digestOf([command.kind, command.attempt, command.address && fieldsOf(command.address)], {
        district: command.address?.district,
      });
    case 'Reserve': {
      const { businessType, address, fill, autoConfirm, warehouse, supplier } = command;
      const lines = command.lines.map(
        ({ isbn, quantity, sns }) => `${isbn}\n${quantity}\n${sns.toSorted().join('\n')}`,
      );
      const metadata = command.metadata.map(({ key, value }) => [key, value]);
      return digestOf(
        [businessType, fieldsOf(address), fill, autoConfirm, warehouse, supplier, metadata, lines.sort()],
        { district: address.district, shipping: shippingOf(command.shipping) },
      );
    }
  }
}

function fieldsOf({ recipient, line1, line2, city, region, postalCode, country, phone }: Address): unknown[] {
  return [recipient, line1, line2, city, region, postalCode, country, phone];
}

export function findAnswer(
  { answers }: Pick<Request, 'answers'>,
  { commandId, source, digest }: Pick<Answer, 'commandId' | 'source' | 'digest'>,
): Answer | undefined {
  return answers.find(
    (answer) => answer.digest === digest && answer.commandId === commandId && answer.source === source,
  );
}
