import { z } from 'zod';
import { LIMITS } from '../../src/contract/limits.js';

const chance = z.number().min(0).max(1);
const ms = z.int().min(0).max(2_000_000_000);

const settings = z.strictObject({
  answerAfterMs: ms,
  /** From the create. Null keeps the order open. */
  shipAfterMs: ms.nullable(),
  callbackAfterMs: ms,
  /** What "late" means below. */
  lateMs: ms,

  /** The calls that suffer outages, rate limits, errors and hangs. */
  faultyCalls: z.array(z.enum(['create', 'cancel', 'query', 'list'])),
  /** 503. */
  outage: z.boolean(),
  /** 429, with Retry-After. */
  rateLimit: chance,
  retryAfterSeconds: z.int().min(0),
  /** 500, and the call has no effect, or has had it. */
  errorBeforeEffect: chance,
  errorAfterEffect: chance,
  /** No answer. The call takes effect at once, late or never. */
  hangAfterEffect: chance,
  hangWithLateEffect: chance,
  hangWithoutEffect: chance,

  /** 422, for good. */
  refuseOrder: chance,
  /** 422, as `unknown-copy` with one of its SNs, or as `warehouse-closed`. */
  refuseCopy: chance,
  refuseWarehouse: chance,
  /** This share of all SNs is not on the shelves, so their orders ship short. */
  missingFromShelf: chance,
  /** The order is cancelled when it would have shipped. */
  cancelOnItsOwn: chance,
  /** One copy stays behind. An order of one copy ends with an empty shipment. */
  shipShort: chance,
  /** With `shipShort`, that copy leaves late, when the order has closed. This breaks the contract. */
  shipLate: chance,
  /** For each copy, a like one leaves instead. It needs a shelf. */
  substitute: chance,
  /** Several shipments, each with a callback. */
  shipInParts: chance,
  parts: z.int().min(2).max(100),
  partGapMs: ms,

  /** 409, for good. */
  cancelRefused: chance,
  /** 202. The order is cancelled late, unless it ships first. */
  cancelPending: chance,
  /** 202, and the order ships. */
  cancelOvertaken: chance,

  /** The order ships at once, and the create is answered late. */
  callbackBeforeAnswer: chance,
  callbackNever: chance,
  /** It comes again late. */
  callbackTwice: chance,
  /** With `shipInParts`, an earlier part's callback comes after the final one. */
  callbackOutOfOrder: chance,
  /** An extra callback names an unknown package, or this package with another order id. */
  callbackUnknownOrder: chance,
  callbackWrongOrderId: chance,
  /** The callback lists `foreignSn`, which the order does not have. */
  callbackForeignSn: chance,
  foreignSn: z.string().min(1).max(LIMITS.snBytes),
});

export type Settings = z.infer<typeof settings>;

const WELL_BEHAVED: Settings = {
  answerAfterMs: 0,
  shipAfterMs: 200,
  callbackAfterMs: 0,
  lateMs: 1000,

  faultyCalls: ['create', 'cancel', 'query', 'list'],
  outage: false,
  rateLimit: 0,
  retryAfterSeconds: 1,
  errorBeforeEffect: 0,
  errorAfterEffect: 0,
  hangAfterEffect: 0,
  hangWithLateEffect: 0,
  hangWithoutEffect: 0,

  refuseOrder: 0,
  refuseCopy: 0,
  refuseWarehouse: 0,
  missingFromShelf: 0,
  cancelOnItsOwn: 0,
  shipShort: 0,
  shipLate: 0,
  substitute: 0,
  shipInParts: 0,
  parts: 3,
  partGapMs: 100,

  cancelRefused: 0,
  cancelPending: 0,
  cancelOvertaken: 0,

  callbackBeforeAnswer: 0,
  callbackNever: 0,
  callbackTwice: 0,
  callbackOutOfOrder: 0,
  callbackUnknownOrder: 0,
  callbackWrongOrderId: 0,
  callbackForeignSn: 0,
  foreignSn: 'FOREIGN-SN',
};

const behaviour = settings.partial().extend({ byRecipient: z.record(z.string(), settings.partial()).optional() });

/** How the platform differs from a well-behaved one, for all orders and for those of some recipients. */
export type Behaviour = z.infer<typeof behaviour>;

export function parseBehaviour(value: unknown, { hasShelf = false } = {}): Behaviour {
  const parsed = behaviour.safeParse(value);
  if (!parsed.success) throw new Error(`The simulator's behaviour is not valid:\n${z.prettifyError(parsed.error)}`);
  const substitutes = [parsed.data, ...Object.values(parsed.data.byRecipient ?? {})].some((it) => it.substitute);
  if (substitutes && !hasShelf) throw new Error('The simulator cannot substitute, since it has no shelf to pick from.');
  return parsed.data;
}

/** What applies to one order. Its recipient is null while the platform has not heard of it. */
export function settingsFor({ byRecipient = {}, ...general }: Behaviour, recipient: string | null): Settings {
  const special = recipient !== null && Object.hasOwn(byRecipient, recipient) ? byRecipient[recipient] : {};
  return { ...WELL_BEHAVED, ...general, ...special };
}
