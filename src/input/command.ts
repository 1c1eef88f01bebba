// Every command, with its fields and their checks. Kafka, the client, HTTP and the command line are driven by this table.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { GOALS, type Goal } from '../contract/goals.js';
import { LIMITS } from '../contract/limits.js';
import type { MessageFor } from '../contract/topics.js';
import type { Amend, CommandRecord, Line, Pause, Resume } from '../contract/types.js';
import { invalid, missing } from './bad-input.js';
import {
  absentFields,
  count,
  id,
  name,
  optional,
  optionalText,
  preferences,
  read,
  readerOfKinds,
  time,
} from './fields.js';
import { refuseShopEan, type IsbnSettings } from './isbn.js';
import { address, lines, metadata, shipping } from './request-fields.js';

export const TRACEPARENT = /^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$/;

const COMMON = {
  requestId: id,
  /** Makes a repeat get the first answer, also when that was a refusal. */
  commandId: optional(id),
  /** The originating service. All commands of a request must give the same one. */
  source: optional(id),
  /** Who is acting, for the timeline. Over HTTP it is the name of the token. */
  actor: optional(id),
  /** A W3C trace context, which says that a malformed one is passed over. */
  traceparent: optional(z.string().regex(TRACEPARENT)).catch(null),
};
const attempt = count(LIMITS.attempts);
/** Seconds would pass for a time in 1970, and end the hold at once. */
const holdUntil = optional(
  time.refine((at) => at >= Date.UTC(2000, 0), 'is before 2000: a number counts milliseconds'),
);

/** In order of preference. */
const warehouses = optional(preferences(name, LIMITS.warehousesPerRequest));
const WAREHOUSES = { warehouses: ['list', 'those that it may draw on from now, in order: north,south'] } as const;

const CHANGE = {
  ...COMMON,
  commandId: id,
  /** The present one, unless it is given. */
  attempt: optional(attempt),
  /** Refuses the command unless the request has this version. */
  ifVersion: optional(count(2 ** 31 - 1)),
};
const IF_VERSION = { ifVersion: ['number', 'refuse it unless the request has this version'] } as const;

export type Flag = readonly [value: 'text' | 'list' | 'json' | 'number' | 'time' | 'switch', help: string];

interface Declaration {
  summary: string;
  /** The state that it asks for, or `applied` if it asks for none. */
  goal: Goal;
  fields: z.ZodRawShape;
  /** For what no single field shows. Throws BadInput. */
  check?: (fields: Record<string, unknown>) => void;
  /** The fields that the command line has a flag for, each with the kind of its value and its help. */
  flags: Record<string, Flag>;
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
      /** A backorder sends what is there now, and the rest as it arrives. */
      shipAvailable: optional(z.boolean(), false),
      autoConfirm: optional(z.boolean(), false),
      warehouse: optional(name),
      /** In place of `warehouse`. */
      warehouses,
      /** False keeps the request to one of its warehouses. */
      split: optional(z.boolean(), true),
      /** Until when the copies wait for a confirm. */
      holdUntil,
      /** Seals its package without waiting for the packing window. */
      express: optional(z.boolean(), false),
      /** For a return: take only copies from this supplier. */
      supplier: optional(name),
      /** Echoed in the events of the request. */
      metadata: metadata.prefault(null),
    },
    check({ warehouse, warehouses, shipAvailable, fill, split }) {
      if (shipAvailable && fill !== 'backorder') throw invalid('shipAvailable', 'is for fill backorder');
      if (shipAvailable && !split)
        throw invalid('shipAvailable', 'sends several parcels, so it cannot go with split false');
      if (warehouse && warehouses) throw invalid('warehouses', 'is in place of warehouse: give one of them');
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
    fields: {
      ...COMMON,
      attempt: optional(attempt),
      reason: optionalText,
      /** Ends the present attempt, whichever that is, and all commands that wait. */
      everyAttempt: optional(z.boolean(), false),
      /** Ends all commands that wait too, but no other attempt than the one that it names. */
      dropWaiting: optional(z.boolean(), false),
    },
    check({ attempt, everyAttempt }) {
      if (attempt === null && !everyAttempt) throw missing('attempt');
    },
    flags: {
      reason: ['text', 'goes into the event'],
      everyAttempt: ['switch', 'also end what waits (the default without --attempt)'],
    },
  },
  reoutbound: {
    summary:
      'start the next attempt of a cancelled, expired or rejected request, or send the rest of one that ended short',
    goal: 'reserved',
    fields: { ...COMMON, attempt, address: optional(address), warehouses },
    flags: { address: ['json', 'a new destination, such as {"recipient":"…","line1":"…"}'], ...WAREHOUSES },
  },
  amend: {
    summary: 'change a live request, which keeps its copies',
    goal: 'applied',
    fields: {
      ...CHANGE,
      address: optional(address),
      /** An empty one takes the present one away. */
      shipping: optional(shipping),
      /** The whole new list. */
      lines: optional(lines),
      warehouses,
      holdUntil,
      express: optional(z.boolean()),
    },
    check({ address, shipping, lines, warehouses, holdUntil, express }) {
      if ((address ?? shipping ?? lines ?? warehouses ?? holdUntil ?? express) === null)
        throw missing('one of address, shipping, lines, warehouses, holdUntil and express');
    },
    flags: {
      address: ['json', 'a new destination, such as {"recipient":"…","line1":"…"}'],
      shipping: ['json', 'such as {"carrier":"…","service":"…","note":"…"}'],
      lines: ['json', 'the whole new list, such as [{"isbn":"…","quantity":1}]'],
      ...WAREHOUSES,
      holdUntil: ['time', 'until when the copies wait for a confirm: a date, or 2h from now'],
      express: ['switch', 'seal its package without waiting for the packing window'],
      ...IF_VERSION,
    },
  },
  pause: {
    summary: 'keep a request and its copies where they are, and withdraw its orders',
    goal: 'applied',
    fields: { ...CHANGE, reason: optionalText },
    flags: { reason: ['text', 'shown while it is paused'], ...IF_VERSION },
  },
  resume: { summary: 'let a paused request go on', goal: 'applied', fields: CHANGE, flags: IF_VERSION },
  erase: {
    summary: 'remove the recipient, address, phone and shipping note of finished requests, for good',
    goal: 'applied',
    fields: { ...COMMON, attempt: optional(attempt) },
    flags: {},
  },
} as const satisfies Record<string, Declaration>;

