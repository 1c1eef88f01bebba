// What an adapter's answer must be before anything believes it.
import { z } from 'zod';
import { LIMITS } from '../contract/limits.js';
import { LINE_BREAK_OR_CONTROL } from '../input/fields.js';
import type { PlatformAnswer, PlatformOrder } from './platform.js';

export type Operation = 'create' | 'cancel' | 'query';

/** A mistaken wait must not park an order for days. */
const LONGEST_RETRY_AFTER_MS = 3_600_000;
const LONGEST_CAUSE = 300;
const ROWS_PER_PAGE = 10_000;
const CURSOR_BYTES = 2_048;

// What passes here is stored and published, so it keeps to the limits on input.
const text = (bytes: number) =>
  z.string().refine((value) => value !== '' && value.isWellFormed() && Buffer.byteLength(value) <= bytes);
const id = text(LIMITS.idBytes);
const sn = text(LIMITS.snBytes);
// A salvage makes stock from an order's items, and a pool ends an SN at a line break.
const ours = (shape: typeof id) => shape.refine((value) => !LINE_BREAK_OR_CONTROL.test(value));
const item = z.object({ sn: ours(sn), isbn: ours(id), requestId: ours(id), attempt: z.int().nonnegative() });
// Staff type many numbers into one field. Refusing the answer for that would leave copies that have left on sale.
const trackingNumber = z
  .string()
  .trim()
  .nullish()
  .transform((value) => cut(value ?? '', LIMITS.idBytes) || null);

const orderShape = z
  .object({
    packageId: z.string(),
    orderId: id,
    status: z.enum(['open', 'shipped', 'cancelled']),
    items: z.array(item).max(LIMITS.copiesPerPackage),
    shipments: z
      .array(z.object({ trackingNumber, carrier: id.nullable().catch(null), sns: z.array(sn) }))
      .max(LIMITS.copiesPerPackage)
      .refine((shipments) => shipments.reduce((sum, { sns }) => sum + sns.length, 0) <= 2 * LIMITS.copiesPerPackage),
  })
  // Believing this one would put copies that have left back on sale.
  .refine((order) => order.status !== 'cancelled' || order.shipments.length === 0, { path: ['shipments'] });
const answerShape = z.discriminatedUnion('outcome', [
  z.object({ outcome: z.literal('order'), order: z.unknown() }),
  z.object({ outcome: z.literal('refused'), reason: z.string(), sns: z.array(sn).nullish() }),
  z.object({ outcome: z.literal('not-found') }),
  z.object({ outcome: z.literal('unknown'), cause: z.string(), retryAfterMs: z.number().nullable().catch(null) }),
]);

const pageShape = z.object({ cursor: text(CURSOR_BYTES), hasMore: z.boolean() });

function cut(text: string, bytes: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read).toWellFormed();
}

export function unknown(cause: string, retryAfterMs: number | null = null): PlatformAnswer {
  return { outcome: 'unknown', cause, retryAfterMs };
}

/** Throws what is wrong, in words that quote none of it. `confidential` is text that a refusal may not pass on. */
export function checkAnswer(
  operation: Operation,
  packageId: string,
  given: unknown,
  confidential: string[],
): PlatformAnswer {
  const answer = parse(answerShape, given);
  switch (answer.outcome) {
    case 'order': {
      const order = checkOrder(answer.order);
      if (order.packageId !== packageId) throw new Error('an answer with the order of another package');
      return { outcome: 'order', order };
    }
    case 'refused':
      if (operation === 'query') throw new Error('a refusal in answer to a query');
      return {
        outcome: 'refused',
        reason: codeOf(answer.reason, confidential),
        ...(answer.sns && { sns: answer.sns }),
      };
    case 'not-found':
      if (operation === 'create') throw new Error('not-found in answer to a create');
      return answer;
    case 'unknown': {
      const wait = answer.retryAfterMs && Math.min(Math.max(Math.ceil(answer.retryAfterMs), 0), LONGEST_RETRY_AFTER_MS);
      return unknown(causeOf(answer.cause, confidential), wait);
    }
  }
}

export function checkOrder(given: unknown): PlatformOrder {
  return parse(orderShape, given);
}

export function checkPage(given: unknown, rows: string, asked: string | null): unknown {
  if (given === null && asked === null) return null;
  const { cursor, hasMore } = parse(pageShape, given);
  parse(z.object({ [rows]: z.array(z.unknown()).max(ROWS_PER_PAGE) }), given);
  if (hasMore && cursor === asked) throw new Error('the cursor does not advance');
  // As if it had come over HTTP, so that no row has a value that cannot be stored.
  return JSON.parse(
    JSON.stringify(given, (_key, value: unknown) => (typeof value === 'bigint' ? Number(value) : value)),
  );
}

/** An adapter's words as they may be logged and stored: one short line, without the confidential text. */
export function causeOf(words: string, confidential: string[]): string {
  // A platform may quote on one line what it was given on several.
  const quoted = confidential
    .map((text) => text.trim().replace(/[^\w\s]/g, (sign) => `\\u${hex(sign)}`))
    .filter(Boolean)
    .map((text) => text.replace(/\s+/g, '\\s+'));
  const blanked = quoted.length > 0 ? words.replace(new RegExp(quoted.join('|'), 'gi'), '…') : words;
  return blanked
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .slice(0, LONGEST_CAUSE)
    .toWellFormed();
}

const hex = (character: string) => character.charCodeAt(0).toString(16).padStart(4, '0');

/** Only a code is passed on: prose can quote the address in more spellings than a filter could know. */
function codeOf(reason: string, confidential: string[]): string {
  const lowered = reason.toLowerCase();
  const isCode = /^[\w.:-]+$/.test(reason) && !confidential.some((it) => lowered.includes(it.toLowerCase()));
  return isCode ? reason.slice(0, LIMITS.idBytes) : 'unspecified';
}

function parse<T>(shape: z.ZodType<T>, given: unknown): T {
  const parsed = shape.safeParse(given);
  if (parsed.success) return parsed.data;
  throw new Error(`an answer with a malformed ${parsed.error.issues[0]?.path.join('.') || 'body'}`);
}
