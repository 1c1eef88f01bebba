// One text, looked up as everything that it could name. Every look-up uses an index.
import type { Db } from 'mongodb';
import { findDepartures, findOrders, findPackage, findStandings } from '../../../processors/dispatch/index.js';
import { findHoldersOf, findPlacedCopies, findPools, findWaitersFor } from '../../../processors/matching/index.js';
import { canSearchMetadata, deskViewOf, loadRequests } from '../../../processors/requests/index.js';
import { groupBy } from '../../../src/collections.js';
import type { Deployment } from '../../../src/deployment.js';
import type { Stored } from '../../../src/engine/ports.js';
import { messageOf } from '../../../src/errors.js';
import { unlessBad } from '../../../src/input/bad-input.js';
import { parseIsbnOrShopEan } from '../../../src/input/isbn.js';
import { untilLogged } from '../../../src/mongo/logged.js';
import { BLOCKS } from '../../../src/obstacles.js';
import { listRequests } from './list.js';
import { findNearIds, ID_KINDS } from './near.js';
import { readPlatformHealth } from './platform-health.js';
import { traceCopy } from './trace.js';

export interface Viewer {
  /** Only such a one is shown addresses, and may search by them. */
  mayWrite: boolean;
  /** With one, the viewer sees that source's requests and nothing else. */
  source: string | null;
}

type Source = Pick<Deployment, 'db' | 'config'>;

const LIKE_AN_ISBN = /^(ISBN[\s:]*)?(\d[\s\p{Pd}]?){9,12}[\dX]$/iu;
const LIKE_A_PHONE = /^[\d\s\p{P}+]+$/u;

export type Found = Awaited<ReturnType<typeof search>>;

/** A text can name several things at once, such as request 1001 and copy 1001. */
export async function search(deployment: Source, text: string, viewer: Viewer = { mayWrite: false, source: null }) {
  const { db } = deployment;
  const id = text.trim();
  const seesAll = viewer.source === null;
  const isbn = unlessBad(() => parseIsbnOrShopEan(id));
  const [named, found, copy, book, parcel] = await Promise.all([
    findRequest(db, id, viewer),
    findListed(deployment, id, isbn, viewer),
    seesAll ? traceCopy(db, id) : null,
    seesAll && isbn ? findBook(db, isbn) : null,
    seesAll ? findParcel(db, id) : null,
  ]);
  const lists = found.filter(({ by }) => !named || by !== 'requestId');
  const [only, another] = new Set(
    lists.flatMap(({ by, requests }) => (by === 'isbn' ? [] : requests.map(({ requestId }) => requestId))),
  );
  const request = named ?? (only && !another ? await findRequest(db, only, viewer) : null);
  const orders = lists.some(({ by }) => by === 'orderId') ? await findOrders(db, id) : [];
  const isWithdrawn = orders.length > 0 && orders.every(({ state }) => state === 'cancelled');
  const isFound = request ?? copy ?? book ?? parcel ?? lists.length > 0;
  const miss = isFound ? null : { near: await findNear(db, id, viewer), notAnIsbn: whyNoIsbn(id) };
  return { request, lists, isWithdrawn, copy, book, package: parcel, miss };
}

const maySee = ({ source }: Viewer, owner?: string | null) => source === null || source === owner;

async function findRequest(db: Db, requestId: string, viewer: Viewer) {
  const stored = (await loadRequests(db, [requestId])).get(requestId);
  if (!stored || !maySee(viewer, stored.terms.source)) return null;
  const view = deskViewOf(stored, { withAddress: viewer.mayWrite });
  const packageIds = view.parcels.map(({ packageId }) => packageId);
  const departures = groupBy(await findDepartures(db, packageIds, requestId), ({ packageId }) => packageId);
  await untilLogged(db, [requestId, ...packageIds]);
  const parcels = view.parcels.map((parcel) => {
    const left = departures.get(parcel.packageId) ?? [];
    const carriers = new Map(left.map(({ trackingNumber, carrier }) => [trackingNumber, carrier]));
    const tracking = Array.from(carriers, ([trackingNumber, carrier]) => ({ trackingNumber, carrier }));
    return { ...parcel, left: left.map(({ sn }) => sn), tracking };
  });
  const open = view.parcels.filter(({ status }) => status !== 'shipped').map(({ packageId }) => packageId);
  const platformFailure = open.length > 0 ? await findFailure(db, open) : null;
  // An operator may have dealt with them since, and they may have been sold again.
  const missing = [...(await findPlacedCopies(db, view.missingSns)).values()];
  const quarantined = missing.flatMap(({ _id, status, holder }) =>
    status === 'quarantined' && holder === requestId ? _id : [],
  );
  const writtenOff = missing.flatMap(({ _id, status }) => (status === 'written-off' ? _id : []));
  return { ...view, parcels, platformFailure, quarantined, writtenOff };
}

