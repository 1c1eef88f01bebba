// Who may call which route. It covers every route of the server, so a new one is closed until it is listed here.
import { createHash, timingSafeEqual } from 'node:crypto';
import { BlockList, isIP } from 'node:net';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Config } from '../../src/config/config.js';
import type { Token } from '../../src/config/tokens.js';
import { ActionNeeded } from '../../src/errors.js';
import { Problem } from './problem.js';

/** Who makes a call. It has no name when no token is asked for. */
export type Caller = Pick<Token, 'mayWrite' | 'source'> & { name: string | null };

declare module 'fastify' {
  interface FastifyRequest {
    caller: Caller;
  }
}

/** Matched against the pattern of the route that was chosen, which no spelling of a URL can change. */
const OPEN_ROUTES = /^\/(healthz|readyz|v1\/openapi\.json|console\/.*|)$/;
/** These show no request but the caller's own. A token that is tied to a source may call no other. */
const SOURCE_ROUTES = /^\/(v1\/(requests(\/.*)?|events|stock|stock-changes)|console-api\/(session|search))$/;
const JSON_TYPE = /^application\/json\s*(;|$)/i;

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

function isLoopback(host: string): boolean {
  const family = isIP(host);
  return family === 0 ? host.toLowerCase() === 'localhost' : LOOPBACK.check(host, family === 6 ? 'ipv6' : 'ipv4');
}

export function checkExposure(http: Config['http']): void {
  if (http.tokens.length > 0 || isLoopback(http.host)) return;
  throw new ActionNeeded(
    `OUTBOUND_HTTP_HOST is ${http.host}, which other machines can reach. ` +
      'Set OUTBOUND_API_TOKEN or OUTBOUND_API_READ_TOKEN, or use 127.0.0.1.',
  );
}

export function addGuard(app: FastifyInstance, { tokens }: Pick<Config['http'], 'tokens'>): void {
  const known = tokens.map(({ secret, ...caller }) => ({ digest: hash(secret), caller }));

  function checkToken({ headers, routeOptions, is404 }: FastifyRequest, reads: boolean): Caller {
    const given = hash(/^Bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? '');
    const caller = known.filter(({ digest }) => timingSafeEqual(digest, given))[0]?.caller;
    if (!caller) throw new Problem(401, 'unauthorized', 'Send a valid token as "Authorization: Bearer TOKEN".');
    if (caller.source !== null && !is404 && !SOURCE_ROUTES.test(routeOptions.url ?? ''))
      throw new Problem(403, 'source-token', 'This token cannot see it, since it is tied to a source.');
    if (!caller.mayWrite && !reads) throw new Problem(403, 'read-only-token', 'This call needs the read-write token.');
    return caller;
  }

  app.decorateRequest('caller');
  app.addHook('onRequest', (request, reply, done) => {
    reply.header('x-content-type-options', 'nosniff');
    const reads = request.method === 'GET' || request.method === 'HEAD';
    request.caller = { name: null, mayWrite: tokens.length === 0, source: null };
    if (tokens.length === 0) checkNotFromAnotherSite(request);
    else if (!reads || !OPEN_ROUTES.test(request.routeOptions.url ?? '')) request.caller = checkToken(request, reads);
    // A page can send a form anywhere, but JSON only with a consent that this server never gives.
    if (!reads && !request.is404 && !JSON_TYPE.test(request.headers['content-type'] ?? '')) {
      throw new Problem(415, 'not-json', 'Send "Content-Type: application/json".');
    }
    done();
  });
}

/** A web page in the operator's browser can call loopback, directly or by pointing its own name at it. */
function checkNotFromAnotherSite({ headers: { host = '', origin } }: FastifyRequest): void {
  if (!isLoopback(host.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1'))) {
    throw new Problem(403, 'foreign-host', 'Without a token, the server answers only as localhost or 127.0.0.1.');
  }
  if (origin !== undefined && origin !== `http://${host}`) {
    throw new Problem(403, 'foreign-origin', 'Without a token, the server answers no page but its own.');
  }
}

/** Digests have one length, which a comparison in constant time needs. */
function hash(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}
