// Finds all the shipments of orders. What cannot be seen for certain is an error, and never an order that has ended.
import { customerCode } from './customer.js';
import { isShort, missingMoves, movesOf, standingOf, type Standing } from './order.js';
import type { Accepted } from './receipts.js';
import { find, isDeleted, type Rpc } from './rpc.js';
import { MOVE, readShipments, SHIPMENT } from './shipments.js';

/** Each takes a call, and all of a large order would take too long. A rule on moves hides those of a shipment alike. */
const MOST_MOVES_ASKED_ABOUT = 20;

export async function readStanding(rpc: Rpc, receipt: Accepted): Promise<Standing> {
  return complete(rpc, standingOf(receipt, await readShipments(rpc, ['OR', ...namedBy([receipt])])));
}

export async function* readStandings(rpc: Rpc, receipts: Accepted[]): AsyncGenerator<Standing> {
  const shipments = await readShipments(rpc, ['OR', ...namedBy(receipts)]);
  for (const receipt of receipts) {
    const named = shipments.filter(({ id, reference }) => id === receipt.shipmentId || reference === receipt.packageId);
    yield complete(rpc, standingOf(receipt, named));
  }
}

async function complete(rpc: Rpc, named: Standing): Promise<Standing> {
  if (!isShort(named)) return named;
  const standing = await withStrays(rpc, named);
  if (isShort(standing)) await checkNothingHidden(rpc, standing);
  return standing;
}

function namedBy(receipts: Accepted[]): unknown[] {
  return [
    ['id', 'in', receipts.map(({ shipmentId }) => shipmentId)],
    ['reference', 'in', receipts.map(({ packageId }) => packageId)],
  ];
}

/** Staff may have given a part another reference. */
async function withStrays(rpc: Rpc, standing: Standing): Promise<Standing> {
  const receipt = { ...standing.receipt, moveIds: standing.receipt.moveIds ?? (await traceMoves(rpc, standing)) };
  if (missingMoves({ ...standing, receipt }).length === 0) return standing;
  const carrying = ['moves', 'where', [['id', 'in', receipt.moveIds]]];
  // A move is replaced when the picker takes another lot, and then only the customer is left to go by.
  const addressed = ['customer.code', '=', customerCode(receipt.packageId)];
  // All of them again, so that they are of one moment.
  return standingOf(receipt, await readShipments(rpc, ['OR', ...namedBy([receipt]), carrying, addressed]));
}

/** For a receipt that lists no moves: they were made in one transaction with its shipment. */
async function traceMoves(rpc: Rpc, { receipt: { shipmentId, items }, parts }: Standing): Promise<number[]> {
  const first = parts.find(({ id }) => id === shipmentId);
  if (!first || movesOf(parts).length >= items.length) return [];
  const madeWithIt = [
    ['lot.number', 'in', items.map(({ sn }) => sn)],
    ['create_date', '=', first.create_date],
  ];
  return (await find(rpc, MOVE, madeWithIt, ['id'])).map(({ id }) => id);
}

/** What is missing of an order must have been deleted, which Tryton allows for nothing that has left. */
async function checkNothingHidden(rpc: Rpc, standing: Standing): Promise<void> {
  const { shipmentId } = standing.receipt;
  const hidden = (what: string) =>
    new Error(`Tryton hides ${what} from the platform token's user: check its current company and record rules`);
  const isSeen = standing.parts.some(({ id }) => id === shipmentId);
  if (!isSeen && !(await isDeleted(rpc, SHIPMENT, shipmentId))) throw hidden(`shipment ${shipmentId}`);
  if (await anyExists(rpc, missingMoves(standing))) throw hidden(`a part of shipment ${shipmentId}`);
}

async function anyExists(rpc: Rpc, moveIds: number[]): Promise<boolean> {
  if (moveIds.length === 0) return false;
  if ((await find(rpc, MOVE, [['id', 'in', moveIds]], ['id'], 1)).length > 0) return true;
  for (const id of moveIds.slice(0, MOST_MOVES_ASKED_ABOUT)) if (!(await isDeleted(rpc, MOVE, id))) return true;
  return false;
}
