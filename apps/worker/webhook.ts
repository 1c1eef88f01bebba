// Posts to one subscriber, as Standard Webhooks has it.
import type { Webhook } from 'standardwebhooks';
import { digestOf } from '../../src/digest.js';
import { httpCall } from '../../src/platform/http-call.js';
import { iso } from '../../src/time.js';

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

/** Rejects unless the subscriber has taken it. */
export async function post({ url, signers }: Endpoint, { id: given, type, data }: Message): Promise<void> {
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
