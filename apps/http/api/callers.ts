// What a call's token means for the commands that it sends and for what it is shown.
import type { RequestView } from '../../../processors/requests/index.js';
import type { OutboundEvent } from '../../../src/client/types.js';
import type { Shortage } from '../../../src/contract/types.js';
import { excerpt, invalid } from '../../../src/input/bad-input.js';
import type { Caller } from '../guard.js';
import { Problem } from '../problem.js';

/** The fields of a command or of a query, with the source that the caller is tied to. */
export function withSource<Fields extends { source?: unknown }>({ source }: Caller, fields: Fields): Fields {
  if (source === null) return fields;
  if ((fields.source ?? source) === source) return { ...fields, source };
  throw new Problem(403, 'other-source', `This token is only for the source ${excerpt(source)}.`);
}

/** The fields of a command, in the caller's name. */
export function sentBy(caller: Caller, fields: Record<string, unknown>): Record<string, unknown> {
  const actor = caller.name ?? fields.actor;
  if ((fields.actor ?? actor) !== actor) throw invalid('actor', 'differs from the name of the token');
  return { ...withSource(caller, fields), actor };
}

/** Null for a request of another source than the caller's. */
export function requestSeenBy({ source }: Caller, view: RequestView | null): RequestView | null {
  if (source === null) return view;
  // Whoever else used this id before the reserve is in the timeline too.
  const timeline = view?.timeline.filter((notice) => notice.source === source) ?? [];
  // Until a reserve is accepted, the id is nobody's, and each source sees the answers that it got.
  if (view?.state === 'unknown' && timeline.length > 0) return { ...view, timeline, waitingCommands: [] };
  if (view?.source !== source) return null;
  return { ...view, timeline, lines: view.lines.map(withoutHolders) };
}

export function eventSeenBy({ source }: Pick<Caller, 'source'>, event: OutboundEvent): OutboundEvent | null {
  if (source === null) return event;
  if (event.source !== source) return null;
  // In the events of earlier releases, a refusal to another source tells how the request stands.
  const standing = event.businessType === null && ({ state: 'unknown', attempt: 0 } as const);
  return { ...event, ...standing, lines: event.lines.map(withoutHolders) };
}

/** The request that holds a named copy may be anyone's. */
function withoutHolders<Line extends { shortage: Shortage | null }>(line: Line): Line {
  const { shortage } = line;
  const refusedSns = shortage?.refusedSns.map((refused) => ({ ...refused, holder: null })) ?? [];
  return { ...line, shortage: shortage && { ...shortage, refusedSns } };
}
