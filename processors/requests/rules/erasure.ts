// Removes what tells who the buyer of a finished request is, and has the other owners do the same.
import { NO_ADDRESS } from '../../../src/contract/address.js';
import type { Erase } from '../../../src/contract/types.js';
import { erasingDeadLetters } from '../../../src/engine/dead-letters.js';
import { type Answer, type Notice, type Request } from '../request.js';
import { about } from './answers.js';
import type { RequestContext } from './context.js';

/** With these reasons the detail is the sender's or the platform's own text, which may quote an address. */
const QUOTING = new Set(['requested', 'cancel-refused', 'platform-refused', 'platform-cancelled']);

export const wasInvalid = ({ notice }: Pick<Answer, 'notice'>) => notice?.reason === 'invalid-command';

export function erase(context: RequestContext, command: Erase): Notice {
  const { request, now } = context;
  eraseElsewhere(context);
  scrub(request);
  request.erasedAt ??= now;
  return context.tell('erased', about(command));
}

function scrub(request: Request): void {
  const { shipping, announcement } = request;
  Object.assign(request, {
    address: NO_ADDRESS,
    shipping: shipping && (shipping.carrier ?? shipping.service) !== null ? { ...shipping, note: null } : null,
    paused: null,
    parts: request.parts.map((part) => ({ ...part, destinationKey: '', cancelRefusal: null })),
    announcement: announcement && unquoted(announcement),
    timeline: request.timeline.map(unquoted),
    answers: request.answers.map((it) => ({ ...it, notice: it.notice && unquoted(it.notice), isFinal: true })),
    intents: request.intents.map((it) =>
      it.command.kind === 'Cancel' ? { ...it, command: { ...it.command, reason: null } } : it,
    ),
  } satisfies Partial<Request>);
}

/** These commands have no address and no free text in their digests. */
const PLAIN = new Set<Answer['kind']>(['Confirm', 'Cancel', 'Resume', 'Erase']);

/** Also of what is sent to an erased request later. A command that waits is kept whole anyway. */
export function dropDigests(request: Request): void {
  const tells = ({ kind, digest, outcome }: Answer) => digest !== null && outcome !== 'deferred' && !PLAIN.has(kind);
  if (request.answers.some(tells))
    request.answers = request.answers.map((it) => (tells(it) ? { ...it, digest: null } : it));
  if (request.terms.digest) request.terms = { ...request.terms, digest: null };
}

/** In the packages that it has ever been in, in its dead letters, and in the remarks on its returns. */
function eraseElsewhere(context: RequestContext): void {
  const { _id, packageIds, answers } = context.request;
  for (const packageId of new Set(packageIds))
    context.out.push({ to: 'dispatch', key: packageId, value: { kind: 'ErasePackage', packageId } });
  const digests = answers.filter(wasInvalid).flatMap(({ digest }) => digest ?? []);
  context.writes.push(erasingDeadLetters({ key: _id, digests }, context.now));
  eraseRemarks(context);
}

export function eraseRemarks({ request, writes }: RequestContext): void {
  writes.push({ kind: 'update', collection: 'movements', tags: [request._id], fields: { reason: null, tags: [] } });
}

function unquoted(notice: Notice): Notice {
  const { reason, detail, paused } = notice;
  return {
    ...notice,
    detail: QUOTING.has(reason ?? '') ? null : detail,
    ...(paused && { paused: { ...paused, reason: null } }),
  };
}
