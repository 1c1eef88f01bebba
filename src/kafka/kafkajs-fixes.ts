// What kafkajs 2.2.4 needs changed. It is done at run time, because a patch file would not survive an install
// of this package. package.json pins that exact version.
import { createRequire } from 'node:module';
import type { Socket } from 'node:net';
import kafkajs from 'kafkajs';
import { decompressLz4, decompressSnappy, decompressZstd } from './compression.js';

interface RequestQueue {
  pending: unknown[];
  scheduleCheckPendingRequests(this: RequestQueue): void;
}

interface Connection {
  socket?: Socket;
  chunks: Buffer[];
  bytesBuffered: number;
  bytesNeeded: number;
  isConnected(): boolean;
  rejectRequests(error: Error): void;
  disconnect: (this: Connection) => Promise<unknown>;
  connect: (this: Connection) => Promise<unknown>;
  send: (this: Connection, request: unknown) => Promise<unknown>;
}

const SIZE_PREFIX_BYTES = 4;

const require = createRequire(import.meta.url);
let applied = false;

export function fixKafkajs(): void {
  if (applied) return;
  applied = true;
  stopIdleSpin();
  const { prototype } = require('kafkajs/src/network/connection') as { prototype: Connection };
  reconnectAfresh(prototype);
  hangUpOnTimeout(prototype);
  disconnectCleanly(prototype);
  registerCodecs();
}

/** Each connection re-arms a timer of no length for ever, even with nothing to send. */
function stopIdleSpin(): void {
  const { prototype } = require('kafkajs/src/network/requestQueue') as { prototype: RequestQueue };
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is called with its receiver
  const schedule = prototype.scheduleCheckPendingRequests;
  prototype.scheduleCheckPendingRequests = function () {
    if (this.pending.length > 0) schedule.call(this);
  };
}

/**
 * A connection keeps the half of a response that a dying broker left it, and then misreads all that the next socket
 * brings. It also opens a socket for each caller that finds it closed, and goes on listening to former ones.
 */
function reconnectAfresh(prototype: Connection): void {
  const { connect } = prototype;
  const attempts = new WeakMap<Connection, Promise<unknown>>();
  prototype.connect = function () {
    const underWay = attempts.get(this);
    if (underWay || this.isConnected()) return underWay ?? connect.call(this);
    for (const event of ['data', 'end', 'error']) this.socket?.removeAllListeners(event);
    this.socket?.on('error', () => {}).destroy();
    Object.assign(this, { chunks: [], bytesBuffered: 0, bytesNeeded: SIZE_PREFIX_BYTES });
    const attempt = connect.call(this).finally(() => attempts.delete(this));
    attempts.set(this, attempt);
    return attempt;
  };
}

/** After a timeout it goes on writing to the same socket, which fails only minutes later if the broker's host is gone. */
function hangUpOnTimeout(prototype: Connection): void {
  const { send } = prototype;
  prototype.send = function (request) {
    const { socket } = this;
    return send.call(this, request).catch((error: Error) => {
      if (error.name === 'KafkaJSRequestTimeoutError') socket?.destroy(error);
      throw error;
    });
  };
}

/**
 * A request that slips in while a connection closes is never answered and never times out. And each try during an
 * outage closes the dead socket again, which leaves a listener on it.
 */
function disconnectCleanly(prototype: Connection): void {
  const { disconnect } = prototype;
  prototype.disconnect = async function () {
    await disconnect.call(this);
    if (this.socket?.destroyed) this.socket.removeAllListeners('connect');
    if (!this.isConnected()) this.rejectRequests(new kafkajs.KafkaJSError('The connection was closed.'));
  };
}

/** Only gzip is built in. A codec that the host program has registered, to write with, is left alone. */
function registerCodecs(): void {
  const { CompressionCodecs, CompressionTypes } = kafkajs;
  const decompressors = [
    [CompressionTypes.Snappy, decompressSnappy],
    [CompressionTypes.LZ4, decompressLz4],
    [CompressionTypes.ZSTD, decompressZstd],
  ] as const;
  for (const [type, decompress] of decompressors) {
    try {
      CompressionCodecs[type]();
    } catch {
      CompressionCodecs[type] = () => ({ decompress });
    }
  }
}
