import { expect } from 'chai';
import { pino } from 'pino';
import { checkExposure } from '../../apps/http/guard.js';
import { createServer } from '../../apps/http/server.js';
import { loadConfig } from '../../src/config/config.js';

const NO_TOKENS = loadConfig({}).http;
const token = (secret, mayWrite, source = null) => ({ secret, name: secret, mayWrite, source });
const TOKENS = {
  ...NO_TOKENS,
  tokens: [token('reader', false), token('old-writer', true), token('writer', true), token('shop', true, 'shop')],
};
const OPEN = ['/', '/healthz', '/readyz', '/v1/openapi.json', '/console/main.js'];
const CLOSED = ['/metrics', '/console-api/overview', '/v1/requests/r1', '/added-later'];

/** The status of a call to a server that has a route of every kind, and listens nowhere. */
function callerFor(http) {
  const app = createServer(http, pino({ level: 'silent' }));
  for (const url of [...OPEN, ...CLOSED]) app.route({ method: ['GET', 'POST', 'DELETE'], url, handler: () => ({}) });
  return async (method, url, headers = {}) => {
    const json = method === 'GET' ? {} : { 'content-type': 'application/json' };
    return (await app.inject({ method, url, headers: { host: '127.0.0.1:7400', ...json, ...headers } })).statusCode;
  };
}

describe('the guard', () => {
  describe('with tokens', () => {
    const call = callerFor(TOKENS);
    const statuses = (method, url) =>
      Promise.all(
        [null, 'wrong', 'reader', 'writer', 'old-writer'].map((token) =>
          call(method, url, token ? { authorization: `Bearer ${token}` } : {}),
        ),
      );

    it('lets anyone read the open routes, and only a token the others', async () => {
      for (const url of OPEN) expect(await statuses('GET', url), url).to.eql([200, 200, 200, 200, 200]);
      for (const url of CLOSED) expect(await statuses('GET', url), url).to.eql([401, 401, 200, 200, 200]);
    });

    it("keeps a source's token from every route that is not listed for it", async () => {
      const headers = { authorization: 'Bearer shop' };
      expect(await Promise.all(CLOSED.map((url) => call('GET', url, headers)))).to.eql([403, 403, 200, 403]);
    });

    it('needs a read-write token for any other method, on every route', async () => {
      for (const url of [...OPEN, ...CLOSED]) {
        for (const method of ['POST', 'DELETE']) expect(await statuses(method, url)).to.eql([401, 401, 403, 200, 200]);
      }
    });

    it('goes by the route, however its URL is spelt', async () => {
      for (const url of ['/%6detrics', '/metrics?/healthz', '/console/%2e%2e/metrics', '/no-such-route']) {
        expect(await call('GET', url), url).to.equal(401);
      }
    });

    it('takes no empty or partial token, and no other scheme', async () => {
      for (const authorization of ['Bearer', 'Bearer ', 'Bearer write', 'Bearer writer2', 'Basic writer', 'writer']) {
        expect(await call('GET', '/metrics', { authorization }), authorization).to.equal(401);
      }
    });

    it('answers under any host name', async () => {
      expect(await call('GET', '/metrics', { host: 'outbound.example', authorization: 'bearer reader' })).to.equal(200);
    });

    it('allows no change when there is only a read-only token', async () => {
      expect(await callerFor({ ...TOKENS, tokens: [token('reader', false)] })('POST', '/v1/requests/r1')).to.equal(401);
    });
  });

  describe('without tokens', () => {
    const call = callerFor(NO_TOKENS);

    it('answers programs and its own page', async () => {
      for (const host of ['localhost', 'localhost:8080', '127.0.0.1:7400', '[::1]:7400']) {
        expect(await call('POST', '/v1/requests/r1', { host }), host).to.equal(200);
        expect(await call('POST', '/v1/requests/r1', { host, origin: `http://${host}` }), host).to.equal(200);
      }
    });

    it('refuses a page whose own name leads to loopback', async () => {
      for (const host of ['site.example:7400', '127.0.0.1.site.example', 'localhost.site.example']) {
        expect(await call('GET', '/console-api/overview', { host }), host).to.equal(403);
      }
    });

    it('refuses a page of another origin', async () => {
      for (const origin of ['https://site.example', 'http://127.0.0.1:3000', 'null']) {
        expect(await call('POST', '/v1/requests/r1', { origin }), origin).to.equal(403);
      }
    });

    it('refuses what a form can send', async () => {
      for (const type of ['text/plain', 'text/plain; application/json', 'application/x-www-form-urlencoded', '']) {
        expect(await call('POST', '/v1/requests/r1', { 'content-type': type }), type).to.equal(415);
      }
    });
  });

  it('allows an address beyond loopback only with a token', () => {
    for (const host of ['127.0.0.1', '127.0.0.2', '::1', 'localhost']) checkExposure({ ...NO_TOKENS, host });
    for (const host of ['0.0.0.0', '::', '0', '192.0.2.1', '127.example']) {
      expect(() => checkExposure({ ...NO_TOKENS, host }), host).to.throw('OUTBOUND_API_TOKEN');
      checkExposure({ ...TOKENS, host });
    }
  });
});
