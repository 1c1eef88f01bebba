// OAuth's client credentials grant, for SASL OAUTHBEARER.
import { z } from 'zod';
import { messageOf } from '../errors.js';

const TIMEOUT_MS = 4_000;
/** A connection that is opened with a token should be able to use it for a while. */
const USED_SHARE = 0.75;
/** A broker may refuse a token before it expires, and kafkajs does not tell us. */
const LONGEST_USE_MS = 60_000;
const answer = z.object({ access_token: z.string(), expires_in: z.coerce.number().catch(60) });

/** All connections share a token. A failure is not kept. */
export function tokenSource(client: { url: string; username: string; password: string; scope?: string }) {
  const { url, username, password, scope } = client;
  const login = Buffer.from([username, password].map(encodeURIComponent).join(':')).toString('base64');
  let token: Promise<{ value: string }> | null = null;
  let staleAt = Infinity;

  async function fetchToken() {
    const response = await fetch(url, {
      method: 'POST',
      headers: { authorization: `Basic ${login}` },
      body: new URLSearchParams({ grant_type: 'client_credentials', ...(scope && { scope }) }),
      redirect: 'error',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const { data } = answer.safeParse(await response.json().catch(() => null));
    if (!data) throw new Error(`HTTP ${response.status}`);
    staleAt = performance.now() + Math.min(USED_SHARE * data.expires_in * 1_000, LONGEST_USE_MS);
    return { value: data.access_token };
  }

  return () => {
    if (token && performance.now() < staleAt) return token;
    staleAt = Infinity;
    return (token = fetchToken().catch((error: unknown) => {
      token = null;
      throw new Error(`OUTBOUND_KAFKA_OAUTH_URL gave no token: ${messageOf(error)}`);
    }));
  };
}
