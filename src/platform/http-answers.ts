// What an HTTP answer means. What its body holds is left to the guard, as for any adapter.
import { z } from 'zod';
import { parseJson } from '../input/json.js';
import { unknown, type Operation } from './answers.js';
import type { HttpAnswer } from './http-call.js';

const pageBody = z.object({ orders: z.array(z.unknown()), nextCursor: z.string().min(1).nullable() });

export function readAnswer(operation: Operation, answer: HttpAnswer): unknown {
  switch (`${operation} ${answer.status}`) {
    case 'create 200':
    case 'create 201':
    case 'query 200':
      return { outcome: 'order', order: readBody(answer) };
    case 'cancel 200':
      return readCancelled(answer, ['open', 'shipped']);
    case 'cancel 202':
      return readCancelled(answer, ['cancelled', 'shipped']);
    case 'create 422':
    case 'cancel 409': {
      const { reason, sns } = readBody(answer) ?? {};
      return { outcome: 'refused', reason, sns };
    }
    case 'cancel 404':
    case 'query 404':
      return { outcome: 'not-found' };
    default:
      return unknown(describeStatus(answer.status), readRetryAfter(answer.headers['retry-after']));
  }
}

export function readPage(answer: HttpAnswer): z.infer<typeof pageBody> {
  if (answer.status !== 200) throw new Error(describeStatus(answer.status));
  const { data, error } = pageBody.safeParse(readBody(answer));
  if (data) return data;
  throw new Error(`an answer with a malformed ${error.issues[0]?.path.join('.') || 'body'}`);
}

/** A platform that does not know these routes may answer the first call in any way. */
export function readStockPage(answer: HttpAnswer, rows: string, isFirst: boolean): unknown {
  const { status, body } = answer;
  const mayPass = status === 408 || status === 429 || (status >= 500 && status !== 501);
  if (isFirst && !mayPass && (status !== 200 || !body.includes(`"${rows}"`))) return null;
  if (status !== 200) throw new Error(describeStatus(status));
  return readBody(answer);
}

function readCancelled(answer: HttpAnswer, contradictions: string[]): unknown {
  const order = readBody(answer);
  const status = contradictions.find((it) => it === order?.status);
  return status ? unknown(`HTTP ${answer.status} with an order that is ${status}`) : { outcome: 'order', order };
}

function readBody(answer: HttpAnswer): Record<string, unknown> | null {
  try {
    return parseJson(answer.body) as Record<string, unknown> | null;
  } catch {
    throw new Error(`HTTP ${answer.status} with a body that is not JSON`);
  }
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
  return Number.isNaN(ms) ? null : ms;
}