export type CommandName = keyof typeof COMMANDS;
export const COMMAND_NAMES = Object.keys(COMMANDS) as CommandName[];

/** A command as the rules get it. The inbox's schema declares the same fields. */
export type Command = Extract<MessageFor<'requests'>, { kind: Capitalize<CommandName> }>;
export type InputOf<Name extends CommandName> = z.input<z.ZodObject<(typeof COMMANDS)[Name]['fields']>>;

export const nameOf = ({ kind }: Pick<Command, 'kind'>) => kind.toLowerCase() as CommandName;

/** These change a live attempt, one after another. */
export function isChange(command: { kind: string }): command is Amend | Pause | Resume {
  return command.kind === 'Amend' || command.kind === 'Pause' || command.kind === 'Resume';
}

export function endsWaiting(command: Command): boolean {
  return command.kind === 'Cancel' && (command.everyAttempt || command.dropWaiting);
}

const MADE_UP = 'made-up:';

/** For a call that gives no id. It finds the call's answer, but tells no retry from a new wish, so it counts as none. */
export const madeUpId = () => MADE_UP + randomUUID();
export const withId = (command: Command): Command => ({ ...command, commandId: command.commandId ?? madeUpId() });
export const isOwnId = (commandId: string | null) => commandId !== null && !commandId.startsWith(MADE_UP);

/** The attempt that it starts or is about. Null when that is whichever the request is at. */
export function attemptOf(command: Command): number | null {
  if (command.kind === 'Reserve') return 1;
  if (command.kind === 'Reoutbound') return command.attempt + 1;
  return command.kind === 'Cancel' && command.everyAttempt ? null : command.attempt;
}

const goal = z.enum(GOALS);
export const readGoal = (value: unknown, field: string): Goal => read(goal, value, field);

/** A command that asks for a state is applied when it has reached that. */
export function goalOf(command: Command, until: Goal): Goal {
  return until === 'applied' ? COMMANDS[nameOf(command)].goal : until;
}

export function isCommand(message: { kind: string }): message is Command {
  return Object.hasOwn(COMMANDS, message.kind.toLowerCase());
}

const shapes = Object.fromEntries(COMMAND_NAMES.map((name) => [name, COMMANDS[name].fields]));
const ABSENT = absentFields(shapes);
const readCommand = readerOfKinds('the command', 'command', shapes);

/** Checks a command and gives its canonical form, which is equal for all spellings of the same content. */
export function parseCommand(value: unknown, settings: IsbnSettings = {}): Command {
  const { kind, fields } = readCommand(value);
  (COMMANDS[kind as CommandName] as Declaration).check?.(fields);
  for (const { isbn } of (fields.lines ?? []) as Line[]) refuseShopEan(isbn, settings);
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
