// A request against its holds and its packages.
import type { Package } from '../../../processors/dispatch/index.js';
import type { Hold, Movement } from '../../../processors/matching/index.js';
import type { Part, Request } from '../../../processors/requests/index.js';
import { groupBy, range } from '../../../src/collections.js';
import { requestsById, type Snapshot } from './context.js';
import { difference, someOf, timeOf, without, type FindingKind, type Suspicion } from './findings.js';
import type { Examine } from './sweep.js';

type Parcel = Pick<Package, '_id' | 'state' | 'since' | 'parts' | 'shipments'>;
interface Claim {
  sn: string;
  isbn: string;
  status: string;
}

const UNDONE = ['unknown', 'cancelled', 'expired', 'rejected'];
const FINISHED = [...UNDONE, 'shipped', 'partially-shipped'];
const PASSING = ['matching', 'pending-merge', 'packed', 'cancelling'];

export const examineRequests: Examine = async (snapshot, ids, { deployment, stuckBefore }) => {
  const requests = [...(await requestsById(snapshot, ids)).values()];
  const holdIds = requests.flatMap(({ _id, attempt }) =>
    range(deployment.layout.partitions).map((partition) => `${_id}/${attempt}/${partition}`),
  );
  const holds = groupBy((await snapshot.byId<Hold>('holds', holdIds)).values(), (hold) => hold.requestId);
  const packageIds = requests.flatMap(({ parts }) => parts.flatMap((part) => part.packageId ?? []));
  const fields = { state: 1, since: 1, parts: 1, shipments: 1 };
  const packages = await snapshot.byId<Parcel>('packages', packageIds, fields);

  const exchanged = await exchangedCopies(snapshot, requests, packages);
  const suspicions: Suspicion[] = [];
  for (const request of requests) {
    suspicions.push(
      ...judgeState(request),
      ...judgeTimer(request),
      ...judgeParts(request, packages, exchanged),
      ...judgePace(request, packages, stuckBefore),
    );
    if (awaitsMatching(request)) continue;
    const own = holds.get(request._id) ?? [];
    const claims = claimsOf(request);
    const held: Claim[] = own.flatMap((hold) => hold.copies);
    // A copy that left is taken out of its hold when it is restocked, restored or written off. It may then come again.
    const gone = without(noLongerHeld(claims), noLongerHeld(held));
    if (gone.length > 0) {
      const isbnOf = new Map(request.lines.flatMap(({ isbn, sns }) => sns.map((sn) => [sn, isbn])));
      const ended = { 'endedHold.requestId': request._id, 'endedHold.attempt': request.attempt };
      const $match = { sn: { $in: gone }, movement: { $ne: 'released' }, ...ended };
      for (const { sn, endedHold, exchangedWith } of await snapshot.aggregate<Movement>('movements', [{ $match }])) {
        // One that took its own place in this request has left after all, and is no longer missing.
        if (exchangedWith !== sn || !isbnOf.has(sn))
          held.push({ sn, isbn: isbnOf.get(sn) ?? '', status: endedHold?.status ?? '' });
      }
    }
    suspicions.push(...judgeCopies(request, claims, held), ...judgeWaiting(request, own));
  }
  return suspicions;
};

/** The SNs that a package names, its request no longer has, and an exchange has taken from a hold. */
async function exchangedCopies(
  snapshot: Snapshot,
  requests: Request[],
  packages: Map<string, Parcel>,
): Promise<Set<string>> {
  const lacking = requests.flatMap(({ _id, parts }) =>
    parts.flatMap((part, index) => {
      const content = packages.get(part.packageId ?? '')?.parts.find((it) => it.requestId === _id && it.part === index);
      return without(content ? snsOf(content) : [], snsOf(part).concat(part.missing));
    }),
  );
  if (lacking.length === 0) return new Set();
  const $match = { sn: { $in: lacking }, reason: { $in: ['substituted', 'shipped-by-mistake', 'copy-withdrawn'] } };
  return new Set((await snapshot.aggregate<Movement>('movements', [{ $match }])).map(({ sn }) => sn));
}

const noLongerHeld = (copies: Claim[]) => copies.filter(({ status }) => status !== 'held').map(({ sn }) => sn);
const snsOf = ({ copies }: Pick<Part, 'copies'>) => copies.flatMap(({ sns }) => sns);

const about = ({ _id }: Request, kind: FindingKind, detail: string, mayBeInFlight = false): Suspicion => ({
  kind,
  subject: _id,
  detail,
  mayBeInFlight,
});

/** Matching has been asked for something and has not answered, so the holds may be ahead or behind. */
function awaitsMatching({ state, awaitedSettlements, change, toMatch }: Request): boolean {
  return state === 'matching' || awaitedSettlements > 0 || Boolean(change) || toMatch.length > 0;
}

