import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';

export const secretOf = (filler) => `whsec_${Buffer.alloc(32, filler).toString('base64')}`;
export const SECRET = secretOf('a');

export function newOrder(packageId = 'p1', { copies = 3, recipient = 'Ada Reader' } = {}) {
  return {
    packageId,
    warehouse: 'main',
    businessType: 'purchase',
    address: {
      recipient,
      line1: '12 Folio Street',
      line2: null,
      city: 'Leeds',
      region: null,
      postalCode: 'LS14AP',
      country: 'GB',
      phone: null,
    },
    items: Array.from({ length: copies }, (_, index) => ({
      sn: `sn${index + 1}`,
      isbn: '9780306406157',
      requestId: 'r1',
      attempt: 1,
    })),
  };
}

export async function collect(iterable) {
  const all = [];
  for await (const item of iterable) all.push(item);
  return all;
}

export const errorOf = (promise) =>
  promise.then(
    () => null,
    (error) => error,
  );

/** Returns a function that has a server closed after the current test. Call it inside `describe`. */
export function closedAfterEach() {
  const open = [];
  afterEach(async () => {
    for (const server of open.splice(0).reverse()) await server.close();
  });
  return (server) => {
    open.push(server);
    return server;
  };
}

/** A server on loopback that records its calls and answers as told. */
export async function startStub(answer) {
  const calls = [];
  const server = createServer(async (request, response) => {
    const call = { method: request.method, url: request.url, headers: request.headers, body: await buffer(request) };
    calls.push(call);
    answer(response, call);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    calls,
    close: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  };
}
