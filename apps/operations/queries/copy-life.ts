// MongoDB keeps a copy's story in three places: its receipt, its movements and its present hold.
import type { Copy, CopyStatus, Movement } from '../../../processors/matching/index.js';
import type { Condition } from '../../../src/contract/types.js';

/** One stay of a copy in a hold. */
export type Holding = NonNullable<Movement['endedHold']>;

/** The fields mean what they mean in the log. */
export interface LifeEvent {
  at: number;
  movement: 'received' | 'reserved' | 'shipped' | 'quarantined' | Movement['movement'];
  status: CopyStatus;
  warehouse: string;
  condition: Condition;
  grade: string | null;
  exchangedWith: string | null;
  requestId: string | null;
  attempt: number | null;
  packageId: string | null;
  operationId: string | null;
  reason: string | null;
}

export function lifeOf(
  { receipt }: Pick<Copy, 'receipt'>,
  movements: Movement[],
  holding: Holding | null,
): LifeEvent[] {
  const life: LifeEvent[] = [];
  let { warehouse, condition, grade = null } = receipt;
  const add = (at: number, movement: LifeEvent['movement'], status: CopyStatus, holder: Holding | null) => {
    const event: LifeEvent = {
      at,
      movement,
      status,
      warehouse,
      condition,
      grade,
      exchangedWith: null,
      requestId: holder?.requestId ?? null,
      attempt: holder?.attempt ?? null,
      packageId: null,
      operationId: null,
      reason: null,
    };
    life.push(event);
    return event;
  };
  const addStay = (stay: Holding) => {
    const exchange = stay.replaces && { reason: 'substituted', exchangedWith: stay.replaces.at(-1) };
    Object.assign(add(stay.reservedAt, 'reserved', 'held', stay), exchange);
    if (stay.status === 'held') return;
    const left = add(stay.leftAt ?? stay.reservedAt, stay.status, stay.status, stay);
    left.packageId = stay.packageId ?? null;
    if (stay.status === 'quarantined') left.reason = 'short-shipment';
  };

  add(receipt.at, 'received', 'available', null).operationId = receipt.operationId;
  for (const moved of movements.toSorted((one, other) => one.sequence - other.sequence)) {
    const { at, movement, endedHold, operationId, reason, exchangedWith = null, packageId = null } = moved;
    if (endedHold) addStay(endedHold);
    ({ warehouse, condition, grade = null } = moved);
    const status = movement === 'written-off' ? movement : 'available';
    Object.assign(add(at, movement, status, endedHold), { operationId, reason, exchangedWith, packageId });
  }
  if (holding) addStay(holding);
  return life;
}
