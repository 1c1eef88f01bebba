// What the console shows of a request besides its public view.
import type { Request } from './request.js';
import { viewOf } from './view.js';

export function deskViewOf(request: Request, { withAddress }: { withAddress: boolean }) {
  const { address, shipping, confirmed, terms, lines, parts } = request;
  return {
    ...viewOf(request),
    confirmed: confirmed || terms.autoConfirm,
    destination: withAddress ? { address: address.recipient ? address : null, note: shipping?.note ?? null } : null,
    /** The lines as an amend would give them. */
    asked: lines.map(({ isbn, quantity, named, grades = [] }) => ({ isbn, quantity, sns: named, grades })),
    parcels: parts.flatMap(({ packageId, orderId, warehouse, status, count }) =>
      packageId && status !== 'released' ? { packageId, orderId, warehouse, status, count } : [],
    ),
  };
}
