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

export function scrub(request: Request): void {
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

/** In the packages that it has ever been in, and in its dead letters. */
export function eraseElsewhere(context: RequestContext): void {
  const { _id, packageIds, answers } = context.request;
  for (const packageId of new Set(packageIds))
    context.out.push({ to: 'dispatch', key: packageId, value: { kind: 'ErasePackage', packageId } });
  const digests = answers.filter(wasInvalid).map(({ digest }) => digest);
  context.writes.push(erasingDeadLetters({ key: _id, digests }, context.now));
}

function unquoted(notice: Notice): Notice {
  const { reason, detail, paused } = notice;
  return {
    ...notice,
    detail: QUOTING.has(reason ?? '') ? null : detail,
    ...(paused && { paused: { ...paused, reason: null } }),
  };
}
