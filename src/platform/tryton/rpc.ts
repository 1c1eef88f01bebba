// Tryton's JSON-RPC. Each call is one transaction on the server.
import { parseJson } from '../../input/json.js';
import { httpCall } from '../http-call.js';
import { parsePlatformUrl } from '../http-platform.js';
import type { PlatformSettings } from '../platform.js';

const MAX_ANSWER_BYTES = 64_000_000;

/** Calls a method of a model, such as `stock.lot.search_read`. The context is added to the user's own. */
export type Rpc = <Result>(method: string, params: unknown[], context?: object) => Promise<Result>;

/** Tryton understood the call and rolled it back. */
export class Rejected extends Error {}

class SignedOut extends Error {}

interface Session {
  authorization: string;
  /** The user's company and language. */
  context: object;
}

/** The URL ends with the database's name, and the token is `user:password`. */
export function connectTryton({ url, token, timeoutMs }: PlatformSettings): Rpc {
  const server = parsePlatformUrl(url);
  const database = server.pathname.replace(/\/+$/, '');
  if (database === '') throw new Error("The platform URL must end with the name of Tryton's database.");
  const [, user, password] = /^([^:]+):(.+)$/s.exec(token ?? '') ?? [];
  if (!user) throw new Error('The platform token must be a Tryton login, as user:password.');

  async function send<Result>(method: string, params: unknown[], authorization?: string): Promise<Result> {
    const body = JSON.stringify({ id: 1, method, params });
    const headers = {
      'content-type': 'application/json',
      'content-length': String(Buffer.byteLength(body)),
      ...(authorization && { authorization }),
    };
    const call = { path: `${database}/rpc/`, headers, body, timeoutMs, maxBytes: MAX_ANSWER_BYTES };
    const answer = await httpCall(server, { method: 'POST', ...call });
    if (answer.status === 401) throw new SignedOut('HTTP 401: check the platform token');
    if (answer.status !== 200)
      throw new Error(`HTTP ${answer.status}${answer.status === 404 ? ': check the platform URL' : ''}`);
    const { result, error } = parseJson(answer.body) as { result: Result; error?: [kind: string, details: unknown] };
    if (!error) return result;
    // A user's error has a list with its message. Any other has a traceback.
    const [kind, details] = error;
    throw new Rejected(
      `Tryton rejected ${method.replace(/^model\./, '')}: ${Array.isArray(details) ? String(details[0]) : kind}`,
    );
  }

  // Basic authentication would cost the server a password hash for each call.
  async function signIn(): Promise<Session> {
    const [id, key] = await send<[number, string]>('common.db.login', [user, { password }]);
    const authorization = `Session ${Buffer.from(`${user}:${id}:${key}`).toString('base64')}`;
    return { authorization, context: await send('model.res.user.get_preferences', [true, {}], authorization) };
  }

  let session: Promise<Session> | null = null;
  async function rpc<Result>(method: string, params: unknown[], more: object = {}, isRepeat = false): Promise<Result> {
    const used = (session ??= signIn());
    const forget = (error: unknown) => {
      if (session === used) session = null;
      return error;
    };
    const { authorization, context } = await used.catch((error: unknown) => {
      throw forget(error);
    });
    try {
      return await send<Result>(`model.${method}`, [...params, { ...context, ...more }], authorization);
    } catch (error) {
      if (!(error instanceof SignedOut) || isRepeat) throw error;
      forget(error);
      return rpc(method, params, more, true);
    }
  }
  return rpc;
}

/** The records that match, by id. A field `lot.number` comes as `{ 'lot.': { number } }`. */
export function find<Row>(rpc: Rpc, model: string, domain: unknown[], fields: string[], limit: number | null = null) {
  return rpc<(Row & { id: number })[]>(`${model}.search_read`, [domain, 0, limit, [['id', 'ASC']], fields], {
    active_test: false,
  });
}

export async function create(rpc: Rpc, model: string, values: object): Promise<number> {
  const [id] = await rpc<[number]>(`${model}.create`, [[values]]);
  return id;
}

/** Reads a record that has a unique key, and makes it first if it is missing. Of two that race, one makes it. */
export async function findOrMake<Found>(
  read: () => Promise<Found | null>,
  make: () => Promise<unknown>,
): Promise<Found> {
  const found = await read();
  if (found) return found;
  let failure = new Error('Tryton does not show a record that it has just created');
  await make().catch((error: unknown) => {
    if (!(error instanceof Rejected)) throw error;
    failure = error;
  });
  const made = await read();
  if (!made) throw failure;
  return made;
}

export const decimal = (text: string) => ({ __class__: 'Decimal', decimal: text });

export function datetime(time: number) {
  const date = new Date(time);
  return {
    __class__: 'datetime',
    year: date.getUTCFullYear(),
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    microsecond: date.getUTCMilliseconds() * 1000,
  };
}
