// What the console shows of a request besides its public view.
import { NO_ADDRESS } from '../../src/contract/address.js';
import type { Amend } from '../../src/contract/types.js';
import { lackOf, stillStands, type Request } from './request.js';
import { waitingIn } from './rules/allowed.js';
import { addressOf, askedLines } from './rules/amendments.js';
import { attemptMeant } from './rules/judgement.js';
import { viewOf } from './view.js';

const AMENDABLE = ['address', 'shipping', 'lines', 'warehouses', 'express'] as const;

export function deskViewOf(request: Request, { withAddress }: { withAddress: boolean }) {
  const { address, shipping, terms, parts, express } = request;
  const readdressing = request.intents.filter(addressOf).map(({ command }) => command);
  // An amend's address replaces that of a re-outbound that waits, so a form must start from the last of either.
  const changes = waitingIn(request).flatMap((it): Partial<Amend> | [] => {
    if (it.kind === 'Reoutbound' && readdressing.includes(it)) return { address: it.address };
    return it.kind === 'Amend' && attemptMeant(it, request) === request.attempt ? it : [];
  });
  const present = { address, shipping, lines: askedLines(request), warehouses: terms.warehouses, express };
  const lastSet = (field: (typeof AMENDABLE)[number]) =>
    changes.findLast((it) => (it[field] ?? null) !== null)?.[field];
  const waiting = AMENDABLE.filter((field) => lastSet(field) !== undefined);
  const coming = waiting.map((field) => [field, lastSet(field)]);
  const shown = (it: typeof present) =>
    withAddress ? it : { ...it, address: NO_ADDRESS, shipping: it.shipping && { ...it.shipping, note: null } };
  return {
    ...viewOf(request),
    withAddress,
    /** All that an amend can change. */
    present: shown(present),
    /** The same once the commands that wait have been applied, and the fields that they set. */
    coming: shown({ ...present, ...(Object.fromEntries(coming) as Partial<typeof present>) }),
    waiting,
    /** The grades of the lines that lack copies. */
    wanted: request.lines.filter(lackOf).map(({ isbn, grades = [] }) => ({ isbn, grades })),
    parcels: parts.flatMap(({ packageId, orderId, warehouse, status, count }) =>
      packageId && stillStands(status) ? { packageId, orderId, warehouse, status, count } : [],
    ),
  };
}
