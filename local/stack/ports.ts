import { randomInt } from 'node:crypto';
import { connect, createServer } from 'node:net';

export const HOST = '127.0.0.1';

export const DEFAULT_PORTS = {
  kafka: 19092,
  kafkaController: 19093,
  registry: 18081,
  mongodb: 17017,
  redis: 16479,
  kafka2: 19094,
  kafka2Controller: 19095,
  kafka3: 19096,
  kafka3Controller: 19097,
  mongodb2: 17018,
  mongodb3: 17019,
};

export type Ports = typeof DEFAULT_PORTS;

export function isListening(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(port, HOST, () => {
      socket.destroy();
      resolve(true);
    });
    socket.on('error', () => resolve(false));
  });
}

export function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().on('error', () => resolve(false));
    server.listen(port, HOST, () => server.close(() => resolve(true)));
  });
}

const handedOut = new Set<number>();

/** Stays below the range of outgoing connections, one of which could take the port while its server is down. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(20000, 32768);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    if (await isFree(port)) return port;
  }
}

export async function freePorts(): Promise<Ports> {
  const ports = { ...DEFAULT_PORTS };
  for (const name of Object.keys(ports) as (keyof Ports)[]) ports[name] = await freePort();
  return ports;
}
