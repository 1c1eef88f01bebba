// Calls to the service, and the token that they carry.
import type { Found } from '../operations/queries/search.js';

export type { RequestSummary, RequestView } from '../../processors/requests/index.js';
export type { Attention, Lists, Worklist } from '../http/console/attention.js';
export type { Overview, Session } from '../http/console/routes.js';
export type { RequestPage } from '../operations/queries/list.js';
export type { Found };
export type DeskView = NonNullable<Found['request']>;

const TOKEN = 'outbound-token';
const READ_PATIENCE_MS = 15_000;

export const storeToken = (token: string) => sessionStorage.setItem(TOKEN, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

/** It has a `status` if an answer came. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly status = NaN,
    readonly reason: string | null = null,
  ) {
    super(message);
  }
}

/** Rejects with the service's own words. */
async function call<Answer>(path: string, options: RequestInit, token: string | null, silence: string) {
  const headers = { ...options.headers, ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { ...options, headers, cache: 'no-store' }).catch(() => null);
  const body = (await response?.json().catch(() => null)) as { detail?: string; reason?: string } | null;
  if (response?.ok && body) return body as Answer;
  if (!response || response.ok) throw new Failure(silence);
  throw new Failure(body?.detail ?? `The service answered ${response.status}.`, response.status, body?.reason);
}

export const get = <Answer>(path: string, token = sessionStorage.getItem(TOKEN)) =>
  call<Answer>(path, { signal: AbortSignal.timeout(READ_PATIENCE_MS) }, token, 'The service does not answer.');

export const post = <Answer>(path: string, body: object) =>
  call<Answer>(
    path,
    { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) },
    sessionStorage.getItem(TOKEN),
    'The service did not answer, so this may or may not have happened.',
  );

// Unlike randomUUID, this works on a page that is not served over HTTPS.
export const newId = () => `console-${crypto.getRandomValues(new BigUint64Array(2)).join('-')}`;
