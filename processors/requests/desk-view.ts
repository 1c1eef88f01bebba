// What the console shows of a request besides its public view.
import { hasShipped, stillStands, type Request } from './request.js';
import { askedLines } from './rules/amendments.js';
import { whyNoRest } from './rules/judgement.js';
import { viewOf } from './view.js';

export function deskViewOf(request: Request, { withAddress }: { withAddress: boolean }) {
  const { address, shipping, confirmed, terms, parts } = request;
  return {
    ...viewOf(request),
    confirmed: confirmed || terms.autoConfirm,
    destination: withAddress ? { address: address.recipient ? address : null, note: shipping?.note ?? null } : null,
    hasRest: hasShipped(request.state) && whyNoRest(request) === null,
    /** The lines as an amend would give them. */
    asked: askedLines(request),
    parcels: parts.flatMap(({ packageId, orderId, warehouse, status, count }) =>
      packageId && stillStands(status) ? { packageId, orderId, warehouse, status, count } : [],
    ),
  };
}
