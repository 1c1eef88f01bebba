import { Webhook } from 'standardwebhooks';
import { ActionNeeded } from '../../src/errors.js';

/** The least that Standard Webhooks allows. */
const SHORTEST_SECRET_BYTES = 24;

/** The signer and verifier for a secret. An error calls the secret `name` and never shows it. */
export function webhookFor(secret: string, name: string): Webhook {
  const encoded = secret.trim().replace(/^whsec_/, '');
  const key = Buffer.from(encoded, 'base64');
  // Node skips what is not base64, so only a round trip shows a typing error.
  if (key.toString('base64') !== encoded || key.length < SHORTEST_SECRET_BYTES) {
    throw new ActionNeeded(
      `${name} must be "whsec_" and the base64 of at least ${SHORTEST_SECRET_BYTES} bytes. ` +
        'To make one: echo "whsec_$(openssl rand -base64 32)"',
    );
  }
  return new Webhook(key, { format: 'raw' });
}
