// Posts to one subscriber, as Standard Webhooks has it.
import pLimit from 'p-limit';
import type { Webhook } from 'standardwebhooks';
import { digestOf } from '../../src/digest.js';
import { messageOf } from '../../src/errors.js';
import { httpCall } from '../../src/platform/http-call.js';
import { iso } from '../../src/time.js';

const AT_ONCE = 8;
const LIMITS = { timeoutMs: 15_000, maxBytes: 1_000_000 };

export interface Message {
  /** The same when it is sent again. */
  id: string;
  /** Messages with the same key go one after another. */
  key: string;
  type: string;
  data: { at: number };
}

export interface Endpoint {
  url: URL;
  /** Several while a secret is being replaced. */
  signers: Webhook[];
}

/**
 * Sends each queue up to its first failure, and leaves in `queues` what did not arrive. It ends early when the subscriber
 * seems to be down.
 */
export async function deliver(endpoint: Endpoint, queues: Set<Message[]>, signal: AbortSignal) {
  const round = { delivered: 0, cause: null as string | null };
  let failuresInARow = 0;
  async function drain(queue: Message[]): Promise<void> {
    if (failuresInARow >= AT_ONCE) return;
    try {
      for (let next; (next = queue[0]); queue.shift()) {
        signal.throwIfAborted();
        await post(endpoint, next);
        round.delivered++;
        failuresInARow = 0;
      }
    } catch (error) {
      failuresInARow++;
      round.cause = messageOf(error);
    }
    // One that has failed goes last in the next round.
    queues.delete(queue);
    if (queue.length > 0) queues.add(queue);
  }
  const limit = pLimit(AT_ONCE);
  await Promise.all(Array.from(queues, (queue) => limit(drain, queue)));
  return round;
}

async function post({ url, signers }: Endpoint, { id: given, type, data }: Message): Promise<void> {
  const [id, now] = [`msg_${digestOf([given])}`, new Date()];
  const body = JSON.stringify({ type, timestamp: iso(data.at), data });
  const headers = {
    'content-type': 'application/json',
    'webhook-id': id,
    'webhook-timestamp': String(Math.floor(now.getTime() / 1_000)),
    'webhook-signature': signers.map((signer) => signer.sign(id, now, body)).join(' '),
  };
  const { status } = await httpCall(url, { method: 'POST', path: url.pathname + url.search, headers, body, ...LIMITS });
  if (status >= 300) throw new Error(`it answered ${status}${status < 400 ? ', and redirects are not followed' : ''}`);
}
