// Readers of single fields. Each message starts with the field's name, and only `readChoice` quotes a value.
import { LIMITS } from '../contract/limits.js';
import { BadInput, excerpt } from './bad-input.js';

export type Fields = Readonly<Record<string, unknown>>;

const PLAIN_ID = /^[!-~]+$/;
export const LINE_BREAK_OR_CONTROL = /[\p{Cc}\p{Zl}\p{Zp}]/u;
const CONTROL_IN_TEXT = /[^\P{Cc}\t\n\r]/u;

export const isAbsent = (value: unknown): value is null | undefined => value === null || value === undefined;

export const isObject = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const invalid = (field: string, cause: string) => new BadInput('invalid-field', `${field} ${cause}`);

export const missing = (field: string) => new BadInput('missing-field', `${field} is required`);

export const overLimit = (field: string, limit: number, unit: string) =>
  new BadInput('limit-exceeded', `${field} has more than ${limit} ${unit}`);

function wrongType(value: unknown, field: string, expected: string): BadInput {
  if (isAbsent(value)) return missing(field);
  const names: Record<string, string> = { string: 'text', object: Array.isArray(value) ? 'a list' : 'an object' };
  return invalid(field, `must be ${expected}, not ${names[typeof value] ?? `a ${typeof value}`}`);
}

export function optional<T>(value: unknown, field: string, read: (value: unknown, field: string) => T): T | null {
  return isAbsent(value) ? null : read(value, field);
}

export function readObject(value: unknown, field: string): Fields {
  if (!isObject(value)) throw wrongType(value, field, 'an object');
  if (Object.hasOwn(value, '__proto__')) throw invalid(field, 'must not have the key "__proto__"');
  return value;
}

/** Refuses a field outside `known`, even a null one: a misspelt option must not pass for an absent one. */
export function refuseUnknown(fields: Fields, owner: string, known: ReadonlySet<string>): void {
  for (const key in fields) {
    if (known.has(key)) continue;
    const folded = key.toLowerCase().replace(/[\s_-]/g, '');
    const meant = [...known].find((name) => name.toLowerCase() === folded);
    const hint = meant ? `did you mean "${meant}"?` : `its fields are ${[...known].join(', ')}`;
    throw new BadInput('unknown-field', `${owner} has an unknown field ${excerpt(key)}: ${hint}`);
  }
}

/** Refuses a value in a field that only other kinds of command or operation use. */
export function refuseMisplaced<Kind extends string>(
  fields: Fields,
  kind: Kind,
  usedBy: Readonly<Record<string, readonly Kind[]>>,
): void {
  for (const field in usedBy) {
    const kinds = usedBy[field];
    if (kinds && !isAbsent(fields[field]) && !kinds.includes(kind)) {
      throw invalid(field, `is for ${kinds.join(', ')}, not for ${kind}`);
    }
  }
}

export function readList(value: unknown, field: string, limit: number): readonly unknown[] {
  if (!Array.isArray(value)) throw wrongType(value, field, 'a list');
  if (value.length > limit) throw overLimit(field, limit, 'entries');
  return value;
}

function readString(value: unknown, field: string, maxBytes: number): string {
  if (typeof value !== 'string') throw wrongType(value, field, 'text');
  // A UTF-16 unit takes one to three bytes in UTF-8, so most lengths decide without counting.
  if (value.length > maxBytes || (value.length * 3 > maxBytes && Buffer.byteLength(value) > maxBytes)) {
    throw overLimit(field, maxBytes, 'bytes');
  }
  if (!value.isWellFormed()) throw invalid(field, 'is not well-formed Unicode');
  return value;
}

/** Text that is compared exactly, so it must look like what it is. */
export function readId(value: unknown, field: string, maxBytes: number = LIMITS.idBytes): string {
  const id = readString(value, field, maxBytes);
  if (PLAIN_ID.test(id)) return id;
  if (id === '') throw invalid(field, 'must not be empty');
  if (LINE_BREAK_OR_CONTROL.test(id)) throw invalid(field, 'must not contain a control character or a line break');
  if (id.trim() !== id) throw invalid(field, 'must not start or end with a space');
  return id;
}

/** The name of a warehouse or a supplier. macOS writes accents apart from their letters, which must not make a second one. */
export const readName = (value: unknown, field: string) => readId(readId(value, field).normalize(), field);

export const readSn = (value: unknown, field: string) => readId(value, field, LIMITS.snBytes);

/** Text for people, which may hold tabs and line breaks. */
export function readText(value: unknown, field: string): string {
  const text = readString(value, field, LIMITS.textBytes);
  if (CONTROL_IN_TEXT.test(text)) throw invalid(field, 'must not contain a control character');
  return text;
}

/** Forms send an empty string for what was left out. */
export function readTextOrNull(value: unknown, field: string): string | null {
  const text = optional(value, field, readText);
  return text?.trim() ? text : null;
}

export function readCount(value: unknown, field: string, limit: number): number {
  if (typeof value !== 'number') throw wrongType(value, field, 'a number');
  if (!Number.isInteger(value) || value < 1) throw invalid(field, `must be a whole number from 1, not ${value}`);
  if (value > limit) throw new BadInput('limit-exceeded', `${field} must be at most ${limit}, not ${value}`);
  return value;
}

export function readBoolean(value: unknown, field: string): boolean {
  if (typeof value !== 'boolean') throw wrongType(value, field, 'true or false');
  return value;
}

export function readChoice<T extends string>(value: unknown, field: string, choices: readonly T[]): T {
  if (typeof value !== 'string') throw wrongType(value, field, 'text');
  const choice = choices.find((candidate) => candidate === value);
  if (choice === undefined) throw invalid(field, `must be one of ${choices.join(', ')}, not ${excerpt(value)}`);
  return choice;
}