/** While the platform is down, most packages wait without a call of their own. */
async function findFailure(db: Db, packageIds: string[]): Promise<string | null> {
  const [standings, { each }] = await Promise.all([findStandings(db, packageIds), readPlatformHealth(db)]);
  const open = [...standings.values()];
  const failing = each.find(({ name, cause }) => cause && open.some(({ platform }) => platform === name));
  return open.find(({ lastFailure }) => lastFailure)?.lastFailure ?? failing?.cause ?? null;
}

/** The first page of the list for each filter that the text could be meant for. */
async function findListed(deployment: Source, text: string, isbn: string | null, { mayWrite, source }: Viewer) {
  const { searchKey } = deployment.config;
  const filters: Record<string, boolean> = {
    requestId: true,
    trackingNumber: true,
    orderId: true,
    recipient: mayWrite,
    phone: mayWrite && !isbn && LIKE_A_PHONE.test(text.normalize('NFKC')),
    isbn: isbn !== null,
    [`metadata.${searchKey}`]: searchKey !== null && (await canSearchMetadata(deployment.db, searchKey)),
  };
  const pages = Object.keys(filters)
    .filter((by) => filters[by])
    .map(async (by) => ({ by, ...(await listRequests(deployment, { [by]: text, source: source ?? undefined })) }));
  return (await Promise.all(pages)).filter(({ requests }) => requests.length > 0);
}

async function findParcel(db: Db, packageId: string) {
  const found = await findPackage(db, packageId);
  if (!found) return null;
  const { parts, ...facts } = found;
  const requests = Array.from(
    groupBy(parts, (part) => part.requestId),
    ([requestId, own]) => ({ requestId, sns: own.flatMap(({ copies }) => copies.flatMap(({ sns }) => sns)) }),
  );
  return { ...facts, requests };
}

async function findBook(db: Db, isbn: string) {
  const [pools, holders, waiters, block] = await Promise.all([
    findPools(db, [isbn]),
    findHoldersOf(db, isbn),
    findWaitersFor(db, isbn),
    db.collection<Stored>(BLOCKS).findOne({ _id: isbn }),
  ]);
  await untilLogged(db, null);
  return { isbn, pools, holders, waiters, isBlocked: block !== null };
}

async function findNear(db: Db, text: string, viewer: Viewer): Promise<string[]> {
  // As typed with a Chinese keyboard's full-width signs, or read from a label that sets it in groups.
  const spellings = [...new Set([text, text.normalize('NFKC').replace(/^#|\s/g, '')])].filter(Boolean);
  const kinds = viewer.source === null ? ID_KINDS : (['request'] as const);
  const found = await Promise.all(
    spellings.flatMap((spelling) => kinds.map((kind) => findNearIds(db, kind, spelling))),
  );
  const ids = [...new Set(found.flat())];
  if (viewer.source === null) return ids;
  const requests = await loadRequests(db, ids);
  return ids.filter((id) => maySee(viewer, requests.get(id)?.terms.source));
}

function whyNoIsbn(text: string): string | null {
  try {
    if (LIKE_AN_ISBN.test(text.normalize('NFKC'))) parseIsbnOrShopEan(text);
    return null;
  } catch (error) {
    return `${messageOf(error).replace(/^isbn/, 'As an ISBN,')}.`;
  }
}
