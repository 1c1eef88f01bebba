// Calls to Tryton's models, as the platform token's user.
import { parsePlatformUrl } from '../http-platform.js';
import type { PlatformSettings } from '../platform.js';
import { signInTo, type Session } from './login.js';
import { hasStatus, Rejected, sendTo } from './transport.js';

/** Calls a method such as `stock.lot.search_read` or `wizard.party.erase.create`, with more context than the user's. */
export type Rpc = <Result>(method: string, params: unknown[], context?: object) => Promise<Result>;

/** Tryton's errors have no codes, so a call that tells them apart asks for their words in a known language. */
export const IN_ENGLISH = { language: 'en' };

/** The URL ends with the database's name, and the token is `user:password`. */
export function connectTryton({ url, token, timeoutMs }: PlatformSettings, now = Date.now): Rpc {
  const server = parsePlatformUrl(url);
  const database = server.pathname.replace(/\/+$/, '');
  if (database === '') throw new Error("The platform URL must end with the name of Tryton's database.");
  const [, user, password] = /^([^:]+):(.+)$/s.exec(token ?? '') ?? [];
  if (!user || !password) throw new Error('The platform token must be a Tryton login, as user:password.');
  const send = sendTo(server, `${database}/rpc/`, timeoutMs);
  const signIn = signInTo(send, { user, password }, now);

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
    const name = method.startsWith('wizard.') ? method : `model.${method}`;
    try {
      return await send<Result>(name, [...params, { ...context, ...more }], authorization);
    } catch (error) {
      // The session has ended.
      if (!hasStatus(error, 401) || isRepeat) throw error;
      forget(error);
      return rpc(method, params, more, true);
    }
  }
  return rpc;
}

export function withContext(rpc: Rpc, context: object): Rpc {
  return (method, params, more) => rpc(method, params, { ...context, ...more });
}

/** The records that match, by id. A field `lot.number` comes as `{ 'lot.': { number } }`. */
export function find<Row>(
  rpc: Rpc,
  model: string,
  domain: unknown[],
  fields: string[],
  limit: number | null = null,
  order: 'ASC' | 'DESC' = 'ASC',
) {
  return rpc<(Row & { id: number })[]>(`${model}.search_read`, [domain, 0, limit, [['id', order]], fields], {
    active_test: false,
  });
}

/** A search leaves out a record that is hidden from the user just as one that is deleted. A read says which. */
export async function isDeleted(rpc: Rpc, model: string, id: number): Promise<boolean> {
  try {
    await rpc(`${model}.read`, [[id], ['create_date']], IN_ENGLISH);
    return false;
  } catch (error) {
    if (!(error instanceof Rejected)) throw error;
    return /^You are trying to read records .* exist/.test(error.reason);
  }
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

/** A time as Tryton sends it. What one transaction writes has one time, to the microsecond. */
export type Instant = ReturnType<typeof datetime>;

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
