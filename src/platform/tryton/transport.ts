// One JSON-RPC call to Tryton, and what its failures mean. Each call is one transaction on the server.
import { parseJson } from '../../input/json.js';
import { httpCall } from '../http-call.js';

const MAX_ANSWER_BYTES = 64_000_000;

/** Tryton understood the call and rolled it back. */
export class Rejected extends Error {
  constructor(
    method: string,
    /** In Tryton's own words. */
    readonly reason: string,
  ) {
    super(`Tryton rejected ${method.replace(/^model\./, '')}: ${reason}`);
  }
}

export class HttpFailure extends Error {
  constructor(readonly status: number) {
    super(`HTTP ${status}`);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof HttpFailure && statuses.includes(error.status);
}

export type Send = <Result>(method: string, params: unknown[], authorization?: string) => Promise<Result>;

export function sendTo(server: URL, path: string, timeoutMs: number): Send {
  return async <Result>(method: string, params: unknown[], authorization?: string) => {
    const body = JSON.stringify({ id: 1, method, params });
    const headers = {
      'content-type': 'application/json',
      'content-length': String(Buffer.byteLength(body)),
      ...(authorization && { authorization }),
    };
    const call = { path, headers, body, timeoutMs, maxBytes: MAX_ANSWER_BYTES };
    const answer = await httpCall(server, { method: 'POST', ...call });
    if (answer.status !== 200) throw new HttpFailure(answer.status);
    const { result, error } = parseJson(answer.body) as { result: Result; error?: [kind: string, details: unknown] };
    if (!error) return result;
    // A user's error has a list with its message, which in a warning follows a key. Any other has a traceback.
    const [kind, details] = error;
    throw new Rejected(method, Array.isArray(details) ? String(details[kind === 'UserWarning' ? 1 : 0]) : kind);
  };
}
