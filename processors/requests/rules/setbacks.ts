// Makes good what a warehouse did not ship: the copies of a short shipment, or of an order that it refused.
import type { OrderCancelled } from '../../../src/contract/types.js';
import { owedOf, type Part } from '../request.js';
import { matchAgain } from './acquisition.js';
import type { RequestContext } from './context.js';
import { copiesByIsbn, copiesIn, withoutCopies } from './copies.js';
import { addPart, partAt, releasePart, updatePart } from './parts.js';
import { isUnbound } from './routing.js';

export const MOST_TRIES = 3;

/** Takes copies out of a part and its lines, and leaves their places empty. */
export function loseCopies(context: RequestContext, index: number, sns: string[]): void {
  const { request } = context;
  const { copies, lost } = partAt(context, index);
  const named = new Set(sns);
  const gone = copiesIn(copies).filter(({ sn }) => named.has(sn));
  request.lines = withoutCopies(request, new Set(gone.map(({ sn }) => sn)));
  updatePart(context, index, {
    copies: copiesByIsbn(copiesIn(copies).filter(({ sn }) => !named.has(sn))),
    lost: lost.concat(gone.map((copy) => ({ ...copy, offered: null }))),
  });
}

/** The copies that it names are quarantined, and the others are packed anew. Without names, the warehouse is to blame. */
export function onRefusedElsewhere(context: RequestContext, index: number, { sns, detail }: OrderCancelled): void {
  const { request } = context;
  const part = partAt(context, index);
  const named = new Set(sns);
  const all = copiesIn(part.copies);
  const blamed = sns.length > 0 ? all.filter(({ sn }) => named.has(sn)) : all;
  const copies = copiesByIsbn(blamed);
  updatePart(context, index, {
    status: 'refused',
    refusal: detail ?? '',
    copies,
    count: blamed.length + part.lost.length,
  });
  if (sns.length === 0) {
    request.ruledOut = [...new Set([...request.ruledOut, part.warehouse])];
    context.giveBack(copies, 'platform-refused');
    return loseCopies(
      context,
      index,
      all.map(({ sn }) => sn),
    );
  }
  for (const { key, items } of context.byPartition(blamed))
    context.ship(key, index, { shipments: [], substitutes: [], missing: items.map(({ sn }) => sn), isRefused: true });
  const others = all.filter(({ sn }) => !named.has(sn));
  if (request.ending && others.length > 0)
    releasePart(context, addPart(context, { copies: copiesByIsbn(others) }), request.ending.reason);
}

/** Only once the order is final, matching has recorded it, and no copy that left is unidentified. */
export function makeGood(context: RequestContext): void {
  const { request } = context;
  request.parts.forEach((part, index) => {
    const { status, copies, lost, count, flags = [] } = part;
    if (request.awaitedSettlements > 0 || (status !== 'shipped' && status !== 'refused')) return;
    // These took the places of refused copies while the news was on its way.
    if (status === 'refused' && copies.length > 0) {
      updatePart(context, index, { copies: [], count: lost.length });
      if (request.ending) releasePart(context, addPart(context, { copies }), request.ending.reason);
    }
    // What left unidentified took none of its places.
    if (lost.length === 0 && flags.length > 0 && !request.givenUp) updatePart(context, index, { flags: [] });
    if (lost.length === 0 || request.ending || (flags.length > 0 && !request.givenUp)) return;
    updatePart(context, index, { lost: [], count: status === 'refused' ? 0 : count - lost.length });
    countTry(context, part);
    matchAgain(context, lost);
    // No order ties it to its warehouse any more, and another may have all that it lacks.
    if (!request.terms.split && isUnbound(request)) matchAgain(context, request.lines.filter(owedOf));
  });
}

function countTry(context: RequestContext, { status, tries, refusal, warehouse, lost }: Part): void {
  const { request } = context;
  const reason = status === 'refused' ? 'platform-refused' : 'short-shipment';
  request.setback = { reason, detail: refusal ?? null };
  if (tries >= MOST_TRIES && !request.givenUp) {
    request.givenUp = 'tries';
    // A backorder leaves all its queues.
    matchAgain(context, request.lines);
  }
  const isNamed = ({ sn }: Part['lost'][number]) => request.lines.some(({ named }) => named.includes(sn));
  if (request.givenUp || lost.every(isNamed)) return;
  request.tries = Math.max(request.tries, tries + 1);
  const what = `${lost.length} ${lost.length === 1 ? 'copy' : 'copies'}`;
  const cause = refusal ? `${warehouse} refused ${what} as ${refusal}` : `${warehouse} did not ship ${what}`;
  context.announce({ reason, detail: `Try ${tries + 1} of ${MOST_TRIES} to make good: ${cause}.` });
}
