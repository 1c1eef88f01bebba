// The platform as pure functions of one order's state. Each returns the state it was given when nothing changed.
import { settingsFor, type Behaviour, type Settings } from './behaviour.js';
import { happens, plan, type Call, type OrderState, type Random } from './order.js';
import type { Stockroom } from './picker.js';
import { applyCall, cancel, planShipping, runDueSteps, type Decision } from './warehouse.js';

export interface World {
  now: number;
  random: Random;
  behaviour: Behaviour;
  /** Without it the named SNs ship, whether or not they have left before. */
  stockroom?: Stockroom;
}

export type Failure = { kind: 'hang' } | { kind: 'error'; status: 429 | 500 | 503; retryAfterSeconds: number | null };
export type Reply = Failure | { kind: 'answer'; decision: Decision; created: boolean; afterMs: number };

export type Intervention = 'ship' | 'cancel';

interface Fault {
  failure: Failure;
  effect: 'now' | 'late' | 'never';
}

/** Plays one call, faults included. The state is null while the platform has nothing to remember. */
export function receive(
  stored: OrderState | null,
  call: Call,
  { now, random, behaviour, stockroom }: World,
): { state: OrderState | null; reply: Reply } {
  const current = stored && advance(stored, now, random, stockroom);
  const address = call.kind === 'create' ? call.order.address : current?.address;
  const settings = settingsFor(behaviour, address?.recipient ?? null);
  const fault = chooseFault(call.kind, settings, random);
  if (fault?.effect === 'never') return { state: current, reply: fault.failure };

  const draft = { ...(current ? draftOf(current) : blank(call.packageId, settings)), settings };
  if (fault?.effect === 'late') {
    if (call.kind === 'query') return { state: current, reply: fault.failure };
    plan(draft, { kind: 'late-call', at: now + settings.lateMs, call });
    return { state: draft, reply: fault.failure };
  }

  const decision = applyCall(draft, call, now, random);
  const created = !current?.order && draft.order !== null;
  let afterMs = settings.answerAfterMs;
  if (created && happens(settings.callbackBeforeAnswer, random)) {
    planShipping(draft, now, random);
    afterMs += settings.callbackAfterMs + settings.lateMs;
  }
  const state = call.kind === 'query' || decision.outcome === 'not-found' ? current : draft;
  return { state, reply: fault?.failure ?? { kind: 'answer', decision, created, afterMs } };
}

export function listingFailure({ random, behaviour }: World): Failure | null {
  return chooseFault('list', settingsFor(behaviour, null), random)?.failure ?? null;
}

/** Does all that was planned up to a time. */
export function advance(state: OrderState, now: number, random: Random, stockroom?: Stockroom): OrderState {
  if (!state.steps.some(({ at }) => at <= now)) return state;
  const draft = draftOf(state);
  runDueSteps(draft, now, random, stockroom);
  return draft;
}

/** The warehouse ships or cancels an order now, if it still can. */
export function intervene(
  state: OrderState,
  action: Intervention,
  { now, random, behaviour, stockroom }: World,
): OrderState {
  const settings = settingsFor(behaviour, state.address?.recipient ?? null);
  const draft = { ...draftOf(advance(state, now, random, stockroom)), settings };
  if (action === 'ship') planShipping(draft, now, random);
  else cancel(draft, 'cancelled-by-warehouse', now, random);
  return advance(draft, now, random, stockroom);
}

function chooseFault(call: Settings['faultyCalls'][number], settings: Settings, random: Random): Fault | null {
  if (!settings.faultyCalls.includes(call)) return null;
  const hang: Failure = { kind: 'hang' };
  const error = (status: 429 | 500 | 503): Failure => ({
    kind: 'error',
    status,
    retryAfterSeconds: status === 429 ? settings.retryAfterSeconds : null,
  });
  if (settings.outage) return { failure: error(503), effect: 'never' };
  if (happens(settings.rateLimit, random)) return { failure: error(429), effect: 'never' };
  if (happens(settings.errorBeforeEffect, random)) return { failure: error(500), effect: 'never' };
  if (happens(settings.errorAfterEffect, random)) return { failure: error(500), effect: 'now' };
  if (happens(settings.hangAfterEffect, random)) return { failure: hang, effect: 'now' };
  if (happens(settings.hangWithLateEffect, random)) return { failure: hang, effect: 'late' };
  if (happens(settings.hangWithoutEffect, random)) return { failure: hang, effect: 'never' };
  return null;
}

/** The two lists are all that the warehouse changes in place. */
function draftOf(state: OrderState): OrderState {
  return { ...state, steps: [...state.steps], deliveries: [...state.deliveries] };
}

function blank(packageId: string, settings: Settings): OrderState {
  return {
    packageId,
    order: null,
    createdAt: null,
    address: null,
    refusal: null,
    cancelRequest: null,
    settings,
    steps: [],
    deliveries: [],
    deliveriesMade: 0,
  };
}
