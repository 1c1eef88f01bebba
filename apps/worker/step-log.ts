import type { Logger } from 'pino';
import type { StepReport } from '../../src/engine/surroundings.js';
import { startSpan, traceIdIn } from '../../src/tracing.js';

/** The events that an operator would look for. The steps in between are logged at debug. */
const NOTABLE = new Set([
  'shipped',
  'partially-shipped',
  'cancelled',
  'expired',
  'rejected',
  'cancel-failed',
  'command-refused',
]);

/** Logs and traces what a step told the outside. Only ids and fixed codes: free text may hold an address. */
export function logStep(logger: Logger, { processor, reported }: StepReport): void {
  for (const { to, value, ends } of reported) {
    if (to === 'events' && value.part === 1) {
      const { requestId, attempt, type, reason, version, traceparent } = value;
      const traceId = traceIdIn(traceparent);
      logger[NOTABLE.has(type) ? 'info' : 'debug']({ processor, requestId, attempt, version, reason, traceId }, type);
      const attributes = ends && {
        'outbound.request_id': requestId,
        'outbound.attempt': attempt,
        'outbound.next': type,
      };
      if (ends)
        startSpan(ends.stage, traceparent, { startTime: new Date(ends.since), attributes }).end(new Date(value.at));
    } else if (to === 'deadLetters') {
      const { id, topic, partition, offset, reason } = value;
      logger.warn({ processor, deadLetterId: id, topic, partition, offset, reason }, 'Dead letter');
    }
  }
}
