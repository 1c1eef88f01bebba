// The state of a request.
import { PURCHASE, type BusinessType } from '../../src/business-types.js';
import { NO_ADDRESS } from '../../src/contract/address.js';
import type {
  Address,
  Amend,
  Copies,
  EventPackage,
  Exchange,
  Fill,
  InvalidCommand,
  Line,
  MetadataEntry,
  OrderShipped,
  Origin,
  Pause,
  Paused,
  Reserve,
  ShippedLate,
  Shipping,
  Shortage,
  Tracking,
} from '../../src/contract/types.js';
import type { Timed } from '../../src/engine/ports.js';
import type { Command } from '../../src/input/command.js';
import { obstacle } from '../../src/obstacles.js';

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

/** What the reserve asked for. Only the warehouses can change. */
export interface Terms extends BusinessType {
  /** Of its reserve, until an erasure. */
  digest: string | null;
  source: string | null;
  businessType: string;
  fill: Fill;
  shipAvailable?: boolean;
  autoConfirm: boolean;
  /** Where its copies are unless their `origins` say otherwise: the first that the attempt began with. */
  warehouse: string;
  warehouses: string[];
  split: boolean;
  supplier: string | null;
  metadata: MetadataEntry[];
}

export interface RequestLine {
  isbn: string;
  quantity: number;
  /** The SNs that the reserve named. */
  named: string[];
  /** The only ones that will do. Without them, any copy does. */
  grades?: string[];
  /** The copies that are held or have left, and those that were cancelled, which nothing replaces. */
  sns: string[];
  /** For those of them that are graded, or not in the first warehouse. */
  origins?: Origin[];
  shortage: Shortage | null;
  /** Other warehouses that had a copy for it when it was short. */
  elsewhere?: string[];
  /** How many copies its sender was told that it goes without. */
  waived?: number;
  /** The named copies that it no longer wants: they were waived, or others have left in their place. */
  excused?: string[];
  /** During a survey, how many copies each warehouse could give. */
  offers?: number[];
}

