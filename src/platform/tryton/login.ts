// Signing in. Tryton locks a user out after six failures, and counts each try during the lock-out as one more, also
// with the right password. Only silence ends it.
import { hasStatus, Rejected, type Send } from './transport.js';

const FIRST_REST_MS = 30_000;
/** Tryton remembers a failure for five minutes, unless its `session.timeout` says otherwise. */
const LOCK_OUT_MS = 330_000;
const LONGEST_REST_MS = 3_600_000;
const NO_DATABASE =
  'Tryton 8.0 or later is needed, and none has a database there: check its version and the platform URL';

export interface Session {
  authorization: string;
  /** The user's company and language. */
  context: object;
}

export interface Login {
  user: string;
  password: string;
}

/** Gives the function that signs in. After a refusal it fails for a while without asking the server. */
export function signInTo(send: Send, login: Login, now: () => number): () => Promise<Session> {
  let rest: { ms: number; until: number; error: Error } | null = null;
  return async () => {
    if (rest && now() < rest.until) throw rest.error;
    try {
      const session = await openSession(send, login);
      rest = null;
      return session;
    } catch (cause) {
      // Tryton 7 has another route. It also numbers its drafts, so `isNewDraft` would leave each order lying.
      if (hasStatus(cause, 404, 405)) throw new Error(NO_DATABASE, { cause });
      const isLockedOut = hasStatus(cause, 429);
      if (!isLockedOut && !hasStatus(cause, 401) && !(cause instanceof Rejected)) throw cause;
      const [least, most] = isLockedOut ? [LOCK_OUT_MS, LONGEST_REST_MS] : [FIRST_REST_MS, LOCK_OUT_MS];
      const ms = Math.min(Math.max(2 * (rest?.ms ?? 0), least), most);
      const until = now() + ms;
      const why = isLockedOut ? ' after too many failed ones' : cause instanceof Rejected ? ` (${cause.reason})` : '';
      const next = `The next try is at ${new Date(until).toISOString()}.`;
      rest = { ms, until, error: new Error(`Tryton refused the login${why}: check the platform token. ${next}`) };
      throw rest.error;
    }
  };
}

// Basic authentication would cost the server a password hash for each call.
async function openSession(send: Send, { user, password }: Login): Promise<Session> {
  const [id, key] = await send<[number, string]>('common.db.login', [user, { password }]);
  const authorization = `Session ${Buffer.from(`${user}:${id}:${key}`).toString('base64')}`;
  return { authorization, context: await send('model.res.user.get_preferences', [true, {}], authorization) };
}
