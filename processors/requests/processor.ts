import { sumOf } from '../../src/collections.js';
import { DocumentStore } from '../../src/engine/document-store.js';
import type { Admission, Processor } from '../../src/engine/processor.js';
import { checkRecordKey } from '../../src/engine/record-key.js';
import { identifyCommand, parseCommand, TRACEPARENT } from '../../src/input/command.js';
import type { IsbnSettings } from '../../src/input/isbn.js';
import { WarehouseCache } from '../../src/warehouses.js';
import { isAtRest, type Request } from './request.js';
import { reviewed, type RequestReader } from './reviews.js';
import type { Policy } from './rules/context.js';
import { decide, type RequestMessage } from './rules/decide.js';
import { fromStored, toStored } from './stored.js';
import { tallied } from './tallies.js';

/** In lines and copies: some tens of megabytes. */
const CACHE_WEIGHT = 200_000;

const admissionFor = (settings: IsbnSettings): Admission<RequestMessage> => ({
  admit(value, recordKey, traceparent) {
    const message = parseCommand(value, settings);
    if (traceparent && TRACEPARENT.test(traceparent)) message.traceparent ??= traceparent;
    checkRecordKey(recordKey, 'requestId', (key) => key === message.requestId);
    return { key: message.requestId, message };
  },
  salvage(value, error, digest) {
    const sender = identifyCommand(value);
    const detail = error.message;
    return sender && { key: sender.requestId, message: { kind: 'InvalidCommand', ...sender, digest, detail } };
  },
});

function weigh(message: RequestMessage): number {
  switch (message.kind) {
    case 'Reserve':
      return sumOf(message.lines, (line) => line.quantity);
    case 'Amend':
      return 10 + sumOf(message.lines ?? [], (line) => line.quantity);
    case 'Exchanged':
      return 10 + message.swaps.length;
    case 'Matched':
      return sumOf(message.lines, (line) => line.sns.length);
    default:
      // The message is small, but its request is read and written whole.
      return 10;
  }
}

/** Only a request that will hear from another processor soon is worth keeping in memory. */
function cacheWeight(request: Request): number {
  return isAtRest(request) ? 0 : 20 + request.timeline.length + sumOf(request.lines, (line) => 1 + line.sns.length);
}

export function requestsProcessor(
  reader: RequestReader,
  settings: Omit<Policy, 'warehouses'> & IsbnSettings,
): Processor<Request | null, RequestMessage> {
  const warehouses = new WarehouseCache(() => reader.listWarehouses(), settings.defaultWarehouse);
  const policy = { ...settings, warehouses };
  const subjectOf = (message: RequestMessage) => message.requestId;
  const cache = { maxWeight: CACHE_WEIGHT, weigh: cacheWeight };
  return {
    name: 'requests',
    admission: admissionFor(policy),
    timers: 'requests',
    chainsTo: 'matching',
    weigh,
    subjectOf,
    labelsOf: ({ requestId }) => ({ requestId }),
    decide: (state, message, context) => decide(state, message, context, policy),
    open(context) {
      const { state } = context;
      const store = new DocumentStore(state, {
        collection: 'requests',
        subjectOf,
        form: { toStored, fromStored },
        cache,
      });
      return reviewed(tallied(store, state), context, reader, warehouses);
    },
  };
}
