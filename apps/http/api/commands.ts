import { SpanKind } from '@opentelemetry/api';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Watcher } from '../../../src/client/watcher.js';
import type { Deployment } from '../../../src/deployment.js';
import { invalid } from '../../../src/input/bad-input.js';
import {
  COMMAND_NAMES,
  parseCommand,
  toCommandRecord,
  TRACEPARENT,
  withId,
  type Command,
} from '../../../src/input/command.js';
import { anyFields, read } from '../../../src/input/fields.js';
import type { IsbnSettings } from '../../../src/input/isbn.js';
import { startSpan, traceparentOf } from '../../../src/tracing.js';
import { Problem } from '../problem.js';
import { requestSeenBy, sentBy } from './callers.js';
import { Outcomes } from './outcomes.js';
import { readWaitAndGoal, sendOr503, type Waiter } from './waiting.js';

/** A route for each command of the table. */
export function addCommandRoutes(
  app: FastifyInstance,
  deployment: Deployment,
  waitFor: Waiter,
  watcher: Watcher,
): void {
  const { config, gateway } = deployment;
  const outcomes = new Outcomes(deployment, watcher);

  async function submit(call: FastifyRequest, reply: FastifyReply, command: Command) {
    const { requestId, commandId } = command;
    const parent = command.traceparent ?? call.headers.traceparent;
    const attributes = { 'outbound.request_id': requestId };
    const span = startSpan(`POST ${call.routeOptions.url}`, parent, { kind: SpanKind.SERVER, attributes });
    if (span.isRecording())
      reply.raw.once('close', () => span.setAttribute('http.response.status_code', reply.statusCode).end());
    command.traceparent =
      traceparentOf(span) ?? (typeof parent === 'string' && TRACEPARENT.test(parent) ? parent : null);
    const { wait, until } = readWaitAndGoal(call);
    const following = wait > 0 ? await sendOr503(call, outcomes.follow(command, until)) : null;
    try {
      await sendOr503(call, gateway.send('commands', [toCommandRecord(command)]));
      const outcome = following && (await waitFor(reply, wait, (signal) => outcomes.end(following, signal)));
      if (outcome && 'refusal' in outcome) {
        const { type, reason, detail } = outcome.refusal;
        const { lines, cancelledSns } = outcome.copies;
        const more =
          reason === 'partly-cancelled' ? { cancelledSns, remainingSns: lines.flatMap(({ sns }) => sns) } : {};
        throw new Problem(409, reason ?? type, detail ?? 'The command was refused.', more);
      }
      if (outcome) return requestSeenBy(call.caller, outcome.view);
      reply.code(202).header('location', `/v1/requests/${encodeURIComponent(requestId)}`);
      return { requestId, commandId };
    } finally {
      if (following) outcomes.forget(following);
    }
  }

  app.post('/v1/requests', (call, reply) => submit(call, reply, readCommand(call, { command: 'reserve' }, config)));
  for (const command of COMMAND_NAMES.filter((name) => name !== 'reserve')) {
    app.post<{ Params: { requestId: string } }>(`/v1/requests/:requestId/${command}`, (call, reply) =>
      submit(call, reply, readCommand(call, { command, requestId: call.params.requestId }, config)),
    );
  }
}

/** The body may repeat what the path says, so that a record meant for Kafka can be posted as it is. */
function readCommand(
  { body, caller }: FastifyRequest,
  fromPath: Record<string, string>,
  settings: IsbnSettings,
): Command {
  const fields = sentBy(caller, read(anyFields, body, 'the body'));
  for (const [field, value] of Object.entries(fromPath)) {
    if ((fields[field] ?? value) !== value) throw invalid(field, 'differs from what the path says');
  }
  return withId(parseCommand({ ...fields, ...fromPath }, settings));
}
