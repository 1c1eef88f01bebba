// Only MongoDB knows what is held, so the client asks the HTTP API for levels.
import type { Level } from '../contract/level.js';
import { OutboundError } from './error.js';

export interface Api {
  url: string | null;
  token: string | undefined;
}

export async function fetchLevels({ url, token }: Api, isbns: string[], signal: AbortSignal): Promise<Level[]> {
  if (url === null) throw new OutboundError('invalid-settings', 'levels needs the option apiUrl, or OUTBOUND_API_URL.');
  const response = await fetch(`${url}/v1/stock?${isbns.map((isbn) => `isbn=${isbn}`).join('&')}`, {
    headers: token === undefined ? {} : { authorization: `Bearer ${token}` },
    signal,
  }).catch((cause: unknown) => {
    throw new OutboundError('unavailable', `The HTTP API at ${url} does not answer.`, { cause });
  });
  // A proxy's error page is no JSON.
  const body = (await response.json().catch(() => ({}))) as { levels?: Level[]; reason?: string; detail?: string };
  if (body.levels) return body.levels;
  throw new OutboundError(body.reason ?? 'unavailable', body.detail ?? `${url} answered ${response.status}.`);
}
