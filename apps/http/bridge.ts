import { fastify, type FastifyInstance } from 'fastify';
import type { Logger } from 'pino';
import { WebhookVerificationError, type Webhook } from 'standardwebhooks';
import { within } from '../../src/deadline.js';
import type { CallbackRecord } from '../../src/contract/types.js';
import { BadInput } from '../../src/input/bad-input.js';
import { parseCallback, toCallbackRecord } from '../../src/input/callback.js';
import { parseJson } from '../../src/input/json.js';
import { DEFAULT_PLATFORM } from '../../src/platform/routes.js';
import { fastifyOptions } from './fastify-options.js';
import { answerErrorsAsProblems, sendProblem } from './problem.js';
import { webhookFor } from './webhook-secret.js';

export interface BridgeOptions {
  /** A call counts as from the platform whose secret has signed it. Each may have several, so that one can be rotated. */
  platforms: readonly { name: string; secrets: string[] }[];
  /** Resolves once the callback is durable. */
  publish: (callback: CallbackRecord) => Promise<void>;
  /** Resolves once a signed body that is no callback is durable, as a dead letter. */
  keepUnreadable: (callbackId: string, body: Buffer, cause: BadInput) => Promise<void>;
  logger: Logger;
  /** How long either may take before the platform is told to try again. */
  timeoutMs?: number;
}

/** Turns the platform's signed webhooks into records. It holds no state, so any number can run. */
export function createBridge(options: BridgeOptions): FastifyInstance {
  const { platforms, publish, keepUnreadable, logger, timeoutMs = 4000 } = options;
  const signers = platforms.flatMap(({ name, secrets }) =>
    secrets.map((secret, index) => {
      const title = `Webhook secret ${index + 1}${name === DEFAULT_PLATFORM ? '' : ` of ${name}`}`;
      return { platform: name, webhook: webhookFor(secret, title) };
    }),
  );
  if (signers.length === 0) throw new Error('The webhook bridge needs the secret that the platform signs with.');

  const app = fastify(fastifyOptions(logger));
  answerErrorsAsProblems(app);
  // The signature covers the bytes as they were sent, whatever type they claim to have.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));

  app.post<{ Body: Buffer | undefined }>('/callbacks', async ({ body = Buffer.alloc(0), headers }, reply) => {
    const signed = checkSignature(signers, body, headers as Record<string, string>);
    if (typeof signed !== 'string') {
      logger.warn({ reason: signed.reason }, 'refused a callback');
      return sendProblem(reply, 401, signed.reason, signed.detail);
    }

    const callback = readCallback(body, signed);
    const callbackId = callback instanceof BadInput ? (headers['webhook-id'] as string) : callback.callbackId;
    try {
      const stored = callback instanceof BadInput ? keepUnreadable(callbackId, body, callback) : publish(callback);
      await within(timeoutMs, () => stored);
    } catch (err) {
      logger.warn({ err, callbackId }, 'could not store a callback');
      return sendProblem(reply, 503, 'unavailable', 'The callback may not have been stored. Send it again.');
    }
    if (callback instanceof BadInput) {
      logger.warn({ callbackId, reason: callback.reason }, 'kept an unreadable callback as a dead letter');
      return sendProblem(reply, 400, callback.reason, callback.message);
    }
    return reply.code(204).send();
  });
  return app;
}

/** Gives the signer's platform, or a refusal. */
function checkSignature(
  signers: { platform: string; webhook: Webhook }[],
  body: Buffer,
  headers: Record<string, string>,
) {
  if (!headers['webhook-id'] || !headers['webhook-timestamp'] || !headers['webhook-signature']) {
    return { reason: 'unsigned', detail: 'webhook-id, webhook-timestamp and webhook-signature are required.' };
  }
  for (const { platform, webhook } of signers) {
    try {
      webhook.verify(body, headers, { jsonParse: false });
      return platform;
    } catch (error) {
      if (!(error instanceof WebhookVerificationError)) throw error;
      // The library tells its refusals apart by message alone.
      if (/too (old|new)/.test(error.message)) {
        return { reason: 'stale', detail: "webhook-timestamp is more than five minutes from this server's clock." };
      }
    }
  }
  return { reason: 'bad-signature', detail: 'No signature matches the body and a known secret.' };
}

function readCallback(body: Buffer, platform: string): CallbackRecord | BadInput {
  try {
    return toCallbackRecord(parseCallback(parseJson(body)), platform);
  } catch (error) {
    if (error instanceof BadInput) return error;
    throw error;
  }
}
