// What kafkajs 2.2.4 needs changed. It is done at run time, because a patch file would not survive an install
// of this package. package.json pins that exact version.
import { createRequire } from 'node:module';
import kafkajs from 'kafkajs';
import { decompressLz4, decompressSnappy, decompressZstd } from './compression.js';

interface RequestQueue {
  pending: unknown[];
  scheduleCheckPendingRequests(this: RequestQueue): void;
}

const require = createRequire(import.meta.url);
let applied = false;

export function fixKafkajs(): void {
  if (applied) return;
  applied = true;
  stopIdleSpin();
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
