// The stored state of a request.
import { PURCHASE, type BusinessType } from '../../src/business-types.js';
import type {
  Address,
  Copies,
  Fill,
  MetadataEntry,
  Reserve,
  Shipping,
  Shortage,
  Tracking,
} from '../../src/contract/types.js';
import type { Timed } from '../../src/engine/ports.js';
import type { Command } from '../../src/input/command.js';

export const REQUEST_STATES = [
  // Only commands that were early or refused have named this id.
  'unknown',
  'matching',
  'backordered',
  'reserved',
  'pending-merge',
  'packed',
  'ordered',
  'cancelling',
  'shipped',
  'partially-shipped',
  'cancelled',
  'expired',
  'rejected',
] as const;

export type RequestState = (typeof REQUEST_STATES)[number];

/** What the reserve asked for. It is the same in every attempt. */
export interface Terms extends BusinessType {
  digest: string;
  source: string | null;
  businessType: string;
  fill: Fill;
  autoConfirm: boolean;
  warehouse: string;
  supplier: string | null;
  metadata: MetadataEntry[];
}

export interface RequestLine {
  isbn: string;
  quantity: number;
  /** The SNs that the reserve named. */
  named: string[];
  /** The copies that this attempt was given, also those that it has since released. */
  sns: string[];
  shortage: Shortage | null;
}

/** Some of the attempt's copies, which travel in one package. Messages name it by its place in the list and its round. */
export interface Part {
  copies: Copies[];
  count: number;
  /** The key under which it was sent to packing. */
  destinationKey: string;
  round: number;
  /** An `unpacked` part is empty, and keeps its place and its round for the next. */
  status: 'unpacked' | 'pending-merge' | 'packed' | 'ordered' | 'shipped' | 'released';
  packageId: string | null;
  orderId: string | null;
  tracking: Tracking[];
  /** Copies that the platform did not ship. They are in quarantine. */
  missing: string[];
  /** Why the platform will not cancel its order. */
  cancelRefusal: string | null;
}

/** How the attempt will end once everything it did is undone. */
export interface Ending {
  state: 'cancelled' | 'expired' | 'rejected';
  reason: string;
  detail: string | null;
  /** The cancel command to answer, if upstream sent one. */
  cancel: { commandId: string | null } | null;
  /** The ids of cancels that came while that one was running. They too are told if it fails. */
  laterCancels?: (string | null)[];
}

/** One event of the request, less what is read from the request when it is published. */
export interface Notice {
  version: number;
  at: number;
  type: RequestState | 'cancel-failed' | 'command-deferred' | 'command-refused';
  state: RequestState;
  attempt: number;
  source: string | null;
  command: string | null;
  commandId: string | null;
  reason: string | null;
  detail: string | null;
}

/** One undoing step of the saga. */
export interface Compensation {
  attempt: number;
  action: 'release-copies' | 'withdraw-from-package' | 'cancel-order' | 'repack' | 'quarantine-copies';
  cause: string;
  part: number | null;
  packageId: string | null;
  copies: number;
  at: number;
  /** `overtaken`: the package was sealed or shipped first. */
  outcome: 'pending' | 'done' | 'refused' | 'overtaken';
  finishedAt: number | null;
}

/** The answer that a command got, so that its repeat gets the same one. */
export interface Answer {
  commandId: string | null;
  source: string | null;
  digest: string;
  outcome: 'accepted' | 'deferred' | 'refused';
  /** Null for an accepted command, which is answered by the request's state. */
  notice: Notice | null;
}

/** A command that came before its time. */
export interface Intent {
  command: Exclude<Command, Reserve>;
  expiresAt: number | null;
}

export interface Request extends Timed {
  state: RequestState;
  /** When it entered that state. */
  since: number;
  /** Of the last event. */
  version: number;
  terms: Terms;
  address: Address;
  shipping: Shipping | null;
  attempt: number;
  startedAt: number;
  lines: RequestLine[];
  confirmed: boolean;
  /** How often matching was asked, and how often that was for lines that were contended. */
  rounds: number;
  retries: number;
  olderRival: boolean;
  awaitedMatches: number;
  /** Releases and shipments that matching has yet to confirm. */
  awaitedSettlements: number;
  /** When contended lines are tried again, or when the backorder or the reservation expires. */
  deadline: number | null;
  parts: Part[];
  ending: Ending | null;

  intents: Intent[];
  answers: Answer[];
  /** The event that announced the present state. */
  announcement: Notice | null;
  timeline: Notice[];
  compensations: Compensation[];
}

export function freshAttempt(attempt: number, lines: RequestLine[], now: number) {
  return {
    attempt,
    startedAt: now,
    lines: lines.map(({ isbn, quantity, named }): RequestLine => ({ isbn, quantity, named, sns: [], shortage: null })),
    confirmed: false,
    rounds: 0,
    retries: 0,
    olderRival: false,
    awaitedMatches: 0,
    awaitedSettlements: 0,
    deadline: null,
    parts: [],
    ending: null,
  } satisfies Partial<Request>;
}

const NO_TERMS: Terms = {
  ...PURCHASE,
  digest: '',
  source: null,
  businessType: '',
  fill: 'all',
  autoConfirm: false,
  warehouse: '',
  supplier: null,
  metadata: [],
};

export const NO_ADDRESS: Address = {
  recipient: '',
  line1: '',
  line2: null,
  district: null,
  city: null,
  region: null,
  postalCode: null,
  country: null,
  phone: null,
};

export function unknownRequest(requestId: string, partition: number, now: number): Request {
  return {
    _id: requestId,
    partition,
    dueAt: null,
    state: 'unknown',
    since: now,
    version: 0,
    terms: NO_TERMS,
    address: NO_ADDRESS,
    shipping: null,
    ...freshAttempt(0, [], now),
    intents: [],
    answers: [],
    announcement: null,
    timeline: [],
    compensations: [],
  };
}

export function hasShipped(state: RequestState): boolean {
  return state === 'shipped' || state === 'partially-shipped';
}

/** The attempt is over and holds nothing, so another may follow. */
export function wasUndone(state: RequestState): boolean {
  return state === 'cancelled' || state === 'expired' || state === 'rejected';
}

/** Nothing more will happen without a command, new stock or the end of a hold. */
export function isAtRest({ state, ending }: Pick<Request, 'state' | 'ending'>): boolean {
  if (ending) return false;
  return (
    state === 'unknown' || state === 'reserved' || state === 'backordered' || hasShipped(state) || wasUndone(state)
  );
}

export function isTravelling(part: Part): boolean {
  return part.status === 'pending-merge' || part.status === 'packed' || part.status === 'ordered';
}

export const EMPTY_PART: Omit<Part, 'round'> = {
  copies: [],
  count: 0,
  destinationKey: '',
  status: 'unpacked',
  packageId: null,
  orderId: null,
  tracking: [],
  missing: [],
  cancelRefusal: null,
};

export function hasParts({ parts }: Request): boolean {
  return parts.some(({ status }) => status !== 'unpacked');
}