/** Some of the attempt's copies, which travel in one package. Messages name it by its place in the list and its round. */
export interface Part {
  copies: Copies[];
  /** With those that are lost. */
  count: number;
  warehouse: string;
  /** The key under which it was sent to packing. */
  destinationKey: string;
  round: number;
  /** An `unpacked` part is empty, and keeps its place and its round for the next. A `refused` one has just the copies to blame. */
  status: 'unpacked' | 'pending-merge' | 'packed' | 'ordered' | 'shipped' | 'refused' | 'released';
  /** How often the attempt had made good before it was packed. */
  tries: number;
  packageId: string | null;
  orderId: string | null;
  tracking: Tracking[];
  /** Copies that the platform did not ship, or refused. They are in quarantine. */
  missing: string[];
  /** Its empty places, until they are asked for again. `offered` was, and did not meet the terms. */
  lost: { isbn: string; sn: string; offered: string | null }[];
  /** Set once an unidentified copy has left: the flags that must be resolved before its places count as empty. */
  flags?: string[];
  /** The platform's code, for one that is `refused`. */
  refusal?: string;
  /** What has left of an order that is still open. */
  left: string[];
  /** News of shipments that waits until matching has recorded the last. */
  news: OrderShipped[];
  /** Why it has been asked back. */
  recall: string | null;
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

/** What an acquisition has in every phase. */
export interface Sought {
  /** Just what was lacking when it began, with the copies that it has got. They are not the request's yet. */
  lines: RequestLine[];
  fill: Fill;
  /** The warehouses to choose from. */
  among: string[];
  /** Those to draw on, in order. Null until a survey has shown which can fill the lines. */
  route: string[] | null;
  /** Why none of them could give anything when it last asked. */
  noWarehouse?: string | null;
  /** The survey said that the one warehouse of the route has everything. */
  expectsWhole: boolean;
  /** Matching has been told that it may give its copies back, and makes rivals wait until it hears more. */
  hasClaims: boolean;
  /** The book that it waits for. It takes none with a higher ISBN meanwhile. */
  upTo: string | null;
  /** How often it has waited. */
  waits: number;
}

/** Gets copies for the request's change if it has one, and else for its lines. */
export type Acquisition = Sought &
  ({ phase: 'surveying' | 'taking'; awaited: number } | { phase: 'waiting'; until: number } | { phase: 'done' });

/** Exchanges the copies that it has in some warehouses for copies in others, if those can give them all. */
export interface Move {
  kind: 'Move';
  from: string[];
  warehouses: string[];
  /** They must also give what it lacks. */
  fills: boolean;
}

/** It waits for the copies that it adds, and then for its parts to come back. */
export interface Change {
  command: Amend | Pause | Move;
  phase: 'acquiring' | 'recalling';
}

export const EVENT_TYPES = [
  ...REQUEST_STATES,
  ...(['cancel-failed', 'amend-failed', 'pause-failed', 'command-deferred', 'command-refused'] as const),
  ...(['erased', 'parcel-shipped', 'returned'] as const),
];

/** One event of the request, less what is read from the request when it is published. */
export interface Notice {
  version: number;
  at: number;
  type: (typeof EVENT_TYPES)[number];
  state: RequestState;
  attempt: number;
  source: string | null;
  command: string | null;
  commandId: string | null;
  reason: string | null;
  detail: string | null;
  /** Who sent the command that it follows from. */
  actor?: string;
  paused?: Paused;
  exchanges?: Exchange[];
  /** The copies that left or came back, and what they left in. */
  sns?: string[];
  parcel?: EventPackage;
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
  /** Formats 1 and 2 did not store it. */
  kind?: (Command | InvalidCommand)['kind'];
  /** Null once it is erased, since it could confirm a guessed address. */
  digest: string | null;
  outcome: 'accepted' | 'deferred' | 'refused';
  /** Null for a command that is answered by the request's state. */
  notice: Notice | null;
  /** A refused command is not tried again, even when it has no id. */
  isFinal?: boolean;
}

/** A command that came before its time. */
export interface Intent {
  command: Exclude<Command, Reserve>;
  expiresAt: number | null;
  /** For a re-outbound: the ids of the amends that came before it, and had yet to take effect. */
  follows?: string[];
  /** For a re-outbound: an amend that came after it has given another address. */
  isReaddressed?: boolean;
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
  express: boolean;
  attempt: number;
  startedAt: number;
  lines: RequestLine[];
  confirmed: boolean;
  /** When the attempt first had copies to send, and when its confirm came. */
  reservedAt: number | null;
  confirmedAt: number | null;
  /** When the wait for a confirm ends, if the sender has said. A pause moves it, as it does the deadline. */
  holdUntil: number | null;
  paused: Paused | null;
  change: Change | null;
  /** To try in turn, until one succeeds. */
  moves: Move[];
  /** The last reason for which it lost copies that it had. */
  setback: { reason: string; detail: string | null } | null;
  /** How often it has made good. Packages that travel at the same time count as one try. */
  tries: number;
  /** Why it asks for no more copies. */
  givenUp: 'cancel' | 'ending' | 'tries' | 'backorder-deadline' | 'hopeless' | 'late-shipment' | null;
  /** The warehouses that have refused its orders. */
  ruledOut: string[];
  /** The closed or unknown warehouses and the blocked books that it waits for. */
  obstacles: string[];
  /** A backorder that may not be split has its copies in several warehouses, and hears of any that arrive. */
  watches: boolean;
  /** The book of each such arrival whose queue waits until it has looked. */
  looks: string[];
  /** They wait until their replacements are withdrawn. */
  late: ShippedLate[];
  /** The books to ask for again, once matching has answered all else. */
  toMatch: string[];
  acquisition: Acquisition | null;
  /** How often the attempt has asked matching for copies. */
  rounds: number;
  /** Releases and shipments that matching has yet to confirm. */
  awaitedSettlements: number;
  /** When the backorder or the reservation expires. */
  deadline: number | null;
  parts: Part[];
  ending: Ending | null;
  erasedAt: number | null;

