// Requests and their dead letters as format 1 stored them. Only migrations come here.
import type { Db } from 'mongodb';
import { PURCHASE } from '../../src/business-types.js';
import { inBatches } from '../../src/collections.js';
import { digestOf } from '../../src/digest.js';
import { tagsOf, type StoredDeadLetter } from '../../src/engine/dead-letters.js';
import type { Migration } from '../../src/mongo/storage.js';
import type { Format2 } from './format-2.js';
import { EMPTY_PART, isRestingState, unknownRequest, type Part } from './request.js';
import { copiesByIsbn } from './rules/copies.js';
import { fold } from './rules/destination.js';

/** A part was a run of the attempt's copies, counted through its lines. */
type Run = Part & { from: number; trackingNumbers: string[] };

/** Format 2 left those that had no part on its way as they were. */
export function fromFormat1(stored: Format2): Format2 {
  if ('shipping' in (stored as object)) return stored;
  const { warehouse, holdMs } = stored.terms;
  const terms = {
    ...stored.terms,
    warehouses: [warehouse],
    split: true,
    longestHoldMs: Math.max(holdMs, PURCHASE.longestHoldMs),
  };
  const all = stored.lines.flatMap(({ isbn, sns }) => sns.map((sn) => ({ isbn, sn })));
  const parts = (stored.parts as Run[]).map(({ from, trackingNumbers, ...part }) => {
    const tracking = trackingNumbers.map((trackingNumber) => ({ trackingNumber, carrier: null }));
    return {
      ...EMPTY_PART,
      ...part,
      warehouse,
      destinationKey: isRestingState(stored.state) ? '' : destinationKeyOf(stored),
      recall: stored.ending?.reason ?? null,
      copies: copiesByIsbn(all.slice(from, from + part.count)),
      tracking,
    };
  });
  return {
    ...unknownRequest(stored._id, stored.partition, 0),
    ...stored,
    terms,
    route: [warehouse],
    wasReserved: stored.state === 'reserved' || parts.length > 0,
    parts,
  };
}

/** The key followed from the address, in a way that may change from now on. */
function destinationKeyOf({ terms, address }: Format2): string {
  const { recipient, line1, line2, city, region, country, postalCode, phone } = address;
  return digestOf([
    terms.warehouse,
    terms.businessType,
    ...[recipient, line1, line2, city, region, country].map(fold),
    ...[postalCode, phone].map((code) => fold(code).replaceAll(' ', '')),
  ]);
}

/** Each may have megabytes. */
const LETTERS_PER_READ = 10;
const UNTAGGED = { processor: 'requests', tags: { $exists: false } };
const deadLetters = (db: Db) => db.collection<StoredDeadLetter>('deadLetters');

export const tagDeadLetters: Migration = {
  format: 2,
  description: 'tag the dead letters of commands, so that an erasure finds them',
  count: (db) => deadLetters(db).countDocuments(UNTAGGED),
  async *run(db: Db) {
    const found = deadLetters(db).find(UNTAGGED, { hint: '_id_', batchSize: LETTERS_PER_READ });
    for await (const batch of inBatches(found, LETTERS_PER_READ)) {
      await deadLetters(db).bulkWrite(
        batch.map((letter) => ({
          updateOne: { filter: { _id: letter._id }, update: { $set: { tags: tagsOf(letter) } } },
        })),
      );
      yield batch.length;
    }
  },
};
