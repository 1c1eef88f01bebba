// A copy against its holds, its history and the lists of free copies.
import { chunked } from '../../../src/collections.js';
import { Snapshot, type Audit } from './context.js';
import { copyFactsOf, readCopyFacts, scanCopyFacts, type CopyFacts } from './copy-facts.js';
import { someOf, type FindingKind, type Suspicion } from './findings.js';
import { isbnIn, levelIdOf, LISTING_TIME_LENGTH, poolIdOf, unsavedBooks } from './books.js';

const SUSPECTS_PER_SNAPSHOT = 1_000;

/** Shows the facts of each copy to `onCopy` too, so that the other checks need no scan of their own. */
export async function checkCopies(audit: Audit, onCopy: (known: CopyFacts) => void): Promise<void> {
  const { db } = audit.deployment;
  let suspects: CopyFacts[] = [];
  // One transaction writes all of these, so in a snapshot nothing is in flight.
  const reexamine = async () => {
    for (const some of chunked(suspects, SUSPECTS_PER_SNAPSHOT)) {
      const scope = { sns: some.map(({ sn }) => sn), isbns: [...new Set(some.flatMap(isbnsIn))] };
      const suspicions = await Snapshot.take(db, async (snapshot) => {
        const unsaved = await unsavedBooks(snapshot);
        return (await readCopyFacts(snapshot, scope)).flatMap((known) => judgeCopy(known, unsaved));
      });
      for (const suspicion of suspicions) audit.findings.add(suspicion);
    }
    suspects = [];
  };
  for await (const batch of audit.changes ? copyFactsOf(db, audit.changes.of('copies')) : scanCopyFacts(db)) {
    for (const known of batch) {
      onCopy(known);
      if (judgeCopy(known).length > 0) suspects.push(known);
    }
    audit.count('copies', batch.filter(({ copy }) => copy).length);
    if (suspects.length >= SUSPECTS_PER_SNAPSHOT) await reexamine();
  }
  await reexamine();
}

function isbnsIn({ copy, holdings, listings }: CopyFacts): string[] {
  const listed = listings.map(({ poolId }) => isbnIn(poolId));
  return [...(copy ? [copy.isbn] : []), ...holdings.map(({ isbn }) => isbn), ...listed];
}

export function isFree({ copy, holdings }: CopyFacts): boolean {
  return copy !== null && !copy.writtenOff && holdings.length === 0;
}

function judgeCopy(known: CopyFacts, unsaved?: ReadonlySet<string>): Suspicion[] {
  const { sn, copy, holdings, movements, listings } = known;
  const suspicions: Suspicion[] = [];
  const wrong = (kind: FindingKind, detail: string) => suspicions.push({ kind, subject: sn, detail });
  const holders = () => holdings.map(({ requestId, attempt }) => `attempt ${attempt} of ${requestId}`);
  if (holdings.length > 1) wrong('two-holders', `It is held by ${someOf(holders())}.`);
  if (!copy) {
    const places = [
      ...holders(),
      ...listings.map(({ poolId }) => poolId),
      ...movements.map(({ _id }) => `movement ${_id}`),
    ];
    wrong('unknown-copy', `No copy has this SN, yet it is in ${someOf(places)}.`);
    return suspicions;
  }

  const poolId = poolIdOf(copy);
  for (const holding of holdings) {
    if (copy.writtenOff) wrong('copy-record', `It is written off, yet ${holding.requestId} has it.`);
    // It was marked defective while its order could no longer be stopped.
    const leftAfterAll = holding.status === 'shipped' && holding.replaces?.includes(sn);
    const drawnOn = (holding.warehouses ?? [holding.warehouse]).map((warehouse) =>
      levelIdOf({ ...holding, warehouse, ...(leftAfterAll && { condition: copy.condition }) }),
    );
    if (!drawnOn.includes(levelIdOf(copy))) {
      wrong('copy-record', `It belongs to ${poolId}, but ${holding.requestId} drew on ${someOf(drawnOn)}.`);
    }
  }
  const last = movements.toSorted((one, other) => one.sequence - other.sequence).at(-1);
  const { warehouse, condition, grade } = last ?? copy.receipt;
  const lastPoolId = poolIdOf({ isbn: copy.isbn, warehouse, condition, grade });
  const wasWrittenOff = last?.movement === 'written-off';
  if (lastPoolId !== poolId || wasWrittenOff !== copy.writtenOff) {
    const words = (writtenOff: boolean, place: string) => `${writtenOff ? 'written off' : 'on the books'} as ${place}`;
    const history = words(wasWrittenOff, lastPoolId);
    wrong('copy-record', `It is ${words(copy.writtenOff, poolId)}, but its history leaves it ${history}.`);
  }

  if (isFree(known) && listings.length === 0) wrong('copy-listing', `It is free, but ${poolId} does not offer it.`);
  if (listings.length > 1) wrong('copy-listing', `It is listed ${listings.length} times.`);
  const time = copy.receivedAt.toString(36).padStart(LISTING_TIME_LENGTH, '0');
  const text = time + sn + (copy.supplier === null ? '' : `\n${copy.supplier}`);
  for (const listing of listings) {
    if (listing.poolId !== poolId) wrong('copy-listing', `It belongs to ${poolId}, but ${listing.poolId} offers it.`);
    else if (listing.text !== text) wrong('copy-listing', 'It is listed with another date or supplier than it has.');
    else if (copy.writtenOff || (holdings.length > 0 && !unsaved?.has(copy.isbn))) {
      wrong('copy-listing', `It is not free, but ${poolId} offers it.`);
    }
  }
  return suspicions;
}
