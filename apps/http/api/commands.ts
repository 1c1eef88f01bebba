import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { loadRequests, outcomeOf, viewOf } from '../../../processors/requests/index.js';
import { required } from '../../../src/collections.js';
import type { Deployment } from '../../../src/deployment.js';
import { invalid } from '../../../src/input/bad-input.js';
import { COMMAND_NAMES, parseCommand, toCommandRecord, type Command } from '../../../src/input/command.js';
import { anyFields, read } from '../../../src/input/fields.js';
import type { IsbnSettings } from '../../../src/input/isbn.js';
import { untilAtRest, untilHandled } from '../../operations/queries/awaiting.js';
import { Problem } from '../problem.js';
import { readWait, sendOr503, type Waiter } from './waiting.js';

export function addCommandRoutes(app: FastifyInstance, { config, db, gateway }: Deployment, waitFor: Waiter): void {
  async function submit(call: FastifyRequest, reply: FastifyReply, command: Command) {
    const { requestId, commandId } = command;
    const wait = readWait(call);
    const appended = await sendOr503(call, gateway.send('commands', [toCommandRecord(command)]));
    const accepted = () =>
      reply
        .code(202)
        .header('location', `/v1/requests/${encodeURIComponent(requestId)}`)
        .send({ requestId, commandId });
    if (wait === 0) return accepted();

    const load = async () => required((await loadRequests(db, [requestId])).get(requestId), 'handled request');
    const request = await waitFor(reply, wait, async (signal) => {
      await untilHandled(db, appended, signal);
      // A refusal need not wait for the request, which may be another sender's.
      const handled = await load();
      if (outcomeOf(handled, command).refusal) return handled;
      await untilAtRest(db, [requestId], { signal });
      return load();
    });
    if (!request) return accepted();
    const { refusal, isWaiting } = outcomeOf(request, command);
    if (refusal) throw new Problem(409, refusal.reason ?? refusal.type, refusal.detail ?? 'The command was refused.');
    return isWaiting ? accepted() : viewOf(request);
  }

  app.post('/v1/requests', (call, reply) =>
    submit(call, reply, readCommand(call.body, { command: 'reserve' }, config)),
  );
  for (const command of COMMAND_NAMES.filter((name) => name !== 'reserve')) {
    app.post<{ Params: { requestId: string } }>(`/v1/requests/:requestId/${command}`, (call, reply) =>
      submit(call, reply, readCommand(call.body, { command, requestId: call.params.requestId }, config)),
    );
  }
}

/** The body may repeat what the path says, so that a record meant for Kafka can be posted as it is. */
function readCommand(body: unknown, fromPath: Record<string, string>, settings: IsbnSettings): Command {
  const fields = read(anyFields, body, 'the body');
  for (const [field, value] of Object.entries(fromPath)) {
    if ((fields[field] ?? value) !== value) throw invalid(field, 'differs from what the path says');
  }
  return parseCommand({ ...fields, ...fromPath }, settings);
}
