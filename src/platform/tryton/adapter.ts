// Tryton as a platform. A call may stop, or pause and be overtaken by a twin, between any two of its RPCs, so each
// write is either harmless (a draft), decided by a unique key (the receipt), or conditional on what was read.
import type { NewOrder, Platform, PlatformAnswer, PlatformSettings } from '../platform.js';
import { makeDraft } from './draft.js';
import { readReceipt, receiptsSince, writeReceipt, type Receipt } from './receipts.js';
import { connectTryton, findOrMake, Rejected, type Rpc } from './rpc.js';
import { hasLeft, orderOf, press, readShipments, type TrytonShipment } from './shipments.js';

const ORDERS_PER_PAGE = 20;
/** Enough to cancel a spare draft and press a button, with a lost race or two. The next call goes on from there. */
const MOST_ROUNDS = 6;
const NOT_FOUND: PlatformAnswer = { outcome: 'not-found' };

type Accepted = Extract<Receipt, { shipmentId: number }>;

export function trytonAdapter(settings: PlatformSettings): Platform {
  return trytonOver(connectTryton(settings));
}

export function trytonOver(connection: Rpc, ordersPerPage = ORDERS_PER_PAGE): Platform {
  const until =
    (signal?: AbortSignal): Rpc =>
    async (...call) => {
      signal?.throwIfAborted();
      return connection(...call);
    };

  return {
    create: (order, signal) => create(until(signal), order),
    cancel: (packageId, signal) => follow(until(signal), packageId, 'cancel'),
    query: (packageId, signal) => follow(until(signal), packageId, 'wait'),
    async *ordersSince(time) {
      for await (const receipts of receiptsSince(connection, time, ordersPerPage)) {
        const accepted = receipts.filter((receipt) => 'shipmentId' in receipt);
        const shipments = await readShipments(connection, [['id', 'in', accepted.map(({ shipmentId }) => shipmentId)]]);
        for (const receipt of accepted)
          yield orderOf(
            receipt,
            shipments.find(({ id }) => id === receipt.shipmentId),
          );
      }
    },
  };
}

async function create(rpc: Rpc, order: NewOrder): Promise<PlatformAnswer> {
  const { packageId, items } = order;
  const receipt = await findOrMake(
    () => readReceipt(rpc, packageId),
    async () => {
      // Taking up an earlier call's draft lets an order through that takes longer than one call may.
      const [draft] = (await readShipments(rpc, [['reference', '=', packageId]])).filter(isNewDraft);
      const outcome = draft ? { shipmentId: draft.id, items } : await makeDraft(rpc, order);
      await writeReceipt(rpc, { packageId, ...outcome });
    },
  );
  return 'refusal' in receipt ? { outcome: 'refused', reason: receipt.refusal } : settle(rpc, receipt, 'wait');
}

async function follow(rpc: Rpc, packageId: string, aim: 'wait' | 'cancel'): Promise<PlatformAnswer> {
  const receipt = await readReceipt(rpc, packageId);
  return receipt && 'shipmentId' in receipt ? settle(rpc, receipt, aim) : NOT_FOUND;
}

/** Reads, does the one thing that is still to be done, and reads again: Tryton skips some transitions silently. */
async function settle(rpc: Rpc, receipt: Accepted, aim: 'wait' | 'cancel'): Promise<PlatformAnswer> {
  const { packageId, shipmentId } = receipt;
  let failure = new Error(`Tryton did not let shipment ${shipmentId} ${aim}`);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const found = await readShipments(rpc, ['OR', ['id', '=', shipmentId], ['reference', '=', packageId]]);
    const shipment = found.find(({ id }) => id === shipmentId);
    // A copy that staff make of a shipment has no reference, so this is the draft of a twin that lost.
    const spare = found.find((other) => other !== shipment && isNewDraft(other));
    try {
      if (spare) await press(rpc, 'cancel', spare);
      else if (shipment && (aim === 'cancel' ? isUnpicked : isNewDraft)(shipment)) await press(rpc, aim, shipment);
      else if (shipment && aim === 'cancel' && shipment.state !== 'cancelled') {
        return { outcome: 'refused', reason: hasLeft(shipment) ? 'already-shipped' : 'already-picking' };
      } else return { outcome: 'order', order: orderOf(receipt, shipment) };
    } catch (error) {
      if (!(error instanceof Rejected)) throw error;
      failure = error;
    }
  }
  throw failure;
}

/** Not one that staff have set back to draft, which has a number. */
function isNewDraft({ state, number }: TrytonShipment): boolean {
  return state === 'draft' && !number;
}

function isUnpicked({ state }: TrytonShipment): boolean {
  return state === 'draft' || state === 'waiting' || state === 'assigned';
}