  /** Of every attempt, since each package has a copy of the address. */
  packageIds: string[];
  /** The earlier attempts that ended short, and whose rest a re-outbound took up. */
  shippedIn?: number[];
  /** Of the last command that was accepted with one. All that follows belongs to its trace. */
  traceparent?: string;
  intents: Intent[];
  answers: Answer[];
  /** The event that announced the present state. */
  announcement: Notice | null;
  timeline: Notice[];
  compensations: Compensation[];
}

export function emptied({ isbn, quantity, named, grades }: Omit<RequestLine, 'sns' | 'shortage'>): RequestLine {
  const line: RequestLine = { isbn, quantity, named, sns: [], shortage: null };
  if (grades?.length) line.grades = grades;
  return line;
}

export function requestLines(lines: Line[]): RequestLine[] {
  return lines.map(({ isbn, quantity, sns, grades }) => emptied({ isbn, quantity, named: sns, grades }));
}

export function lackOf({ quantity, sns }: RequestLine): number {
  return Math.max(0, quantity - sns.length);
}

/** What it lacks, and its sender counts on. */
export function owedOf(line: RequestLine): number {
  return Math.max(0, lackOf(line) - (line.waived ?? 0));
}

export function isFilled(line: RequestLine): boolean {
  return lackOf(line) === 0;
}

export function freshAttempt(attempt: number, lines: RequestLine[], now: number) {
  return {
    attempt,
    startedAt: now,
    lines: lines.map(emptied),
    confirmed: false,
    reservedAt: null,
    confirmedAt: null,
    holdUntil: null,
    paused: null,
    change: null,
    moves: [],
    setback: null,
    tries: 0,
    givenUp: null,
    ruledOut: [],
    obstacles: [],
    watches: false,
    looks: [],
    late: [],
    toMatch: [],
    acquisition: null,
    rounds: 0,
    awaitedSettlements: 0,
    deadline: null,
    parts: [],
    ending: null,
    erasedAt: null,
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
  warehouses: [],
  split: true,
  supplier: null,
  metadata: [],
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
    express: false,
    ...freshAttempt(0, [], now),
    packageIds: [],
    intents: [],
    answers: [],
    announcement: null,
    timeline: [],
    compensations: [],
  };
}

/** Until a reserve is accepted, the id is nobody's. */
export const isStranger = ({ state, terms }: Request, { source }: Pick<Command, 'source'>) =>
  state !== 'unknown' && source !== terms.source;

export function hasShipped(state: RequestState): boolean {
  return state === 'shipped' || state === 'partially-shipped';
}

/** The attempt is over and holds nothing, so another may follow. */
export function wasUndone(state: RequestState): boolean {
  return state === 'cancelled' || state === 'expired' || state === 'rejected';
}

export function hasEnded(state: RequestState): boolean {
  return hasShipped(state) || wasUndone(state);
}

/** Nothing more will happen without a command, new stock or the end of a hold. */
export function isAtRest({ state, ending, change, awaitedSettlements, parts }: Request): boolean {
  return !ending && !change && awaitedSettlements === 0 && isRestingState(state) && !parts.some(isTravelling);
}

const MOVING_STATES = new Set(['matching', 'pending-merge', 'packed', 'ordered', 'cancelling']);

export function isRestingState(state: string): boolean {
  return !MOVING_STATES.has(state);
}

export function isTravelling(part: Part): boolean {
  return part.status === 'pending-merge' || part.status === 'packed' || part.status === 'ordered';
}

/** Its package was neither cancelled nor refused. */
export const stillStands = (status: Part['status']) => status !== 'released' && status !== 'refused';

/** Keeps a request's document small, whatever its business type's package size. */
export const PACKAGES_PER_REQUEST = 1_000;

export const EMPTY_PART: Omit<Part, 'round'> = {
  copies: [],
  count: 0,
  warehouse: '',
  destinationKey: '',
  status: 'unpacked',
  tries: 0,
  packageId: null,
  orderId: null,
  tracking: [],
  missing: [],
  lost: [],
  left: [],
  news: [],
  recall: null,
  cancelRefusal: null,
};

/** That lasts as long as they take, so nothing should queue behind it. */
export function waitsForRivals({ acquisition }: Request): boolean {
  return acquisition !== null && acquisition.waits > 0 && acquisition.phase !== 'done';
}

export function hasParts({ parts }: Request): boolean {
  return parts.some(({ status }) => status !== 'unpacked');
}

export function hasLeft({ status, left, news }: Part): boolean {
  return status === 'shipped' || left.length + news.length > 0;
}

/** Its sender has paid and was told that it has its copies, so it ships what it can get and is never rejected. */
export function isMakingGood(request: Request): boolean {
  return request.confirmed && (request.setback !== null || request.givenUp !== null || hasParts(request));
}

export function openFlagsOf({ parts }: Request): string[] {
  return parts.flatMap(({ flags = [], lost }) => (lost.length > 0 ? flags : []));
}

/** All that it waits for a person to clear. */
export function awaitedBy(request: Request): string[] {
  const { state, obstacles, givenUp } = request;
  if (request.parts.length + obstacles.length === 0 || hasEnded(state)) return [];
  return givenUp ? obstacles : obstacles.concat(openFlagsOf(request).map((id) => obstacle('flag', id)));
}
