// When a hold or a backorder runs out.
import type { Request } from '../request.js';
import type { RequestContext } from './context.js';

/** A request's clock stands still during a pause, and the resume moves its deadline by the whole of that. */
export function deadlineIn({ request, now }: RequestContext, milliseconds: number): number {
  return (request.paused?.since ?? now) + milliseconds;
}

/** Null while its clock stands still. */
export function deadlineOf(request: Request): number | null {
  const { state, deadline, paused, change, confirmed } = request;
  // A hold waits for a confirm. After that, only matching's answers can keep it from packing.
  if (state === 'matching' || (state === 'reserved' && confirmed) || paused || change) return null;
  return holdEndsBackorder(request) ? request.holdUntil : deadline;
}

export function whyExpired(request: Request): string {
  return request.state === 'backordered' && !holdEndsBackorder(request) ? 'backorder-deadline' : 'hold-expired';
}

function holdEndsBackorder({ state, confirmed, holdUntil, deadline }: Request): boolean {
  return state === 'backordered' && !confirmed && holdUntil !== null && deadline !== null && holdUntil < deadline;
}
