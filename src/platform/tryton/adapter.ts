// Tryton as a platform. A call may stop, or pause and be overtaken by a twin, between any two of its RPCs, so each
// write is either harmless (a draft), decided by a unique key (the receipt), or conditional on what was read.
import { required } from '../../collections.js';
import type { NewOrder, Platform, PlatformAnswer, PlatformSettings } from '../platform.js';
import { makeDraft } from './draft.js';
import { spreadNote, writeNote } from './notes.js';
import { hasLeft, isNewDraft, isPicked, isUnderWay, movesOf, orderOf } from './order.js';
import { lastAccepted, readReceipt, receiptsSince, writeReceipt, type Accepted, type Outcome } from './receipts.js';
import { connectTryton, findOrMake, withContext, type Rpc } from './rpc.js';
import { press, readShipments } from './shipments.js';
import { readStanding, readStandings } from './standings.js';
import { stockOf } from './stock.js';
import { Rejected } from './transport.js';

const ORDERS_PER_PAGE = 20;
/** Enough to cancel a spare draft and press a button, with a lost race or two. The next call goes on from there. */
const MOST_ROUNDS = 6;
const NOT_FOUND: PlatformAnswer = { outcome: 'not-found' };

type Aim = 'wait' | 'cancel';

export function trytonAdapter(settings: PlatformSettings): Platform {
  return trytonOver(connectTryton(settings), ORDERS_PER_PAGE, settings);
}

export function trytonOver(
  session: Rpc,
  ordersPerPage = ORDERS_PER_PAGE,
  settings: Partial<PlatformSettings> = {},
): Platform {
  // The user's company may have changed since the session began, and Tryton would believe and cache the old one.
  const connection = withContext(session, { company: undefined });
  const until =
    (signal?: AbortSignal): Rpc =>
    async (...call) => {
      signal?.throwIfAborted();
      return connection(...call);
    };

  return {
    ...stockOf(until, settings),
    create: (order, signal) => create(until(signal), order),
    cancel: (packageId, signal) => follow(until(signal), packageId, 'cancel'),
    query: (packageId, signal) => follow(until(signal), packageId, 'wait'),
    async *ordersSince(time) {
      for await (const receipts of receiptsSince(connection, time, ordersPerPage)) {
        const accepted = receipts.filter((receipt) => 'shipmentId' in receipt);
        for await (const standing of readStandings(connection, accepted)) yield orderOf(standing);
      }
    },
  };
}

async function create(rpc: Rpc, order: NewOrder): Promise<PlatformAnswer> {
  const { packageId } = order;
  const receipt = await findOrMake(
    () => readReceipt(rpc, packageId),
    async () => writeReceipt(rpc, { packageId, ...(await prepare(rpc, order)) }),
  );
  if (!('refusal' in receipt)) return settle(rpc, receipt, 'wait');
  return { outcome: 'refused', reason: receipt.refusal, ...(receipt.sns && { sns: receipt.sns }) };
}

async function prepare(rpc: Rpc, order: NewOrder): Promise<Outcome> {
  const earlier = await readShipments(rpc, [['reference', '=', order.packageId]]);
  // One with a number is the order, though its receipt be lost. Taking up an earlier call's draft lets an order
  // through that takes longer than one call may.
  let shipment = earlier.find(({ number }) => number) ?? earlier.find(isNewDraft);
  if (!shipment) {
    const made = await makeDraft(rpc, order);
    if ('refusal' in made) return made;
    shipment = required((await readShipments(rpc, [['id', '=', made.shipmentId]]))[0], 'draft in Tryton');
  }
  // Orders in two companies would hide each other, whichever is current. Reading the last one fails if it is hidden.
  const { company, create_uid: author } = shipment;
  const last = await lastAccepted(rpc, author);
  if (last && last.company !== company) await readStanding(rpc, last);
  await writeNote(rpc, shipment.id, order.shipping);
  return { shipmentId: shipment.id, company, moveIds: movesOf([shipment]).map(({ id }) => id), items: order.items };
}

async function follow(rpc: Rpc, packageId: string, aim: Aim): Promise<PlatformAnswer> {
  const receipt = await readReceipt(rpc, packageId);
  return receipt && 'shipmentId' in receipt ? settle(rpc, receipt, aim) : NOT_FOUND;
}

/** Reads, does the one thing that is still to be done, and reads again: Tryton skips some transitions silently. */
async function settle(rpc: Rpc, receipt: Accepted, aim: Aim): Promise<PlatformAnswer> {
  let failure = new Error(`Tryton did not let shipment ${receipt.shipmentId} ${aim}`);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const standing = await readStanding(rpc, receipt);
    const { parts } = standing;
    const order = orderOf(standing);
    const spares = standing.spares.filter(isNewDraft);
    const unsent = parts.filter((part) => part.id === receipt.shipmentId && isNewDraft(part));
    try {
      if (spares.length > 0) await press(rpc, 'cancel', spares);
      else if (aim === 'cancel' && order.status !== 'cancelled') {
        if (parts.some(hasLeft)) return { outcome: 'refused', reason: 'already-shipped' };
        if (parts.some(isPicked)) return { outcome: 'refused', reason: 'already-picking' };
        await press(rpc, 'cancel', parts.filter(isUnderWay));
      } else if (unsent.length > 0) await press(rpc, 'wait', unsent);
      else {
        // A split copies no note. Should Tryton reject it, the answer is still right.
        const ids = parts.map(({ id }) => id);
        if (ids.length > 1 && order.status === 'open') await spreadNote(rpc, ids).catch(ignoreRejection);
        return { outcome: 'order', order };
      }
    } catch (error) {
      if (!(error instanceof Rejected)) throw error;
      failure = error;
    }
  }
  throw failure;
}

function ignoreRejection(error: unknown): void {
  if (!(error instanceof Rejected)) throw error;
}
