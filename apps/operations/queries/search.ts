// One text, looked up as everything that it could name. Every look-up uses an index.
import type { Db } from 'mongodb';
import { findPackage, type PackageView } from '../../../processors/dispatch/index.js';
import { findPools } from '../../../processors/matching/index.js';
import { findRequest } from '../../../processors/requests/index.js';
import { groupBy } from '../../../src/collections.js';
import { unlessBad } from '../../../src/input/bad-input.js';
import { parseIsbnOrShopEan } from '../../../src/input/isbn.js';
import { traceCopy } from './trace.js';

/** A text can name several things at once, such as request 1001 and copy 1001. No result has an address. */
export async function search(db: Db, text: string) {
  const id = text.trim();
  const [request, copy, book, parcel] = await Promise.all([
    findRequest(db, id),
    traceCopy(db, id),
    findBook(db, id),
    findPackage(db, id),
  ]);
  return { request, copy, book, package: parcel && summarise(parcel) };
}

function summarise({ parts, shipments, ...facts }: PackageView) {
  return {
    ...facts,
    trackingNumbers: shipments.flatMap(({ trackingNumber }) => trackingNumber ?? []),
    requests: Array.from(
      groupBy(parts, (part) => part.requestId),
      ([requestId, own]) => ({ requestId, sns: own.flatMap(({ copies }) => copies.flatMap(({ sns }) => sns)) }),
    ),
  };
}

async function findBook(db: Db, text: string) {
  const isbn = unlessBad(() => parseIsbnOrShopEan(text));
  return isbn === null ? null : { isbn, pools: await findPools(db, isbn) };
}
