// What a person may have meant by an id. An index that ignores case would slow every write, so this walks the plain ones.
import type { Db } from 'mongodb';

/** As many are followed, and offered, for each kind of id. */
const MOST = 5;

const INDEXES = {
  request: ['requests', '_id_', '_id'],
  copy: ['copies', '_id_', '_id'],
  package: ['packages', '_id_', '_id'],
  order: ['packages', 'byOrder', 'orderId'],
  tracking: ['packages', 'byTracking', 'shipments.trackingNumber'],
} as const;

export type IdKind = keyof typeof INDEXES;
export const ID_KINDS = Object.keys(INDEXES) as IdKind[];

/** Ids that start with the text, in any case. It takes a probe or two of the index for each letter. */
export async function findNearIds(db: Db, kind: IdKind, text: string): Promise<string[]> {
  const [collection, hint, field] = INDEXES[kind];
  async function startingWith(start: string, limit: number) {
    const options = { hint, min: { [field]: start }, returnKey: true, limit };
    const keys = await db.collection(collection).find<Record<string, string>>({}, options).toArray();
    return keys.map((key) => key[field] ?? '').filter((id) => id.startsWith(start));
  }

  let starts = [''];
  for (const piece of text.split(/(?=\p{LC})/u)) {
    const spellings = [...new Set([piece, piece.toUpperCase(), piece.toLowerCase()])];
    const longer = starts.flatMap((start) => spellings.map((spelling) => start + spelling));
    const found = await Promise.all(longer.map((start) => startingWith(start, 1)));
    starts = longer.filter((_, index) => found[index]?.length).slice(0, MOST);
  }
  const ids = await Promise.all(starts.map((start) => startingWith(start, MOST)));
  return ids
    .flat()
    .sort((one, other) => one.length - other.length)
    .slice(0, MOST);
}
