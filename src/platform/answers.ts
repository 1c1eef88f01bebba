import { z } from 'zod';
import { LIMITS } from '../contract/limits.js';
import { LINE_BREAK_OR_CONTROL } from '../input/fields.js';
import { parseJson } from '../input/json.js';
import type { HttpAnswer } from './http-call.js';
import type { PlatformAnswer, PlatformOrder } from './platform.js';

export type Operation = 'create' | 'cancel' | 'query';

/** A mistaken header must not park an order for days. */
const LONGEST_RETRY_AFTER_MS = 3_600_000;

// What passes here is stored and published, so it keeps to the limits on input.
const text = (bytes: number) =>
  z.string().refine((value) => value !== '' && value.isWellFormed() && Buffer.byteLength(value) <= bytes);
const id = text(LIMITS.idBytes);
const sn = text(LIMITS.snBytes);
// A recovery makes stock from an order's items, and a pool ends an SN at a line break.
const ours = (shape: typeof id) => shape.refine((value) => !LINE_BREAK_OR_CONTROL.test(value));
const item = z.object({ sn: ours(sn), isbn: ours(id), requestId: ours(id), attempt: z.int().nonnegative() });
const trackingNumber = z
  .string()
  .trim()
  .nullish()
  .transform((value) => value || null)
  .pipe(id.nullable());

const orderBody = z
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
const pageBody = z.object({ orders: z.array(orderBody), nextCursor: z.string().min(1).nullable() });
const refusalBody = z.object({ reason: z.string() });

/** What one HTTP answer means. `confidential` is text that a refusal may not pass on. */
export function readAnswer(
  operation: Operation,
  packageId: string,
  answer: HttpAnswer,
  confidential: string[],
): PlatformAnswer {
  switch (`${operation} ${answer.status}`) {
    case 'create 200':
    case 'create 201':
    case 'query 200':
      return readOrder(answer, packageId, null);
    case 'cancel 200':
      return readOrder(answer, packageId, 'cancelled');
    case 'cancel 202':
      return readOrder(answer, packageId, 'open');
    case 'create 422':
    case 'cancel 409':
      return readRefusal(answer, confidential);
    case 'cancel 404':
    case 'query 404':
      return { outcome: 'not-found' };
    default:
      return unknown(describeStatus(answer.status), readRetryAfter(answer.headers['retry-after']));
  }
}

export function readPage(answer: HttpAnswer): { orders: PlatformOrder[]; nextCursor: string | null } {
  if (answer.status !== 200) throw new Error(describeStatus(answer.status));
  const page = readBody(answer, pageBody);
  if (typeof page === 'string') throw new Error(page);
  return page;
}

export function unknown(cause: string, retryAfterMs: number | null = null): PlatformAnswer {
  return { outcome: 'unknown', cause, retryAfterMs };
}

function readOrder(answer: HttpAnswer, packageId: string, status: PlatformOrder['status'] | null): PlatformAnswer {
  const order = readBody(answer, orderBody);
  if (typeof order === 'string') return unknown(order);
  if (order.packageId !== packageId) return unknown(`HTTP ${answer.status} with the order of another package`);
  if (status && order.status !== status) return unknown(`HTTP ${answer.status} with an order that is ${order.status}`);
  return { outcome: 'order', order };
}

/** Only a code is passed on: prose can quote the address in more spellings than a filter could know. */
function readRefusal(answer: HttpAnswer, confidential: string[]): PlatformAnswer {
  const refusal = readBody(answer, refusalBody);
  if (typeof refusal === 'string') return unknown(refusal);
  const lowered = refusal.reason.toLowerCase();
  const isCode = /^[\w.:-]+$/.test(refusal.reason) && !confidential.some((it) => lowered.includes(it.toLowerCase()));
  return { outcome: 'refused', reason: isCode ? refusal.reason.slice(0, LIMITS.idBytes) : 'unspecified' };
}

/** The body, or what is wrong with it in words that quote none of it. */
function readBody<T extends object>(answer: HttpAnswer, shape: z.ZodType<T>): T | string {
  let json: unknown;
  try {
    json = parseJson(answer.body);
  } catch {
    return `HTTP ${answer.status} with a body that is not JSON`;
  }
  const parsed = shape.safeParse(json);
  if (parsed.success) return parsed.data;
  return `HTTP ${answer.status} with a malformed ${parsed.error.issues[0]?.path.join('.') || 'body'}`;
}

function describeStatus(status: number): string {
  if (status === 401 || status === 403) return `HTTP ${status}: check the platform token`;
  if (status === 404 || (status >= 300 && status < 400)) return `HTTP ${status}: check the platform URL`;
  return `HTTP ${status}`;
}

function readRetryAfter(header: string | undefined): number | null {
  if (header === undefined) return null;
  let ms = NaN;
  if (/^\d+$/.test(header)) ms = Number(header) * 1000;
  // Date.parse alone reads "-1" as a year, and the oldest HTTP format, which names no zone, as local time.
  else if (/^[A-Z][a-z]{2}/.test(header)) ms = Date.parse(header.replace(/( GMT)?$/, ' GMT')) - Date.now();
  return Number.isNaN(ms) ? null : Math.min(Math.max(ms, 0), LONGEST_RETRY_AFTER_MS);
}
