import { setTimeout as sleep } from 'node:timers/promises';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { z } from 'zod';
import { sendProblem } from '../../apps/http/problem.js';
import type { PlatformOrder } from '../../src/platform/platform.js';
import type { Failure, Intervention, Reply } from './model.js';
import type { Call } from './order.js';
import type { Position } from './store.js';

/** The platform, as the HTTP routes need it. */
export interface Desk {
  receive(call: Call): Promise<Reply>;
  listingFailure(): Failure | null;
  page(after: Position): Promise<{ orders: PlatformOrder[]; next: Position | null }>;
  intervene(packageId: string, action: Intervention): Promise<PlatformOrder | null>;
  setBehaviour(behaviour: unknown): void;
}

const optionalText = z.string().nullable().default(null);
const newOrder = z.object({
  packageId: z.string().min(1),
  warehouse: z.string(),
  businessType: z.string(),
  address: z.object({
    recipient: z.string(),
    line1: z.string(),
    line2: optionalText,
    district: optionalText,
    city: optionalText,
    region: optionalText,
    postalCode: optionalText,
    country: optionalText,
    phone: optionalText,
  }),
  shipping: z.object({ carrier: optionalText, service: optionalText, note: optionalText }).nullable().default(null),
  items: z.array(z.object({ sn: z.string(), isbn: z.string(), requestId: z.string(), attempt: z.int() })).min(1),
});
const listing = z.object({
  since: z.coerce.number().default(0),
  cursor: z
    .string()
    .regex(/^\d+:/)
    .transform((cursor) => ({ createdAt: parseInt(cursor), packageId: cursor.slice(cursor.indexOf(':') + 1) }))
    .optional(),
});

interface AboutOrder {
  Params: { packageId: string };
}

/** The platform's HTTP contract, and the simulator's controls. */
export function addRoutes(app: FastifyInstance, desk: Desk): void {
  async function play(call: Call, http: FastifyReply) {
    const reply = await desk.receive(call);
    if (reply.kind !== 'answer') return fail(reply, http);
    if (reply.afterMs > 0) await sleep(reply.afterMs, undefined, { ref: false });
    const { decision, created } = reply;
    switch (decision.outcome) {
      case 'not-found':
        return notFound(http);
      case 'refused':
        return sendProblem(http, call.kind === 'create' ? 422 : 409, decision.reason, `The ${call.kind} is refused.`, {
          sns: decision.sns,
        });
      case 'order': {
        const undecided = call.kind === 'cancel' && decision.order.status === 'open';
        return http.code(created ? 201 : undecided ? 202 : 200).send(decision.order);
      }
    }
  }

  app.post('/orders', (request, http) => {
    const parsed = newOrder.safeParse(request.body);
    if (!parsed.success) return sendProblem(http, 400, 'bad-request', z.prettifyError(parsed.error));
    const { packageId } = parsed.data;
    if (request.headers['idempotency-key'] !== encodeURI(packageId)) {
      return sendProblem(http, 400, 'bad-request', 'The Idempotency-Key header must be the packageId.');
    }
    return play({ kind: 'create', packageId, order: parsed.data }, http);
  });
  app.post<AboutOrder>('/orders/:packageId/cancel', ({ params: { packageId } }, http) =>
    play({ kind: 'cancel', packageId }, http),
  );
  app.get<AboutOrder>('/orders/:packageId', ({ params: { packageId } }, http) =>
    play({ kind: 'query', packageId }, http),
  );
  app.get('/orders', async (request, http) => {
    const parsed = listing.safeParse(request.query);
    if (!parsed.success) return sendProblem(http, 400, 'bad-request', z.prettifyError(parsed.error));
    const failure = desk.listingFailure();
    if (failure) return fail(failure, http);
    const { orders, next } = await desk.page(parsed.data.cursor ?? { createdAt: parsed.data.since, packageId: '' });
    return { orders, nextCursor: next && `${next.createdAt}:${next.packageId}` };
  });

  app.put('/behaviour', (request, http) => {
    try {
      desk.setBehaviour(request.body);
    } catch (error) {
      return sendProblem(http, 400, 'bad-request', (error as Error).message);
    }
    return http.code(204).send();
  });
  for (const action of ['ship', 'cancel'] as const) {
    app.post<AboutOrder>(
      `/warehouse/:packageId/${action}`,
      async ({ params }, http) => (await desk.intervene(params.packageId, action)) ?? notFound(http),
    );
  }
}

export function fail(failure: Failure, http: FastifyReply): FastifyReply {
  // The connection stays open and silent until the caller gives up.
  if (failure.kind === 'hang') return http.hijack();
  if (failure.retryAfterSeconds !== null) http.header('retry-after', failure.retryAfterSeconds);
  return sendProblem(http, failure.status, 'simulated-fault', 'The simulator was told to fail.');
}

function notFound(http: FastifyReply): FastifyReply {
  return sendProblem(http, 404, 'unknown-order', 'There is no order for this package.');
}
