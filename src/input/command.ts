import { LIMITS } from '../contract/limits.js';
import type {
  Address,
  Cancel,
  CommandRecord,
  Confirm,
  Fill,
  InvalidCommand,
  MetadataEntry,
  Reoutbound,
  Reserve,
} from '../contract/types.js';
import { BadInput, excerpt } from './bad-input.js';
import {
  invalid,
  isAbsent,
  isObject,
  missing,
  optional,
  overLimit,
  readBoolean,
  readChoice,
  readCount,
  readId,
  readName,
  readObject,
  readText,
  readTextOrNull,
  refuseMisplaced,
  refuseUnknown,
} from './fields.js';
import { type LineInput, readLines } from './lines.js';

export type { LineInput };

export type Command = Reserve | Confirm | Cancel | Reoutbound;

export type AddressInput = Pick<Address, 'recipient' | 'line1'> & Partial<Address>;

interface CommonInput {
  requestId: string;
  /** Makes a repeat get the first answer, also when that was a refusal. */
  commandId?: string | null;
  /** The originating service. All commands of a request must give the same one. */
  source?: string | null;
}

export interface ReserveInput extends CommonInput {
  command?: 'reserve';
  businessType: string;
  address: AddressInput;
  lines: readonly LineInput[];
  fill?: Fill | null;
  autoConfirm?: boolean | null;
  warehouse?: string | null;
  /** For a return: take only copies from this supplier. */
  supplier?: string | null;
  /** Echoed in the events of the request. */
  metadata?: Readonly<Record<string, string>> | null;
}

export interface ConfirmInput extends CommonInput {
  command: 'confirm';
  attempt: number;
}

export interface CancelInput extends CommonInput {
  command: 'cancel';
  attempt: number;
  reason?: string | null;
}

export interface ReoutboundInput extends CommonInput {
  command: 'reoutbound';
  /** The attempt that is replaced. */
  attempt: number;
  address?: AddressInput | null;
}

export type CommandInput = ReserveInput | ConfirmInput | CancelInput | ReoutboundInput;

const COMMANDS = ['reserve', 'confirm', 'cancel', 'reoutbound'] as const;
const FILLS: readonly Fill[] = ['all', 'partial', 'backorder'];

const USED_BY = {
  attempt: ['confirm', 'cancel', 'reoutbound'],
  businessType: ['reserve'],
  address: ['reserve', 'reoutbound'],
  lines: ['reserve'],
  fill: ['reserve'],
  autoConfirm: ['reserve'],
  warehouse: ['reserve'],
  supplier: ['reserve'],
  metadata: ['reserve'],
  reason: ['cancel'],
} as const;
const COMMAND_FIELDS = new Set(['command', 'requestId', 'commandId', 'source', ...Object.keys(USED_BY)]);
const ADDRESS_FIELDS = new Set(['recipient', 'line1', 'line2', 'city', 'region', 'postalCode', 'country', 'phone']);

/** Checks a command and gives its canonical form, which is equal for all spellings of the same content. */
export function parseCommand(value: unknown): Command {
  const fields = readObject(value, 'the command');
  refuseUnknown(fields, 'the command', COMMAND_FIELDS);
  const command = readChoice(fields.command ?? 'reserve', 'command', COMMANDS);
  refuseMisplaced(fields, command, USED_BY);

  const requestId = readId(fields.requestId, 'requestId');
  const commandId = optional(fields.commandId, 'commandId', readId);
  const source = optional(fields.source, 'source', readId);
  if (command === 'reserve') {
    return {
      kind: 'Reserve',
      requestId,
      commandId,
      source,
      businessType: readId(fields.businessType, 'businessType'),
      address: readAddress(fields.address),
      lines: readLines(fields.lines),
      fill: readChoice(fields.fill ?? 'all', 'fill', FILLS),
      autoConfirm: readBoolean(fields.autoConfirm ?? false, 'autoConfirm'),
      warehouse: optional(fields.warehouse, 'warehouse', readName),
      supplier: optional(fields.supplier, 'supplier', readName),
      metadata: optional(fields.metadata, 'metadata', readMetadata) ?? [],
    };
  }

  const target = { requestId, commandId, source, attempt: readCount(fields.attempt, 'attempt', LIMITS.attempts) };
  switch (command) {
    case 'confirm':
      return { kind: 'Confirm', ...target };
    case 'cancel':
      return { kind: 'Cancel', ...target, reason: readTextOrNull(fields.reason, 'reason') };
    case 'reoutbound':
      return { kind: 'Reoutbound', ...target, address: optional(fields.address, 'address', readAddress) };
  }
}

