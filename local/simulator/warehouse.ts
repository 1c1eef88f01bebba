// What happens to an order inside the platform. These functions change the draft that model.ts gives them.
import { createHash } from 'node:crypto';
import type { NewOrder, PlatformAnswer, PlatformOrder } from '../../src/platform/platform.js';
import { announce } from './callbacks.js';
import { happens, plan, type Call, type OrderState, type Random, type Step } from './order.js';
import { pick, type Stockroom } from './picker.js';

export type Decision = Exclude<PlatformAnswer, { outcome: 'unknown' }>;

export function applyCall(state: OrderState, call: Call, now: number, random: Random): Decision {
  switch (call.kind) {
    case 'create':
      if (state.order === null && state.refusal === null) accept(state, call.order, now, random);
      if (state.refusal === null) return report(state);
      return { outcome: 'refused', reason: state.refusal, ...(state.refusedSns && { sns: state.refusedSns }) };
    case 'cancel':
      return requestCancel(state, now, random);
    case 'query':
      return report(state);
  }
}

export function runDueSteps(state: OrderState, now: number, random: Random, stockroom?: Stockroom): void {
  for (let step = state.steps[0]; step && step.at <= now; step = state.steps[0]) {
    state.steps.shift();
    runStep(state, step, random, stockroom);
  }
}

/** Plans the shipments of all that has not left yet, in place of any earlier plan. */
export function planShipping(state: OrderState, at: number, random: Random): void {
  const { order, settings } = state;
  if (order?.status !== 'open') return;
  dropSteps(state, 'ship', 'cancel');
  const gone = new Set(state.served ?? order.shipments.flatMap(({ sns }) => sns));
  const sns = order.items
    .map(({ sn }) => sn)
    .filter((sn) => !gone.has(sn) && !isMissing(sn, settings.missingFromShelf));
  const left = happens(settings.shipShort, random) ? sns.splice(Math.floor(random() * sns.length), 1) : [];

  const parts = happens(settings.shipInParts, random) ? Math.max(1, Math.min(settings.parts, sns.length)) : 1;
  const startOf = (part: number) => Math.floor((part * sns.length) / parts);
  for (let part = 0; part < parts; part++) {
    const share = sns.slice(startOf(part), startOf(part + 1));
    plan(state, { kind: 'ship', at: at + part * settings.partGapMs, sns: share, final: part === parts - 1 });
  }
  if (left.length > 0 && happens(settings.shipLate, random))
    plan(state, { kind: 'ship', at: at + parts * settings.partGapMs + settings.lateMs, sns: left, final: true });
}

/** By its SN alone, so that a copy which is missing once is missing always. */
export function isMissing(sn: string, share = 0): boolean {
  return share > 0 && createHash('sha256').update(sn).digest().readUInt32BE() < share * 2 ** 32;
}

/** Does nothing once any part has shipped. */
export function cancel(state: OrderState, reason: string, now: number, random: Random): void {
  const { order } = state;
  if (order?.status !== 'open' || order.shipments.length > 0) return;
  state.order = { ...order, status: 'cancelled' };
  dropSteps(state, 'ship', 'cancel');
  announce(
    state,
    order.orderId,
    { type: 'cancelled', trackingNumber: null, carrier: null, sns: [], final: true, reason },
    now,
    random,
  );
}

function accept(
  state: OrderState,
  { packageId, address, shipping, items }: NewOrder,
  now: number,
  random: Random,
): void {
  const { settings } = state;
  if (happens(settings.refuseOrder, random)) state.refusal = 'undeliverable';
  else if (happens(settings.refuseWarehouse, random)) state.refusal = 'warehouse-closed';
  else if (happens(settings.refuseCopy, random)) {
    state.refusal = 'unknown-copy';
    state.refusedSns = items
      .slice(Math.floor(random() * items.length))
      .slice(0, 1)
      .map(({ sn }) => sn);
  }
  if (state.refusal !== null) return;
  const orderId = `PO-${createHash('sha256').update(packageId).digest('hex').slice(0, 16).toUpperCase()}`;
  state.order = { packageId, orderId, status: 'open', items, shipments: [] };
  state.address = address;
  state.carrier = shipping?.carrier ?? null;
  state.createdAt = now;
  if (happens(settings.cancelOnItsOwn, random)) {
    plan(state, { kind: 'cancel', at: now + (settings.shipAfterMs ?? 0), reason: 'cancelled-by-warehouse' });
  } else if (settings.shipAfterMs !== null) {
    planShipping(state, now + settings.shipAfterMs, random);
  }
}

function requestCancel(state: OrderState, now: number, random: Random): Decision {
  const { order, settings } = state;
  if (order === null || order.status === 'cancelled') return report(state);
  if (order.shipments.length > 0) return { outcome: 'refused', reason: 'already-shipped' };
  if (state.cancelRequest === null) {
    if (happens(settings.cancelRefused, random)) {
      state.cancelRequest = 'refused';
      // A refusal promises that the order will not be cancelled, so one that was about to be ships instead.
      const ownCancel = state.steps.find((step) => step.kind === 'cancel');
      if (ownCancel) planShipping(state, ownCancel.at, random);
    } else if (happens(settings.cancelOvertaken, random)) {
      state.cancelRequest = 'pending';
      planShipping(state, now, random);
    } else if (happens(settings.cancelPending, random)) {
      state.cancelRequest = 'pending';
      plan(state, { kind: 'cancel', at: now + settings.lateMs, reason: 'requested' });
    } else {
      cancel(state, 'requested', now, random);
    }
  }
  return state.cancelRequest === 'refused' ? { outcome: 'refused', reason: 'already-picking' } : report(state);
}

function runStep(state: OrderState, step: Step, random: Random, stockroom?: Stockroom): void {
  if (step.kind === 'late-call') applyCall(state, step.call, step.at, random);
  else if (step.kind === 'cancel') cancel(state, step.reason, step.at, random);
  else if (state.order && stockroom) {
    state.served = [...(state.served ?? state.order.shipments.flatMap(({ sns }) => sns)), ...step.sns];
    ship(state, state.order, { ...step, sns: pick(state, step.sns, stockroom, random) }, random);
  } else if (state.order) ship(state, state.order, step, random);
}

function ship(state: OrderState, order: PlatformOrder, step: Step & { kind: 'ship' }, random: Random): void {
  const { at, sns, final } = step;
  const trackingNumber = sns.length > 0 ? `${order.orderId.replace('PO', 'TRK')}-${order.shipments.length + 1}` : null;
  const carrier = trackingNumber && (state.carrier ?? null);
  state.order = {
    ...order,
    status: final ? 'shipped' : 'open',
    shipments: [...order.shipments, { trackingNumber, carrier, sns }],
  };
  announce(state, order.orderId, { type: 'shipped', trackingNumber, carrier, sns, final, reason: null }, at, random);
}

function dropSteps(state: OrderState, ...kinds: Step['kind'][]): void {
  state.steps = state.steps.filter((step) => !kinds.includes(step.kind));
}

function report({ order }: OrderState): Decision {
  return order ? { outcome: 'order', order } : { outcome: 'not-found' };
}
