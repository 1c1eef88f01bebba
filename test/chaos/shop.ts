// A subscriber, which keeps the ids of the events that it is sent.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

export const SUBSCRIBED_TYPES = ['shipped', 'cancelled'];

export async function startShop() {
  const heard = new Set<string>();
  const server = createServer((call, reply) =>
    json(call).then(
      ({ data }) => (heard.add(data.eventId), reply.end()),
      () => reply.destroy(),
    ),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  return { url, heard, close: async () => server.close().closeAllConnections() };
}
