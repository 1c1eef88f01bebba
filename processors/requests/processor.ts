import { sumOf } from '../../src/collections.js';
import { identifyCommand, parseCommand } from '../../src/input/command.js';
import { Documents } from '../../src/engine/documents.js';
import type { Admission, Processor } from '../../src/engine/processor.js';
import { checkRecordKey } from '../../src/engine/record-key.js';
import { isAtRest, type Request } from './request.js';
import { decide, requestIdOf, type RequestMessage } from './rules/decide.js';
import type { Policy } from './rules/context.js';

/** In lines and copies: some tens of megabytes. */
const CACHE_WEIGHT = 200_000;

const admission: Admission<RequestMessage> = {
  admit(value, recordKey) {
    const message = parseCommand(value);
    checkRecordKey(recordKey, 'requestId', (key) => key === message.requestId);
    return { key: message.requestId, message };
  },
  salvage(value, error, digest) {
    const sender = identifyCommand(value);
    const detail = error.message;
    return sender && { key: sender.requestId, message: { kind: 'InvalidCommand', ...sender, digest, detail } };
  },
};

function weigh(message: RequestMessage): number {
  switch (message.kind) {
    case 'Reserve':
      return sumOf(message.lines, (line) => line.quantity);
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

export function requestsProcessor(policy: Policy): Processor<RequestMessage> {
  return {
    name: 'requests',
    admission,
    timers: 'requests',
    weigh,
    own({ state, layout }) {
      const requests = new Documents<Request>('requests', state, { maxWeight: CACHE_WEIGHT, weigh: cacheWeight });
      return {
        async decide(deliveries, step) {
          await requests.load(deliveries.map(({ message }) => requestIdOf(message)));
          // However often a command is repeated within a step, its answer goes out once.
          const published = new Set<string>();
          for (const { partition, message } of deliveries) {
            const id = requestIdOf(message);
            const before = requests.get(id);
            const { request, out } = decide(before, message, { now: step.now, partition, policy, layout });
            if (request !== before) requests.set(id, request);
            for (const outgoing of out) {
              if (outgoing.to === 'events') {
                if (published.has(outgoing.value.eventId)) continue;
                published.add(outgoing.value.eventId);
              }
              step.send(partition, outgoing);
            }
          }
          return requests.writes();
        },
        committed: () => requests.committed(),
        abandoned: () => requests.abandoned(),
      };
    },
  };
}