/** The copies that the request believes to be held for it, or to have left for it. */
function claimsOf({ state, lines, parts }: Request): Claim[] {
  const otherwise = UNDONE.includes(state) ? 'released' : 'held';
  const placed = parts.flatMap((part) => {
    const left = new Set(part.left);
    const usual = part.status === 'released' || part.status === 'shipped' ? part.status : otherwise;
    return snsOf(part).map((sn) => ({
      sn,
      status: left.has(sn) ? 'shipped' : usual,
    }));
  });
  // A copy that one part gave back can come again in another, so a line may have its SN twice.
  placed.sort((one, other) => Number(one.status === 'released') - Number(other.status === 'released'));
  const places = groupBy(placed, ({ sn }) => sn);
  const claims = lines.flatMap(({ isbn, sns }) =>
    sns.map((sn) => ({ sn, isbn, status: places.get(sn)?.shift()?.status ?? otherwise })),
  );
  const missing = parts.flatMap((part) => part.missing.map((sn) => ({ sn, isbn: '', status: 'quarantined' })));
  return claims.filter(({ status }) => status !== 'released').concat(missing);
}

function* judgeCopies(request: Request, claims: Claim[], held: Claim[]): Generator<Suspicion> {
  const words = ({ sn, isbn, status }: Claim) => `${sn} (${status === 'quarantined' ? '' : `${isbn}, `}${status})`;
  const differs = difference('the request', claims.map(words), 'the stock', held.map(words));
  if (differs)
    yield about(
      request,
      'request-copies',
      `It is ${request.state}, and ${differs}.`,
      !FINISHED.includes(request.state),
    );
}

function* judgeWaiting(request: Request, holds: Hold[]): Generator<Suspicion> {
  const isWaiting = request.state === 'backordered';
  // No new stock can replace a named copy.
  const waits = ({ sns, quantity, named, excused = [] }: Request['lines'][number]) =>
    isWaiting && (request.watches || sns.length + without(named, [...sns, ...excused]).length < quantity);
  const short = [...new Set(request.lines.filter(waits).map(({ isbn }) => isbn))];
  const queued = holds.flatMap((hold) => hold.waitingFor);
  // It asks for a place that a part has lost only once that part is back or final.
  if (request.parts.some(({ lost }) => lost.length > 0) && isWaiting) return;
  const differs = difference('the request', short, 'the backorder queue', queued);
  if (differs) yield about(request, 'backorder-queue', `Of the books it waits for, ${differs}.`, isWaiting);
}

function* judgeState(request: Request): Generator<Suspicion> {
  const { state, lines, terms, dueAt, ending } = request;
  const parts = request.parts.filter(({ count }) => count > 0);
  const wrong = (detail: string) => about(request, 'request-state', `It is ${state}, but ${detail}.`);
  const isMending =
    state === 'matching' ||
    state === 'backordered' ||
    request.toMatch.length > 0 ||
    parts.some(({ lost }) => lost.length > 0) ||
    (ending ?? UNDONE.includes(state));
  // One that is confirmed and has lost copies ships what it has.
  const makesDo = request.confirmed && (request.setback ?? request.givenUp) !== null && state !== 'shipped';
  const mayBeShort = terms.fill === 'partial' || state === 'partially-shipped' || makesDo;
  const isComplete = !mayBeShort && !isMending && (state === 'reserved' || parts.length > 0);
  for (const { isbn, quantity, sns } of lines) {
    if (sns.length > quantity || (isComplete && sns.length < quantity)) {
      yield wrong(`it has ${sns.length} of ${isbn} where ${quantity} were asked for`);
    }
  }
  if (ending || request.change || request.toMatch.length > 0) return;
  const isHeldUp = state === 'reserved' && request.confirmed && request.obstacles.length > 0;
  if (!request.paused && !isHeldUp && (state === 'reserved' || state === 'backordered') && dueAt === null) {
    yield about(request, 'timer-missing', `It is ${state} and has no time to expire.`);
  }
  const travels = parts.some(({ status }) => ['pending-merge', 'packed', 'ordered'].includes(status));
  const left = request.parts.filter((part) => part.status === 'shipped' && (snsOf(part).length > 0 || part.flags));
  const isOwed = lines.some(
    ({ sns, quantity, waived = 0 }) => sns.length + (terms.fill === 'partial' ? waived : 0) < quantity,
  );
  const allLeft = !travels && !isOwed && left.length > 0 && parts.every(({ status }) => status !== 'released');
  const awaitsFlag = parts.some(({ flags, lost }) => flags?.length && lost.length > 0);
  if (state === 'shipped' && !allLeft) yield wrong('not all of its copies have left');
  if (state === 'partially-shipped' && (travels || allLeft || left.length === 0))
    yield wrong('its packages say otherwise');
  if (UNDONE.includes(state) && (travels || left.length > 0)) yield wrong('copies are on their way or have left');
  if (
    ['pending-merge', 'packed', 'ordered'].includes(state) &&
    !travels &&
    !awaitsFlag &&
    request.awaitedSettlements === 0
  ) {
    yield wrong('none of its copies is on its way');
  }
}