function readAddress(value: unknown): Address {
  const fields = readObject(value, 'address');
  refuseUnknown(fields, 'address', ADDRESS_FIELDS);
  const recipient = readTextOrNull(fields.recipient, 'address.recipient');
  if (recipient === null) throw missing('address.recipient');
  const line1 = readTextOrNull(fields.line1, 'address.line1');
  if (line1 === null) throw missing('address.line1');
  return {
    recipient,
    line1,
    line2: readTextOrNull(fields.line2, 'address.line2'),
    city: readTextOrNull(fields.city, 'address.city'),
    region: readTextOrNull(fields.region, 'address.region'),
    postalCode: readTextOrNull(fields.postalCode, 'address.postalCode'),
    country: readTextOrNull(fields.country, 'address.country'),
    phone: readTextOrNull(fields.phone, 'address.phone'),
  };
}

function readMetadata(value: unknown): MetadataEntry[] {
  const fields = readObject(value, 'metadata');
  // A Map or a Date has no keys of its own, and would pass for empty.
  if (Object.prototype.toString.call(fields) !== '[object Object]') throw invalid('metadata', 'must be a plain object');
  const keys = Object.keys(fields);
  if (keys.length > LIMITS.metadataEntries) throw overLimit('metadata', LIMITS.metadataEntries, 'entries');
  return keys
    .filter((key) => !isAbsent(fields[key]))
    .sort()
    .map((key) => ({ key: readId(key, 'a metadata key'), value: readText(fields[key], `metadata ${excerpt(key)}`) }));
}

/** What can be salvaged from an invalid command to tell its sender. Null when it has no usable request id. */
export function identifyCommand(
  value: unknown,
): Pick<InvalidCommand, 'requestId' | 'commandId' | 'source' | 'command'> | null {
  if (!isObject(value)) return null;
  const requestId = salvageId(value.requestId);
  if (requestId === null) return null;
  return {
    requestId,
    commandId: salvageId(value.commandId),
    source: salvageId(value.source),
    command: salvageId(value.command ?? 'reserve'),
  };
}

function salvageId(value: unknown): string | null {
  try {
    return optional(value, 'id', readId);
  } catch (error) {
    if (error instanceof BadInput) return null;
    throw error;
  }
}

/** The public record that `parseCommand` reads back as this command. */
export function toCommandRecord(command: Command): CommandRecord {
  const reserve = command.kind === 'Reserve' ? command : null;
  return {
    command: command.kind.toLowerCase(),
    requestId: command.requestId,
    commandId: command.commandId,
    source: command.source,
    attempt: 'attempt' in command ? command.attempt : null,
    businessType: reserve && reserve.businessType,
    address: 'address' in command ? command.address : null,
    lines:
      reserve && reserve.lines.map(({ isbn, quantity, sns }) => ({ isbn, quantity, sns: sns.length > 0 ? sns : null })),
    fill: reserve && reserve.fill,
    autoConfirm: reserve && reserve.autoConfirm,
    warehouse: reserve && reserve.warehouse,
    supplier: reserve && reserve.supplier,
    metadata: reserve && Object.fromEntries(reserve.metadata.map(({ key, value }) => [key, value])),
    reason: 'reason' in command ? command.reason : null,
  };
}
