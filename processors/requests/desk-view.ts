// What the console shows of a request besides its public view.
import { NO_ADDRESS } from '../../src/contract/address.js';
import type { Amend } from '../../src/contract/types.js';
import { stillStands, type Request } from './request.js';
import { waitingIn } from './rules/allowed.js';
import { askedLines } from './rules/amendments.js';
import { attemptMeant } from './rules/judgement.js';
import { viewOf } from './view.js';

const AMENDABLE = ['address', 'shipping', 'lines', 'warehouses', 'express'] as const;

export function deskViewOf(request: Request, { withAddress }: { withAddress: boolean }) {
  const { address, shipping, terms, parts, express } = request;
  const amends = waitingIn(request).filter(
    (it): it is Amend => it.kind === 'Amend' && attemptMeant(it, request) === request.attempt,
  );
  const present = { address, shipping, lines: askedLines(request), warehouses: terms.warehouses, express };
  const waiting = AMENDABLE.filter((field) => amends.some((amend) => amend[field] !== null));
  const coming = waiting.map((field) => [field, amends.findLast((amend) => amend[field] !== null)?.[field]]);
  const shown = (it: typeof present) =>
    withAddress ? it : { ...it, address: NO_ADDRESS, shipping: it.shipping && { ...it.shipping, note: null } };
  return {
    ...viewOf(request),
    withAddress,
    /** All that an amend can change. */
    present: shown(present),
    /** The same once the amends that wait have been applied, and the fields that they set. */
    coming: shown({ ...present, ...(Object.fromEntries(coming) as Partial<typeof present>) }),
    waiting,
    parcels: parts.flatMap(({ packageId, orderId, warehouse, status, count }) =>
      packageId && stillStands(status) ? { packageId, orderId, warehouse, status, count } : [],
    ),
  };
}
