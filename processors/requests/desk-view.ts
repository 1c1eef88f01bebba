// What the console shows of a request besides its public view.
import type { Part, Request } from './request.js';
import { snsIn } from './rules/copies.js';
import { viewOf } from './view.js';

export function deskViewOf(request: Request, { withAddress }: { withAddress: boolean }) {
  const { address, shipping, confirmed, terms, lines, parts } = request;
  return {
    ...viewOf(request),
    confirmed: confirmed || terms.autoConfirm,
    destination: withAddress ? { address: address.recipient ? address : null, note: shipping?.note ?? null } : null,
    /** The lines as an amend would give them. */
    asked: lines.map(({ isbn, quantity, named, grades = [] }) => ({ isbn, quantity, sns: named, grades })),
    parcels: parts.flatMap((part) => {
      const { packageId, orderId, warehouse, status, tracking, count } = part;
      if (packageId === null || status === 'released') return [];
      return { packageId, orderId, warehouse, status, tracking, count, left: snsThatLeft(part) };
    }),
  };
}

function snsThatLeft({ status, copies, missing, left }: Part): string[] {
  const stayed = new Set(missing);
  return status === 'shipped' ? snsIn(copies).filter((sn) => !stayed.has(sn)) : left;
}
