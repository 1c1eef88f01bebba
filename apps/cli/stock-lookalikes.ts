// A spreadsheet drops the zeros of 000711, and a scanner with Caps Lock on reads bk-1. Neither is another copy.
import type { Db } from 'mongodb';
import { findCopies, findSimilarCopies } from '../../processors/matching/index.js';
import { groupBy, inBatches } from '../../src/collections.js';
import { seenCopies } from '../../src/files/seen-copies.js';
import type { StockFile, StockRow } from '../../src/files/stock-file.js';
import { excerpt } from '../../src/input/bad-input.js';

/** Each look-up reads every copy, so there should be few. */
const SNS_PER_LOOK_UP = 100_000;

const likeness = (sn: string) => sn.toLowerCase().replace(/(?<!\d)0+(?=\d)/g, '');

/** The same file, in which a row is bad if its SN is new and looks like that of another copy of its book. */
export async function refusingLookalikes(db: Db, file: StockFile): Promise<StockFile> {
  /** By row: the known SN that it looks like, or the earlier row that has one. */
  const twins = new Map<number, string | number>();
  const seen = seenCopies();
  for await (const rows of inBatches(newRows(db, file), SNS_PER_LOOK_UP)) {
    const sns = rows.map(({ sn }) => sn);
    const similar = [];
    for await (const copy of findSimilarCopies(db, sns)) similar.push(copy);
    const known = groupBy(similar, ({ _id }) => likeness(_id));
    for (const { row, sn, isbn } of rows) {
      // A scan may not say which book it is, and then it could be any.
      const copy = known.get(likeness(sn))?.find((it) => !isbn || it.isbn === isbn);
      const twin = copy?._id ?? (isbn && seen(row, `${isbn}${likeness(sn)}`)?.row);
      if (twin) twins.set(row, twin);
    }
  }

  function judge(row: StockRow): StockRow {
    const twin = twins.get(row.row);
    if (twin === undefined || !('copy' in row)) return row;
    const other = typeof twin === 'number' ? `that of row ${twin}` : `the known ${excerpt(twin, Infinity)}`;
    const cause = `sn ${excerpt(row.copy.sn, Infinity)} differs from ${other} only in case or leading zeros`;
    return { row: row.row, message: `${cause}: correct it, or if it is another copy, give --allow-similar-sns` };
  }
  return {
    async *rows() {
      for await (const batch of file.rows()) yield batch.map(judge);
    },
  };
}

async function* newRows(db: Db, file: StockFile) {
  for await (const batch of file.rows()) {
    const rows = batch.flatMap((it) => ('copy' in it ? { row: it.row, sn: it.copy.sn, isbn: it.copy.isbn } : []));
    const known = await findCopies(
      db,
      rows.map(({ sn }) => sn),
    );
    yield* rows.filter(({ sn, isbn }) => !known.has(sn) || (isbn && known.get(sn)?.isbn !== isbn));
  }
}
