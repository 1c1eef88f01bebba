// Copies in a closed warehouse or of a blocked book wait with their request, until a person clears the way.
import { namesIn, obstacle } from '../../../src/obstacles.js';
import { hasEnded, owedOf, type Request } from '../request.js';
import { matchAgain } from './acquisition.js';
import type { RequestContext } from './context.js';
import type { PlacedCopy } from './copies.js';
import { planMoveFrom } from './moves.js';
import { isWaitingState } from './wants.js';

/** What the owner tells a request when it finds that operators have changed something. */
export interface Review {
  kind: 'Review';
  requestId: string;
  cleared: string[];
  /** The closed warehouses whose orders are to go elsewhere. */
  moveFrom: string[];
}

export function isObstructed({ obstacles }: Request, { warehouse, isbn }: PlacedCopy): boolean {
  return obstacles.includes(obstacle('warehouse', warehouse)) || obstacles.includes(obstacle('book', isbn));
}

export function obstruct(context: RequestContext, obstacles: string[]): void {
  const { request } = context;
  if (obstacles.length === 0) return;
  request.obstacles = [...new Set([...request.obstacles, ...obstacles])];
  const [closed, blocked] = [namesIn(obstacles, 'warehouse'), namesIn(obstacles, 'book')];
  planMoveFrom(context, closed);
  context.announce(
    blocked.length > 0
      ? { reason: 'blocked', detail: `It waits until ${blocked.join(', ')} is unblocked, or is amended away.` }
      : { reason: 'warehouse-closed', detail: `It waits until ${closed.join(', ')} opens, unless it can move.` },
  );
}

export function onReview(context: RequestContext, { cleared, moveFrom }: Review): void {
  const { request } = context;
  if (request.state === 'unknown' || hasEnded(request.state) || request.ending) return;
  if (request.obstacles.some((it) => cleared.includes(it))) {
    request.obstacles = request.obstacles.filter((it) => !cleared.includes(it));
    const isQueued = request.terms.fill === 'backorder' && isWaitingState(request);
    if (isQueued) matchAgain(context, request.watches ? request.lines : request.lines.filter(owedOf));
  }
  const resolved = namesIn(cleared, 'flag');
  const isResolved = (id: string) => resolved.includes(id);
  if (request.parts.some(({ flags }) => flags?.some(isResolved)))
    request.parts = request.parts.map((it) =>
      it.flags ? { ...it, flags: it.flags.filter((id) => !isResolved(id)) } : it,
    );
  if (moveFrom.length > 0) planMoveFrom(context, moveFrom);
}
