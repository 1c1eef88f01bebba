// A package against the requests that it has copies of. requests.ts compares the two where they know each other.
import type { Package } from '../../../processors/dispatch/index.js';
import type { OpenPackage } from '../../../processors/packing/index.js';
import type { Request } from '../../../processors/requests/index.js';
import type { PackagePart } from '../../../src/contract/types.js';
import { flagIdOf } from '../../../src/obstacles.js';
import { requestsById, type Snapshot } from './context.js';
import { timeOf, type Suspicion } from './findings.js';
import type { Examine } from './sweep.js';

type Owner = Pick<Request, '_id' | 'attempt' | 'parts' | 'shippedIn'>;

function ownersOf(snapshot: Snapshot, packages: { parts: PackagePart[] }[]) {
  const ids = packages.flatMap(({ parts }) => parts.map((part) => part.requestId));
  return requestsById(snapshot, ids);
}

/** The request's own record of this part. */
function recordOf(owner: Owner | undefined, { attempt, part, round }: PackagePart) {
  const record = owner?.attempt === attempt ? owner.parts[part] : undefined;
  return record?.round === round ? record : null;
}

export const examinePackages: Examine = async (snapshot, ids, { stuckBefore }) => {
  const found = await snapshot.byId<Package>('packages', ids, { address: 0, callbacks: 0, earlyCallbacks: 0 });
  const packages = [...found.values()].filter(({ state }) => state !== 'cancelled');
  const owners = await ownersOf(snapshot, packages);
  const flagIds = packages.flatMap((parcel) =>
    parcel.parts.flatMap((part) => leftAfterEnd(parcel, part, owners) ?? []),
  );
  const flags = await snapshot.byId('flags', flagIds, { _id: 1 });
  return packages.flatMap((parcel) => [...judgeContent(parcel, owners, flags), ...judgePace(parcel, stuckBefore)]);
};

/**
 * An attempt of which nothing left counts as cancelled, and another may have followed. Null for any other part.
 * A copy that has left in it after all must be flagged: these are the ids of such flags.
 */
function leftAfterEnd({ _id, state, shipments }: Package, part: PackagePart, owners: Map<string, Owner>) {
  const { attempt = 0, shippedIn = [] } = owners.get(part.requestId) ?? {};
  if (state !== 'shipped' || attempt <= part.attempt || shippedIn.includes(part.attempt)) return null;
  const shipped = new Set(shipments.flatMap((shipment) => shipment.sns));
  const left = part.copies.flatMap(({ sns }) => sns).filter((sn) => shipped.has(sn));
  return left.map((sn) => flagIdOf(_id, 'foreign-sn', [sn]));
}

function* judgeContent(parcel: Package, owners: Map<string, Owner>, flags: Map<string, unknown>): Generator<Suspicion> {
  const { _id: subject, state, parts } = parcel;
  for (const part of parts) {
    const owner = owners.get(part.requestId);
    const record = recordOf(owner, part);
    if (record?.packageId === subject || (state === 'shipped' && owner?.shippedIn?.includes(part.attempt))) continue;
    if (leftAfterEnd(parcel, part, owners)?.every((id) => flags.has(id))) continue;
    const detail = `It has copies for attempt ${part.attempt} of ${part.requestId}, which does not know of it.`;
    yield { kind: 'orphan-package', subject, detail, mayBeInFlight: record?.status === 'pending-merge' };
  }
}

function* judgePace(
  { _id: subject, state, sealedAt, dueAt, lastFailure }: Package,
  stuckBefore: number,
): Generator<Suspicion> {
  if (state === 'shipped') return;
  if (dueAt === null) {
    yield { kind: 'timer-missing', subject, detail: `It is ${state}, and no call to the platform is planned.` };
  } else if (state !== 'ordered' && sealedAt < stuckBefore) {
    const detail = `It was sealed at ${timeOf(sealedAt)} and has no order yet. ${lastFailure ?? ''}`.trim();
    yield { kind: 'stuck-package', subject, detail };
  } else if (dueAt < stuckBefore) {
    yield { kind: 'stuck-package', subject, detail: `A call to the platform was due at ${timeOf(dueAt)}.` };
  }
}

/** An open package has no id yet and its key stands for an address, so its requests are named instead. */
export const examineOpenPackages: Examine = async (snapshot, ids, { stuckBefore }) => {
  const packages = [...(await snapshot.byId<OpenPackage>('openPackages', ids, { address: 0 })).values()];
  const owners = await ownersOf(snapshot, packages);
  return packages.flatMap(({ parts, dueAt }) =>
    parts.flatMap((part): Suspicion[] => {
      const subject = part.requestId;
      if (recordOf(owners.get(subject), part)?.status !== 'pending-merge') {
        const detail = `An open package has copies for attempt ${part.attempt}, which does not wait for one.`;
        return [{ kind: 'orphan-package', subject, detail }];
      }
      const detail = `Its open package was to be sealed at ${timeOf(dueAt)}.`;
      return dueAt < stuckBefore ? [{ kind: 'stuck-request', subject, detail }] : [];
    }),
  );
};
