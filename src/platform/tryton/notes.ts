// The buyer's wishes, as a note on the shipment. Its shipping description goes to carriers as that of the goods.
import type { Shipping } from '../../contract/types.js';
import { find, type Rpc } from './rpc.js';
import { SHIPMENT } from './shipments.js';

const HEADING = 'Shipping instructions';

export async function writeNote(rpc: Rpc, shipmentId: number, shipping: Shipping | null): Promise<void> {
  const wishes = { Carrier: shipping?.carrier, Service: shipping?.service, Note: shipping?.note };
  const lines = Object.entries(wishes).flatMap(([label, wish]) => (wish ? `${label}: ${wish}` : []));
  if (lines.length > 0) await spreadNote(rpc, [shipmentId], [HEADING, ...lines].join('\n'));
}

/** Gives the note to each of the shipments that lacks it. Without `text`, it is the note that one of them has. */
export async function spreadNote(rpc: Rpc, shipmentIds: number[], text?: string): Promise<void> {
  const resources = shipmentIds.map((id) => `${SHIPMENT},${id}`);
  const ours = [
    ['resource', 'in', resources],
    ['message', 'like', `${HEADING}\n%`],
  ];
  const notes = await find<{ resource: string; message: string }>(rpc, 'ir.note', ours, ['resource', 'message']);
  const message = text ?? notes[0]?.message;
  const lacking = resources.filter((resource) => !notes.some((note) => note.resource === resource));
  if (message && lacking.length > 0) await rpc('ir.note.create', [lacking.map((resource) => ({ resource, message }))]);
}