/** Nothing may wait beyond its time. */
function* judgeTimer(request: Request): Generator<Suspicion> {
  const { state, dueAt, intents, confirmed, holdUntil, paused, ending, change } = request;
  if (ending || change) return;
  const isMissed = (time: number | null) => typeof time === 'number' && (dueAt === null || dueAt > time);
  if (intents.some(({ expiresAt }) => isMissed(expiresAt)))
    yield about(request, 'timer-missing', `It is ${state}, and no timer ends a command that waits.`);
  if (state === 'backordered' && !confirmed && !paused && isMissed(holdUntil))
    yield about(request, 'timer-missing', 'It is backordered, and no timer ends its wait for a confirm.');
}

/** For each status of a part: the state of its package, and the states that the package may reach before it hears. */
const PACKAGE_STATES: Record<Part['status'], { agreed: Package['state'][]; ahead: Package['state'][] }> = {
  unpacked: { agreed: [], ahead: [] },
  'pending-merge': { agreed: [], ahead: [] },
  packed: { agreed: ['sealed', 'creating'], ahead: ['ordered', 'shipped', 'cancelled'] },
  ordered: { agreed: ['ordered'], ahead: ['shipped', 'cancelled'] },
  shipped: { agreed: ['shipped'], ahead: [] },
  refused: { agreed: ['cancelled'], ahead: [] },
  released: { agreed: ['cancelled'], ahead: [] },
};

function* judgeParts(request: Request, packages: Map<string, Parcel>, exchanged: Set<string>): Generator<Suspicion> {
  for (const [index, { packageId, status, round, copies, missing }] of request.parts.entries()) {
    const wrong = (detail: string, mayBeInFlight = false) =>
      about(request, 'request-package', `It has package ${packageId} as ${status}, but ${detail}.`, mayBeInFlight);
    if (packageId === null) {
      if (!['unpacked', 'pending-merge', 'released'].includes(status)) yield wrong('that is no package');
      continue;
    }
    const parcel = packages.get(packageId);
    const content = parcel?.parts.find(
      (part) =>
        part.requestId === request._id &&
        part.attempt === request.attempt &&
        part.part === index &&
        part.round === round,
    );
    if (!parcel || !content) {
      yield wrong(parcel ? 'the package has nothing of it' : 'there is no such package');
      continue;
    }
    const own = snsOf({ copies }).concat(missing);
    const packed = content.copies.flatMap((copies) => copies.sns);
    // After an exchange the package still says what was ordered, and only the counts and the shipments must agree.
    const isExchanged = exchanged.size > 0 && packed.some((sn) => exchanged.has(sn));
    // A refusal, or a copy that left late in place of a missing or cancelled one, leaves the part with other copies too.
    const isLate =
      status === 'released'
        ? request.parts.some((it) => it.status === 'shipped') && without(own, packed).length === 0
        : missing.length > 0 && without(snsOf({ copies }), packed).length > 0;
    const differs =
      isExchanged || isLate || status === 'refused'
        ? packed.length < snsOf({ copies }).length && 'the package has fewer copies'
        : difference('the request', own, 'the package', packed);
    if (differs) yield wrong(differs, true);
    const { agreed, ahead } = PACKAGE_STATES[status];
    if (!agreed.includes(parcel.state)) yield wrong(`the package is ${parcel.state}`, ahead.includes(parcel.state));
    if (status !== 'shipped' || request.awaitedSettlements > 0) continue;
    const shipped = new Set(parcel.shipments.flatMap((shipment) => shipment.sns));
    const unshipped = snsOf({ copies }).filter((sn) => !shipped.has(sn));
    if (unshipped.length > 0) yield wrong(`the package did not ship ${someOf(unshipped)}`);
  }
}

/** Waiting for a confirm, for stock or for the platform to ship is not being stuck. */
function* judgePace(request: Request, packages: Map<string, Parcel>, stuckBefore: number): Generator<Suspicion> {
  const { state, since, dueAt, ending, awaitedSettlements, parts, compensations, terms } = request;
  if (dueAt !== null && dueAt < stuckBefore) {
    yield about(request, 'stuck-request', `It is ${state}, and its timer was due at ${timeOf(dueAt)}.`);
    return;
  }
  if (!PASSING.includes(state) && !ending && !request.change && awaitedSettlements === 0) return;
  const movedAt = [
    ...compensations.map(({ at, finishedAt }) => finishedAt ?? at),
    ...parts.map(({ packageId }) => packages.get(packageId ?? '')?.since ?? 0),
  ].reduce((latest, time) => Math.max(latest, time), since);
  if (movedAt + (state === 'pending-merge' ? terms.packingWindowMs : 0) >= stuckBefore) return;
  yield about(request, 'stuck-request', `It is ${state}, and has not moved since ${timeOf(movedAt)}.`);
}
