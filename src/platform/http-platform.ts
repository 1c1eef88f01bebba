import { guard, type Unchecked } from './guard.js';
import { readAnswer, readPage, readStockPage } from './http-answers.js';
import { httpCall, type HttpCall } from './http-call.js';
import type { NewOrder, Platform, PlatformSettings } from './platform.js';

const MAX_ANSWER_BYTES = 16_000_000;

export function createHttpPlatform(settings: PlatformSettings): Required<Platform> {
  return guard(httpAdapter(settings), settings);
}

/** The platform behind the HTTP contract of docs/platform.md. It never retries: dispatch does, durably. */
export function httpAdapter({ url, token, timeoutMs }: PlatformSettings): Unchecked {
  const server = parsePlatformUrl(url);
  if (token !== null && !/^[\x21-\x7e]+$/.test(token)) {
    throw new Error('The platform token must be visible ASCII, without spaces or line breaks.');
  }
  const root = server.pathname.replace(/\/+$/, '');
  const orders = `${root}/orders`;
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

  async function fetchPage(since: number, cursor: string | null) {
    const query = new URLSearchParams({ since: String(Math.ceil(since)), ...(cursor && { cursor }) });
    const page = readPage(await send('GET', `${orders}?${query.toString()}`));
    if (cursor !== null && page.nextCursor === cursor) throw new Error('the cursor does not advance');
    return page;
  }

  async function fetchStock(path: string, rows: string, cursor: string | null) {
    const query = cursor === null ? '' : `?${new URLSearchParams({ cursor }).toString()}`;
    return readStockPage(await send('GET', root + path + query), rows, cursor === null);
  }

  const pathOf = (packageId: string) => `${orders}/${encodeURIComponent(packageId)}`;
  return {
    async create(order) {
      const headers = { 'content-type': 'application/json', 'idempotency-key': encodeURI(order.packageId) };
      return readAnswer('create', await send('POST', orders, headers, bodyOf(order)));
    },
    cancel: async (packageId) => readAnswer('cancel', await send('POST', `${pathOf(packageId)}/cancel`)),
    query: async (packageId) => readAnswer('query', await send('GET', pathOf(packageId))),
    movementsSince: (cursor) => fetchStock('/stock/movements', 'movements', cursor),
    onHand: (cursor) => fetchStock('/stock', 'copies', cursor),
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

/** `shipping` and `district` came later, so a platform that does not know them gets them only when they are set. */
function bodyOf({ address, shipping, ...order }: NewOrder): string {
  const set = { address: { ...address, district: address.district ?? undefined }, shipping: shipping ?? undefined };
  return JSON.stringify({ ...order, ...set });
}

export function parsePlatformUrl(url: string | null): URL {
  const parsed = url !== null && URL.canParse(url) ? new URL(url) : null;
  if (parsed?.protocol !== 'http:' && parsed?.protocol !== 'https:') {
    throw new Error('The platform URL must begin with http:// or https://.');
  }
  if (parsed.username || parsed.password || parsed.search) {
    throw new Error('The platform URL must not have credentials or a query. Set the platform token instead.');
  }
  return parsed;
}
