import type { AddressInfo } from 'node:net';
import type { FastifyInstance } from 'fastify';
import { ActionNeeded, messageOf } from '../../src/errors.js';

/** For the calls under way at a stop. Whoever is cut off sends again, which is safe. */
const GRACE_MS = 2_000;

/** Connections that wait to be accepted. Beyond Node's 511, a rush of callers is dropped or reset. The system caps it. */
const backlog = 65_535;

export interface Endpoint {
  host: string;
  port: number;
}

/** Returns the URL at which this machine reaches the server. No caller can hold up its `close` for long. */
export async function listen(app: FastifyInstance, { host, port }: Endpoint, setting: string): Promise<string> {
  app.addHook('preClose', (done) => {
    setTimeout(() => app.server.closeAllConnections(), GRACE_MS).unref();
    done();
  });
  try {
    await app.listen({ host, port, backlog });
  } catch (error) {
    throw new ActionNeeded(`${messageOf(error)}. Change ${setting}_HOST or ${setting}_PORT.`);
  }
  const bound = app.server.address() as AddressInfo;
  const address = bound.address === '0.0.0.0' || bound.address === '::' ? '127.0.0.1' : bound.address;
  return `http://${address.includes(':') ? `[${address}]` : address}:${bound.port}`;
}
