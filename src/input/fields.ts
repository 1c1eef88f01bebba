// The fields that inputs are made of, and how zod's complaints about them become messages.
import { z } from 'zod';
import { required } from '../collections.js';
import { LIMITS } from '../contract/limits.js';
import { BadInput, excerpt, invalid, overLimit, type BadInputReason } from './bad-input.js';
import { parseIsbnOrShopEan } from './isbn.js';
import { readTime } from './time.js';

const PLAIN_ID = /^[!-~]+$/;
export const LINE_BREAK_OR_CONTROL = /[\p{Cc}\p{Zl}\p{Zp}]/u;
const CONTROL_IN_TEXT = /[^\P{Cc}\t\n\r]/u;
const EXPECTED: Record<string, string> = {
  string: 'text',
  array: 'a list',
  object: 'an object',
  record: 'an object',
  boolean: 'true or false',
};

/** Checks a value, and gives its canonical form. Throws BadInput, whose message starts with the name of the field. */
export function read<Schema extends z.ZodType>(schema: Schema, value: unknown, name: string): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issues = schema.safeParse(value, { reportInput: true, error: explain }).error?.issues ?? [];
  // A misspelt field is the cause of one that is missing.
  const issue = required(issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0], 'issue');
  const reason =
    issue.code === 'unrecognized_keys' ? 'unknown-field' : isAbsence(issue) ? 'missing-field' : 'invalid-field';
  const place = issue.path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('');
  const subject = place.slice(1).replaceAll('].', ']: ') || name;
  const given = issue.code === 'custom' ? (issue.params as { reason?: BadInputReason } | undefined)?.reason : null;
  throw new BadInput(given ?? reason, subject + (/^[:[]/.test(issue.message) ? '' : ' ') + issue.message);
}

const isAbsence = ({ input }: { input?: unknown }) => input === null || input === undefined;

/** It quotes no value but a wrong choice, since any other may be part of an address. */
function explain(issue: z.core.$ZodRawIssue): string | undefined {
  const { input } = issue;
  if (isAbsence(issue)) return 'is required';
  if (issue.code === 'invalid_value' && typeof input === 'string')
    return `must be one of ${issue.values.join(', ')}, not ${excerpt(input)}`;
  const expected = issue.code === 'invalid_type' ? issue.expected : 'string';
  const [wanted, found] = [expected, Array.isArray(input) ? 'array' : typeof input];
  return `must be ${EXPECTED[wanted] ?? `a ${wanted}`}, not ${(found !== 'boolean' && EXPECTED[found]) || `a ${found}`}`;
}

/** A step that may throw BadInput, with a message that leaves out the name of the field. */
export function checked<Input, Output>(step: (value: Input) => Output) {
  return (value: Input, context: z.RefinementCtx): Output => {
    try {
      return step(value);
    } catch (error) {
      if (!(error instanceof BadInput)) throw error;
      context.addIssue({ code: 'custom', message: error.message, params: { reason: error.reason } });
      return z.NEVER;
    }
  };
}

/** Absent and null are the same, as Avro has it. */
export function optional<Schema extends z.ZodType, const Usual = null>(schema: Schema, usual: Usual = null as Usual) {
  return schema.nullish().transform((value) => (value ?? usual) as z.output<Schema> | Usual);
}

/** Refuses an unknown field, even a null one: a misspelt option must not pass for an absent one. */
export function record<Shape extends z.ZodRawShape>(shape: Shape, noun = '') {
  const known = Object.keys(shape);
  return z.strictObject(shape, {
    error(issue) {
      if (issue.code !== 'unrecognized_keys') return undefined;
      const [key = ''] = issue.keys;
      const meant = known.find(
        (name) => name.toLowerCase().replaceAll('_', '') === key.toLowerCase().replace(/[\s_-]/g, ''),
      );
      const hint = meant ? `did you mean "${meant}"?` : `its fields are ${known.join(', ')}`;
      return `${noun && `: ${noun} `}has an unknown field ${excerpt(key)}: ${hint}`;
    },
  });
}

