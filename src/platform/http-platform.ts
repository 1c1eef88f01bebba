import { readAnswer, readPage, unknown, type Operation } from './answers.js';
import { httpCall, type HttpCall } from './http-call.js';
import type { NewOrder, Platform, PlatformAnswer } from './platform.js';

export interface HttpPlatformOptions {
  url: string;
  token: string | null;
  timeoutMs: number;
}

const MAX_ANSWER_BYTES = 16_000_000;
/** A shorter address field, such as a country code, occurs in innocent words. */
const SHORTEST_CONFIDENTIAL_FIELD = 4;

/** The platform behind the HTTP contract of docs/platform.md. It never retries: dispatch does, durably. */
export function createHttpPlatform({ url, token, timeoutMs }: HttpPlatformOptions): Platform {
  const server = parseUrl(url);
  if (token !== null && !/^[\x21-\x7e]+$/.test(token)) {
    throw new Error('The platform token must be visible ASCII, without spaces or line breaks.');
  }
  const orders = `${server.pathname.replace(/\/+$/, '')}/orders`;
  const commonHeaders = { accept: 'application/json', ...(token && { authorization: `Bearer ${token}` }) };

  const send = (method: HttpCall['method'], path: string, headers = {}, body: string | null = null) =>
    httpCall(server, {
      method,
      path,
      headers: { ...commonHeaders, ...headers },
      body,
      timeoutMs,
      maxBytes: MAX_ANSWER_BYTES,
    });

  function sendAbout(operation: Operation, packageId: string, order: NewOrder | null) {
    switch (operation) {
      case 'create': {
        const headers = { 'content-type': 'application/json', 'idempotency-key': encodeURI(packageId) };
        return send('POST', orders, headers, JSON.stringify(order));
      }
      case 'cancel':
        return send('POST', `${orders}/${encodeURIComponent(packageId)}/cancel`);
      case 'query':
        return send('GET', `${orders}/${encodeURIComponent(packageId)}`);
    }
  }

  async function ask(operation: Operation, packageId: string, order: NewOrder | null): Promise<PlatformAnswer> {
    const confidential = [...(token ? [token] : []), ...(order ? addressFields(order) : [])];
    try {
      return readAnswer(operation, packageId, await sendAbout(operation, packageId, order), confidential);
    } catch (error) {
      return unknown((error as Error).message);
    }
  }

  async function fetchPage(since: number, cursor: string | null) {
    const query = new URLSearchParams({ since: String(Math.ceil(since)), ...(cursor && { cursor }) });
    try {
      const page = readPage(await send('GET', `${orders}?${query.toString()}`));
      if (cursor !== null && page.nextCursor === cursor) throw new Error('the cursor does not advance');
      return page;
    } catch (error) {
      throw new Error(`The platform did not list its orders: ${(error as Error).message}`, { cause: error });
    }
  }

  return {
    create: (order) => ask('create', order.packageId, order),
    cancel: (packageId) => ask('cancel', packageId, null),
    query: (packageId) => ask('query', packageId, null),
    async *ordersSince(time) {
      let cursor: string | null = null;
      do {
        const page = await fetchPage(time, cursor);
        yield* page.orders;
        cursor = page.nextCursor;
      } while (cursor !== null);
    },
  };
}

function parseUrl(url: string): URL {
  const parsed = URL.canParse(url) ? new URL(url) : null;
  if (parsed?.protocol !== 'http:' && parsed?.protocol !== 'https:') {
    throw new Error('The platform URL must begin with http:// or https://.');
  }
  if (parsed.username || parsed.password || parsed.search) {
    throw new Error('The platform URL must not have credentials or a query. Set the platform token instead.');
  }
  return parsed;
}

function addressFields({ address }: NewOrder): string[] {
  return Object.values(address).filter(
    (field): field is string => typeof field === 'string' && field.length >= SHORTEST_CONFIDENTIAL_FIELD,
  );
}
