// Nothing on a Tryton shipment is unique, so a receipt decides what became of a package's create.
// It is an inactive party, because a party's code is unique and its lists do not show inactive ones.
import type { OrderItem } from '../platform.js';
import { create, datetime, find, type Rpc } from './rpc.js';

const MARK = 'book-outbound';

interface Acceptance {
  shipmentId: number;
  /** The outgoing moves that the shipment began with. Receipts of release 0.2.0 lack them. */
  moveIds?: number[];
  /** They lack this too. */
  company?: number;
  items: OrderItem[];
}

export interface Refusal {
  refusal: string;
  sns?: string[];
}

export type Outcome = Acceptance | Refusal;
/** `author` is the user who wrote it. */
export type Receipt = Outcome & { packageId: string; author: number };
export type Accepted = Extract<Receipt, Acceptance>;

/** Rejected when the package has a receipt already. */
export async function writeReceipt(rpc: Rpc, receipt: Outcome & { packageId: string }): Promise<void> {
  const id = await create(rpc, 'party.party', {
    code: receipt.packageId,
    name: `Receipt of ${MARK}: keep`,
    contact_mechanisms: [['create', [{ type: 'other', value: MARK, comment: JSON.stringify(receipt) }]]],
  });
  // Tryton cannot create an inactive party. One that stays active is only in the way.
  await rpc('party.party.write', [[id], { active: false }]);
}

export async function readReceipt(rpc: Rpc, packageId: string): Promise<Receipt | null> {
  // A party that staff have merged others into has their receipts too.
  const found = await search(rpc, [['party.code', '=', packageId]], null);
  return found.find(({ receipt }) => receipt.packageId === packageId)?.receipt ?? null;
}

export async function* receiptsSince(rpc: Rpc, time: number, perPage: number): AsyncGenerator<Receipt[]> {
  const since = ['create_date', '>=', datetime(Math.max(time, 0))];
  for (let after = 0; ;) {
    const page = await search(rpc, [since, ['id', '>', after]], perPage);
    if (page.length > 0) yield page.map(({ receipt }) => receipt);
    if (page.length < perPage) return;
    after = page.at(-1)!.id;
  }
}

export async function lastAccepted(rpc: Rpc, author: number): Promise<Accepted | undefined> {
  const accepted = [
    ['create_uid', '=', author],
    ['comment', 'like', '%"shipmentId":%'],
  ];
  return (await search(rpc, accepted, 1, 'DESC'))[0]?.receipt as Accepted | undefined;
}

async function search(rpc: Rpc, domain: unknown[], limit: number | null, order?: 'DESC') {
  type Row = { comment: string; create_uid: number };
  const marked = [['value', '=', MARK], ...domain];
  const rows = await find<Row>(rpc, 'party.contact_mechanism', marked, ['comment', 'create_uid'], limit, order);
  return rows.map(({ id, comment, create_uid: author }) => ({
    id,
    receipt: { ...(JSON.parse(comment) as Receipt), author },
  }));
}