/** Reads records of several kinds, told apart by one field. The first kind is the usual one. */
export function readerOfKinds<Kind extends string>(noun: string, tag: string, shapes: Record<Kind, z.ZodRawShape>) {
  const kinds = Object.keys(shapes) as [Kind, ...Kind[]];
  const fields = [...new Set(kinds.flatMap((kind) => Object.keys(shapes[kind])))];
  const ofAnyKind = record({
    [tag]: optional(z.enum(kinds), kinds[0]),
    ...Object.fromEntries(fields.map((field) => [field, z.unknown().optional()])),
  });
  const schemas = new Map(kinds.map((kind) => [kind, z.compile(z.object(shapes[kind]))]));
  return (value: unknown) => {
    const given = read(ofAnyKind, value, noun) as Record<string, unknown>;
    const kind = given[tag] as Kind;
    const misplaced = fields.find((field) => !(field in shapes[kind]) && (given[field] ?? null) !== null);
    if (!misplaced) return { kind, fields: read(required(schemas.get(kind), 'schema'), given, noun) };
    throw invalid(
      misplaced,
      `is for ${kinds.filter((other) => misplaced in shapes[other]).join(', ')}, not for ${kind}`,
    );
  };
}

/** Every field of any kind, as null. */
export function absentFields(shapes: Record<string, z.ZodRawShape>): Record<string, null> {
  return Object.fromEntries(Object.values(shapes).flatMap((shape) => Object.keys(shape).map((field) => [field, null])));
}

export const anyFields = z.looseObject({});

/** The length is checked first, so that no time goes into the items of a huge list. */
export function list<Item extends z.ZodType>(item: Item, limit: number) {
  const bounded = (value: readonly z.input<Item>[]) => {
    if (Array.isArray(value) && value.length > limit) throw overLimit('', limit, 'entries');
    return value as z.input<Item>[];
  };
  return z.transform(checked(bounded)).pipe(z.array(item));
}

/** Names in order of preference. */
export function preferences(item: typeof name, limit: number) {
  return list(item, limit)
    .refine((items) => items.length > 0, 'must not be empty')
    .transform((items) => [...new Set(items)]);
}

function checkString(value: string, maxBytes: number): string {
  // A UTF-16 unit takes one to three bytes in UTF-8, so most lengths decide without counting.
  if (value.length > maxBytes || (value.length * 3 > maxBytes && Buffer.byteLength(value) > maxBytes))
    throw overLimit('', maxBytes, 'bytes');
  if (!value.isWellFormed()) throw invalid('', 'is not well-formed Unicode');
  return value;
}

function checkId(value: string, maxBytes: number = LIMITS.idBytes): string {
  if (PLAIN_ID.test(checkString(value, maxBytes))) return value;
  if (value === '') throw invalid('', 'must not be empty');
  if (LINE_BREAK_OR_CONTROL.test(value)) throw invalid('', 'must not contain a control character or a line break');
  if (value.trim() !== value) throw invalid('', 'must not start or end with a space');
  return value;
}

function checkText(value: string): string {
  if (CONTROL_IN_TEXT.test(checkString(value, LIMITS.textBytes)))
    throw invalid('', 'must not contain a control character');
  return value;
}

/** Text that is compared exactly, so it must look like what it is. */
export const id = z.string().transform(checked((value) => checkId(value)));
export const sn = z.string().transform(checked((value) => checkId(value, LIMITS.snBytes)));
/** Of a warehouse or a supplier. macOS writes accents apart from their letters, which must not make a second one. */
export const name = z.string().transform(checked((value) => checkId(checkId(value).normalize())));
/** Text for people, which may hold tabs and line breaks. */
export const text = z.string().transform(checked(checkText));
/** Forms send an empty string for what was left out. */
export const optionalText = text.nullish().transform((value) => (value?.trim() ? value : null));
export const requiredText = text.refine((value) => value.trim() !== '', {
  error: 'is required',
  params: { reason: 'missing-field' },
});

/** A schema knows no settings, so its reader must follow it with `refuseShopEan`. */
export const isbn = z.transform(
  checked((value: string) => {
    try {
      return parseIsbnOrShopEan(value);
    } catch (error) {
      throw error instanceof BadInput ? new BadInput(error.reason, error.message.replace(/^isbn /, '')) : error;
    }
  }),
);

export const count = (limit: number) =>
  z.number().transform(
    checked((value) => {
      if (!Number.isInteger(value) || value < 1) throw invalid('', `must be a whole number from 1, not ${value}`);
      if (value > limit) throw new BadInput('limit-exceeded', `must be at most ${limit}, not ${value}`);
      return value;
    }),
  );

/** ISO 8601 text, a Date or milliseconds since 1970. */
export const time = z.transform(checked((value: string | number | Date) => readTime(value, '')));
