// Every command, with its fields and their checks. Kafka, the client, HTTP and the command line are driven by this table.
import { z } from 'zod';
import { LIMITS } from '../contract/limits.js';
import type { MessageFor } from '../contract/topics.js';
import type { CommandRecord } from '../contract/types.js';
import { absentFields, count, id, name, optional, optionalText, readerOfKinds } from './fields.js';
import { address, lines, metadata, shipping } from './request-fields.js';

const COMMON = {
  requestId: id,
  /** Makes a repeat get the first answer, also when that was a refusal. */
  commandId: optional(id),
  /** The originating service. All commands of a request must give the same one. */
  source: optional(id),
};
const attempt = count(LIMITS.attempts);

interface Declaration {
  summary: string;
  /** What the client's `outcome` waits for, unless it is told otherwise. */
  goal: string;
  fields: z.ZodRawShape;
  /** The fields that the command line has a flag for, each with the kind of its value and its help. */
  flags: Record<string, readonly [value: 'text' | 'json', help: string]>;
}

export const COMMANDS = {
  reserve: {
    summary: 'hold copies for a new request',
    goal: 'reserved',
    fields: {
      ...COMMON,
      businessType: id,
      address,
      shipping: optional(shipping),
      lines,
      fill: optional(z.enum(['all', 'partial', 'backorder']), 'all'),
      autoConfirm: optional(z.boolean(), false),
      warehouse: optional(name),
      /** For a return: take only copies from this supplier. */
      supplier: optional(name),
      /** Echoed in the events of the request. */
      metadata: metadata.prefault(null),
    },
    flags: {},
  },
  confirm: {
    summary: 'send a reserved request on to packing',
    goal: 'pending-merge',
    fields: { ...COMMON, attempt },
    flags: {},
  },
  cancel: {
    summary: 'undo a request',
    goal: 'cancelled',
    fields: { ...COMMON, attempt, reason: optionalText },
    flags: { reason: ['text', 'goes into the event'] },
  },
  reoutbound: {
    summary: 'start the next attempt of a cancelled, expired or rejected request',
    goal: 'reserved',
    fields: { ...COMMON, attempt, address: optional(address) },
    flags: { address: ['json', 'a new destination, such as {"recipient":"…","line1":"…"}'] },
  },
} as const satisfies Record<string, Declaration>;

export type CommandName = keyof typeof COMMANDS;
export const COMMAND_NAMES = Object.keys(COMMANDS) as CommandName[];

/** A command as the rules get it. The inbox's schema declares the same fields. */
export type Command = Extract<MessageFor<'requests'>, { kind: Capitalize<CommandName> }>;
export type InputOf<Name extends CommandName> = z.input<z.ZodObject<(typeof COMMANDS)[Name]['fields']>>;

export const nameOf = ({ kind }: Pick<Command, 'kind'>) => kind.toLowerCase() as CommandName;

export function isCommand(message: { kind: string }): message is Command {
  return Object.hasOwn(COMMANDS, message.kind.toLowerCase());
}

const shapes = Object.fromEntries(COMMAND_NAMES.map((name) => [name, COMMANDS[name].fields]));
const ABSENT = absentFields(shapes);
const readCommand = readerOfKinds('the command', 'command', shapes);

/** Checks a command and gives its canonical form, which is equal for all spellings of the same content. */
export function parseCommand(value: unknown): Command {
  const { kind, fields } = readCommand(value);
  return { kind: kind.charAt(0).toUpperCase() + kind.slice(1), ...fields } as Command;
}

const salvaged = (schema: z.ZodType<string | null>) => schema.catch(null);
const identity = z.object({
  requestId: id,
  commandId: salvaged(COMMON.commandId),
  source: salvaged(COMMON.source),
  command: salvaged(optional(id, 'reserve')),
});

/** What can be salvaged from an invalid command to tell its sender. Null when it has no usable request id. */
export function identifyCommand(value: unknown) {
  return identity.safeParse(value).data ?? null;
}

/** The public record that `parseCommand` reads back as this command.  */
export function toCommandRecord({ kind, ...fields }: Command): CommandRecord {
  const entries = 'metadata' in fields && {
    metadata: Object.fromEntries(fields.metadata.map(({ key, value }) => [key, value])),
  };
  return { command: nameOf({ kind }), ...ABSENT, ...fields, ...entries } as CommandRecord;
}

export type ReserveInput = InputOf<'reserve'> & { command?: 'reserve' };
export type CommandInput = ReserveInput | { [Name in CommandName]: InputOf<Name> & { command: Name } }[CommandName];
