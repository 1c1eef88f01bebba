// Generated from schemas/ by `npm run types`. Times are milliseconds since 1970.

/** Where the books go. */
export interface Address {
  recipient: string;
  line1: string;
  line2: null | string;
  city: null | string;
  region: null | string;
  postalCode: null | string;
  country: null | string;
  phone: null | string;
  district: null | string;
}

export interface LineRecord {
  isbn: string;
  quantity: number;
  /** Copies that must be among them. */
  sns: null | string[];
  /** The only grades that will do, in order of preference. */
  grades: null | string[];
}

/** How the books should travel. Only requests that agree on it share a package. */
export interface Shipping {
  carrier: null | string;
  service: null | string;
  note: null | string;
}

/** A command about one request. The record key is the request id. */
export interface CommandRecord {
  /** reserve, confirm, cancel, reoutbound, amend, pause, resume or erase. */
  command: string;
  requestId: string;
  /** Makes a repeat get the first answer, also when that was a refusal. Required for amend, pause and resume. One that starts with made-up: counts as none. */
  commandId: null | string;
  /** The originating service. All commands of a request must give the same one. */
  source: null | string;
  /** The attempt that is meant; for reoutbound, the one it replaces. Not for reserve. Optional for amend, pause, resume and erase. */
  attempt: null | number;
  /** Required for reserve. */
  businessType: null | string;
  /** Required for reserve. For reoutbound and amend, a new destination. */
  address: null | Address;
  /** Required for reserve. For amend, the whole new list. */
  lines: null | LineRecord[];
  /** all (the default), partial or backorder. */
  fill: null | string;
  autoConfirm: null | boolean;
  warehouse: null | string;
  /** For a return: take only copies from this supplier. */
  supplier: null | string;
  /** Echoed in the events of the request. */
  metadata: null | Record<string, string>;
  /** Why a request is cancelled or paused. */
  reason: null | string;
  shipping: null | Shipping;
  /** For reserve, in order of preference, in place of warehouse. */
  warehouses: null | string[];
  /** False keeps a request to one of its warehouses. */
  split: null | boolean;
  /** For reserve and amend: until when the copies wait for a confirm. */
  holdUntil: null | number;
  /** For reserve and amend: seal the package at once. */
  express: null | boolean;
  /** For amend, pause and resume: refuse it unless the request has this version. */
  ifVersion: null | number;
  /** For cancel: end the present attempt, and all commands that wait. */
  everyAttempt: null | boolean;
  /** Who is acting, for the request's timeline. Over HTTP it is the name of the token. */
  actor: null | string;
  /** For cancel: end the attempt that is named, and all commands that wait. */
  dropWaiting: null | boolean;
  /** For a reserve with fill backorder: send what is there now, and the rest as it arrives. */
  shipAvailable: null | boolean;
  /** A W3C trace context. The Kafka header of this name does as well. */
  traceparent: null | string;
}

/** An input record that could not be used. The record key is the id. */
export interface DeadLetter {
  id: string;
  at: number;
  processor: string;
  topic: string;
  partition: number;
  offset: number;
  key: null | Buffer;
  value: null | Buffer;
  /** The record was too large to keep whole; the original is at its offset. */
  truncated: boolean;
  /** A fixed code for programs: empty-record, invalid-json, invalid-avro, unknown-schema (the registry has none with its id), incompatible-schema, limit-exceeded, missing-field, unknown-field, invalid-field, invalid-isbn, missing-key or wrong-key. */
  reason: string;
  /** An explanation for people. */
  detail: string;
}

export interface RefusedSn {
  sn: string;
  /** unknown-sn, other-isbn, other-pool, other-grade, other-supplier, held, shipped, quarantined, written-off or blocked. */
  reason: string;
  /** The request that has the copy. */
  holder: null | string;
}

/** Why a line was not filled. */
export interface Shortage {
  /** out-of-stock, sn-unavailable, backorder-queue-full, blocked, unknown-warehouse or warehouse-closed. For a copy that was not replaced: short-shipment, platform-refused, substituted or copy-withdrawn. Between processors, also contended. */
  reason: string;
  /** How many copies could not be had. */
  missing: number;
  refusedSns: RefusedSn[];
}

export interface GradedCopies {
  grade: string;
  sns: string[];
}

export interface EventLine {
  isbn: string;
  /** How many were asked for. */
  quantity: number;
  /** The copies that are held or have left. */
  sns: string[];
  shortage: null | Shortage;
  /** Those of the copies that have a grade. */
  grades: GradedCopies[];
}

export interface Tracking {
  trackingNumber: string;
  carrier: null | string;
}

export interface EventPackage {
  packageId: string;
  orderId: null | string;
  trackingNumbers: string[];
  /** Each tracking number with its carrier. */
  shipments: Tracking[];
  warehouse: null | string;
}

export interface Paused {
  since: number;
  reason: null | string;
}

/** A copy of the request gave way to another, because the warehouse did not ship what was named, or the copy went bad. */
export interface Exchange {
  isbn: string;
  sn: string;
  /** Null when the request must be matched again. */
  by: null | string;
}

/** One step in the life of a request. The record key is the request id. */
export interface OutboundEvent {
  /** The same when the event is delivered again. */
  eventId: string;
  requestId: string;
  /** Rises with each event of the request. */
  version: number;
  /** The state that was entered or is announced again, or parcel-shipped, returned, cancel-failed, amend-failed, pause-failed, command-deferred, command-refused or erased. */
  type: string;
  /** The state of the request after the event. */
  state: string;
  attempt: number;
  at: number;
  source: null | string;
  businessType: null | string;
  /** The command that was deferred, was refused or failed, or the amend, pause, resume or erase that took effect. */
  command: null | string;
  commandId: null | string;
  /** A fixed code for programs. A command is refused as: invalid-command (it is also a dead letter); request-id-reused or command-id-reused (with other content); command-id-needed (it could be a retry or a new wish); other-source; unknown-business-type or unknown-grade (not configured); supplier-not-allowed (only a return of defective copies names one); hold-too-long or hold-passed; stale-attempt or stale-version (the request has moved on); attempt-ended, already-shipped or partly-cancelled; not-finished or unknown-request (an erase); address-erased (a re-outbound without one); too-many-packages, too-many-attempts or too-many-early-commands; waited-too-long. */
  reason: null | string;
  /** An explanation for people. */
  detail: null | string;
  /** Filled when matching or shipping has an outcome. */
  lines: EventLine[];
  packages: EventPackage[];
  metadata: Record<string, string>;
  /** A large event comes in parts, numbered from 1. A line can continue in the next part. */
  part: number;
  parts: number;
  paused: null | Paused;
  /** The id of an accepted command that this event is published again for. */
  inReplyTo: null | string;
  exchanges: Exchange[];
  /** The copies that left, in parcel-shipped, whose one package has that parcel's tracking. The copy that came back, in returned. */
  sns: string[];
  /** With lines: all the copies that were cancelled so far, when the others still go or have left. */
  cancelledSns: string[];
  /** That of the command which it follows from. */
  traceparent: null | string;
}

/** One movement of one copy. The record key is the ISBN. */
export interface LogRow {
  /** The same when the row is delivered again. */
  logId: string;
  sn: string;
  isbn: string;
  /** Rises with each movement of this SN, not by one. */
  sequence: number;
  at: number;
  /** received, reserved, released, shipped, quarantined, restocked, restored, marked-defective, written-off, moved, regraded, corrected, or rolled-back, which only a recovery by 0.1.0 or 0.2.0 wrote. */
  movement: string;
  /** Of the copy afterwards: available, held, shipped, quarantined, written-off, or unknown when a restore has rolled its receipt back. */
  status: string;
  warehouse: string;
  /** good or defective. */
  condition: string;
  supplier: null | string;
  requestId: null | string;
  attempt: null | number;
  businessType: null | string;
  source: null | string;
  packageId: null | string;
  trackingNumber: null | string;
  /** Of the stock operation that moved the copy. */
  operationId: null | string;
  reason: null | string;
  carrier: null | string;
  grade: null | string;
  /** In an exchange, the SN of the other copy. */
  exchangedWith: null | string;
  /** When the copy first came in, also if that was before its import. Null in rows of 0.2.0 and earlier. */
  receivedAt: null | number;
}

/** What became of one line of an attempt that has ended. The record key is the request id. */
export interface OutcomeRow {
  /** The same when the row is delivered again. */
  outcomeId: string;
  /** Rises with each row of the request, not by one. */
  sequence: number;
  requestId: string;
  attempt: number;
  /** From 1. Lines for the same book and grades count as one. */
  line: number;
  isbn: string;
  /** Those that it asked for. Empty when any would do. */
  grades: string[];
  requested: number;
  shipped: number;
  /** shipped, partially-shipped, cancelled, expired or rejected. */
  state: string;
  /** Why the line did not ship in full: its shortage's reason, other-line-short, or the attempt's reason. Null when it did. */
  reason: null | string;
  /** How many copies of this book could not be had. */
  missing: number;
  /** The one that had most of its copies, or else the first that it allowed. */
  warehouse: string;
  source: null | string;
  businessType: string;
  startedAt: number;
  reservedAt: null | number;
  confirmedAt: null | number;
  endedAt: number;
}

/** What the central platform says about an order. The record key is the package id. */
export interface CallbackRecord {
  callbackId: string;
  packageId: string;
  orderId: string;
  /** shipped or cancelled, or stock for a hint that the feed has news, whose ids are empty. */
  type: string;
  trackingNumber: null | string;
  /** The copies in this shipment. */
  sns: string[];
  /** False when more shipments of the order follow. */
  final: boolean;
  reason: null | string;
  carrier: null | string;
  /** The platform that signed it. The bridge sets this. */
  platform: null | string;
}

/** What became of one stock operation. The record key is the ISBN. */
export interface StockEvent {
  /** The same when the event is delivered again. */
  eventId: string;
  operationId: null | string;
  operation: string;
  sn: string;
  isbn: string;
  at: number;
  /** applied, unchanged or refused. */
  outcome: string;
  /** A fixed code for programs. */
  reason: null | string;
  /** An explanation for people. */
  detail: null | string;
  /** The request that has the copy. */
  holder: null | string;
}

/** The free copies of one pool. The record key is isbn/condition/warehouse. */
export interface StockLevel {
  isbn: string;
  warehouse: string;
  condition: string;
  available: number;
  /** Copies that requests are waiting for. */
  backordered: number;
  /** Ignore a level when you have seen a higher version for its key. */
  version: number;
  at: number;
  /** How many of the available copies have each grade. */
  grades: Record<string, number>;
  /** It has not changed. Every level is published again in turn, in case an older one was published last. */
  republished: boolean;
}

/** An operation on one copy. The record key is its ISBN. */
export interface StockOperationRecord {
  /** receive, restock, mark-defective, write-off, restore, move, regrade or correct. block and unblock are for a whole book, and have an empty sn. */
  operation: string;
  /** Identifies the operation among those on this SN. Optional for receive only. */
  operationId: null | string;
  sn: string;
  isbn: string;
  /** good or defective, for receive, restock, restore and correct. */
  condition: null | string;
  /** For receive, restock, restore, move and correct. */
  warehouse: null | string;
  /** For receive and correct. Matching takes the oldest copy first. */
  receivedAt: null | number;
  /** For receive and correct. */
  supplier: null | string;
  /** For restock: refuse it unless this request shipped the copy. */
  requestId: null | string;
  reason: null | string;
  /** For receive, restock, restore, regrade and correct. A defective copy has none. */
  grade: null | string;
  /** For correct: refuse it unless the copy still has this version, which an export gives. */
  recordVersion: null | string;
  /** For restore and write-off: refuse it unless the copy has this status. */
  ifStatus: null | string;
}

/** Copies of one book. */
export interface Copies {
  isbn: string;
  sns: string[];
}

export interface GradedShare {
  sns: string[];
  grades: string[];
}

/** The share of one request in a package. */
export interface PackagePart {
  requestId: string;
  attempt: number;
  part: number;
  /** Rises each time the part is packed again. */
  round: number;
  copies: Copies[];
  /** The copies of each line for which only some grades will do. */
  graded: GradedShare[];
  traceparent: null | string;
}

export interface Sealed {
  kind: 'Sealed';
  packageId: string;
  warehouse: string;
  businessType: string;
  address: Address;
  parts: PackagePart[];
  shipping: null | Shipping;
}

export interface CancelOrder {
  kind: 'CancelOrder';
  packageId: string;
  requestId: string;
  attempt: number;
  part: number;
  /** Rises each time the part is packed again. */
  round: number;
  traceparent: null | string;
}

export type CallbackType = 'shipped' | 'cancelled';

export interface Callback {
  kind: 'Callback';
  callbackId: string;
  packageId: string;
  orderId: string;
  type: CallbackType;
  trackingNumber: null | string;
  sns: string[];
  final: boolean;
  reason: null | string;
  carrier: null | string;
  platform: null | string;
}

/** Something about a package that an operator must see to. */
export interface Flagged {
  kind: 'Flagged';
  packageId: string;
  reason: string;
  detail: string;
  sns: string[];
}

/** Remove the address once the package is closed. */
export interface ErasePackage {
  kind: 'ErasePackage';
  packageId: string;
}

/** A movement of a platform's feed. */
export interface CopyNews {
  platform: string;
  feed: string;
  sequence: number;
  type: string;
  sn: string;
  isbn: string;
  warehouse: null | string;
  condition: null | string;
  grade: null | string;
  supplier: null | string;
  receivedAt: null | number;
  packageId: null | string;
  /** The feed is not fully on, so this may only bring back a copy that the feed has written off. */
  mayOnlyUndo: boolean;
}

/** Has the order queried before these movements are applied. */
export interface CheckOrder {
  kind: 'CheckOrder';
  packageId: string;
  movements: CopyNews[];
}

/** A platform has new movements. */
export interface StockHint {
  kind: 'StockHint';
  platform: string;
}

/** The inbox of the dispatch processor. */
export interface DispatchEnvelope {
  /** A processor and its partition. */
  sender: string;
  /** Counts the messages from that sender to this partition. */
  number: number;
  body: Sealed | CancelOrder | Callback | Flagged | ErasePackage | CheckOrder | StockHint;
}

export type Condition = 'good' | 'defective';

export interface StockOperation {
  kind: 'StockOperation';
  operation: string;
  operationId: null | string;
  sn: string;
  isbn: string;
  condition: null | Condition;
  warehouse: null | string;
  receivedAt: null | number;
  supplier: null | string;
  requestId: null | string;
  reason: null | string;
  grade: null | string;
  recordVersion: null | string;
  ifStatus: null | string;
}

export type Fill = 'all' | 'partial' | 'backorder';

/** One book of a request, under its ISBN-13. */
export interface Line {
  isbn: string;
  quantity: number;
  /** Copies that must be among them. */
  sns: string[];
  /** Empty when any copy will do. */
  grades: string[];
}

/** The lines of an attempt that fall in one partition. */
export interface Match {
  kind: 'Match';
  requestId: string;
  attempt: number;
  /** Rises each time the attempt asks. With fill backorder, a line replaces the wait for its book. */
  round: number;
  startedAt: number;
  fill: Fill;
  businessType: string;
  source: null | string;
  warehouse: string;
  condition: Condition;
  supplier: null | string;
  lines: Line[];
  /** Those to draw on, in order. Empty for just the usual one. */
  warehouses: string[];
  /** Take nothing, and say what each warehouse could give. */
  survey: boolean;
  /** The request may yet give back what it gets. A Decided follows. */
  tentative: boolean;
  /** Of the books with higher ISBNs take nothing, and only say which are short. */
  upTo: null | string;
  /** Those of its warehouses that are closed, or have refused the request. */
  avoid: string[];
  /** Its lines stay in the queue when they lack nothing, and hear of new copies. */
  watches: boolean;
  /** It takes what there is, and would wait for copies that others claim. */
  isPatient: boolean;
}

export interface Release {
  kind: 'Release';
  requestId: string;
  attempt: number;
  /** Null releases all that the attempt holds or waits for. */
  sns: null | string[];
  /** How many copies this can release. It bounds the size of a step. */
  atMost: number;
  reason: string;
  /** With sns null: the copies to keep. */
  except: string[];
}

export interface Shipment {
  trackingNumber: null | string;
  sns: string[];
  carrier: null | string;
}

/** What a hold is made from, should exchanges have left the attempt none here. */
export interface HoldTerms {
  startedAt: number;
  fill: Fill;
  businessType: string;
  source: null | string;
  warehouse: string;
  condition: Condition;
}

export interface Ship {
  kind: 'Ship';
  requestId: string;
  attempt: number;
  packageId: string;
  shipments: Shipment[];
  /** The copies of the part that have not left. */
  missing: string[];
  part: null | number;
  /** The SNs in the shipments that are not the part's. */
  substitutes: string[];
  /** False while more may leave. */
  final: boolean;
  terms: null | HoldTerms;
  /** There is no order, since the platform refused it for the missing copies. */
  isRefused: boolean;
}

/** A copy left in a package that has no place for it. */
export interface Departed {
  kind: 'Departed';
  packageId: string;
  sn: string;
  /** For an unknown SN, all of these hear of it: one may have been receiving the copy. */
  partitions: null | number;
}

/** The request keeps whatever it still has of these books. */
export interface Decided {
  kind: 'Decided';
  requestId: string;
  isbns: string[];
}

/** What a platform says of a copy. It is checked once an order that it may touch was queried, and leftFor is then the request that the copy left for in that order. */
export interface Reported {
  kind: 'Reported';
  news: CopyNews;
  isChecked: boolean;
  leftFor: null | string;
}

/** The inbox of the matching processor. */
export interface MatchingEnvelope {
  /** A processor and its partition. */
  sender: string;
  /** Counts the messages from that sender to this partition. */
  number: number;
  body: StockOperation | Match | Release | Ship | Departed | Decided | Reported;
}

export interface Pack {
  kind: 'Pack';
  destinationKey: string;
  warehouse: string;
  businessType: string;
  address: Address;
  windowMs: number;
  packageSize: number;
  content: PackagePart;
  shipping: null | Shipping;
}

export interface Withdraw {
  kind: 'Withdraw';
  destinationKey: string;
  requestId: string;
  attempt: number;
  part: number;
  /** Rises each time the part is packed again. */
  round: number;
}

/** Seals the package that has this part. */
export interface Hasten {
  kind: 'Hasten';
  destinationKey: string;
  requestId: string;
  attempt: number;
  part: number;
  round: number;
}

/** The inbox of the packing processor. */
export interface PackingEnvelope {
  /** A processor and its partition. */
  sender: string;
  /** Counts the messages from that sender to this partition. */
  number: number;
  body: Pack | Withdraw | Hasten;
}

export interface MetadataEntry {
  key: string;
  value: string;
}

export interface Reserve {
  kind: 'Reserve';
  requestId: string;
  commandId: null | string;
  source: null | string;
  businessType: string;
  address: Address;
  lines: Line[];
  fill: Fill;
  autoConfirm: boolean;
  warehouse: null | string;
  supplier: null | string;
  metadata: MetadataEntry[];
  shipping: null | Shipping;
  warehouses: null | string[];
  split: boolean;
  holdUntil: null | number;
  express: boolean;
  actor: null | string;
  shipAvailable: boolean;
  traceparent: null | string;
}

export interface Confirm {
  kind: 'Confirm';
  requestId: string;
  commandId: null | string;
  source: null | string;
  attempt: number;
  actor: null | string;
  traceparent: null | string;
}

export interface Cancel {
  kind: 'Cancel';
  requestId: string;
  commandId: null | string;
  source: null | string;
  attempt: null | number;
  reason: null | string;
  everyAttempt: boolean;
  actor: null | string;
  dropWaiting: boolean;
  traceparent: null | string;
}

export interface Reoutbound {
  kind: 'Reoutbound';
  requestId: string;
  commandId: null | string;
  source: null | string;
  attempt: number;
  address: null | Address;
  actor: null | string;
  warehouses: null | string[];
  traceparent: null | string;
}

/** A command that failed validation but says whom to tell. */
export interface InvalidCommand {
  kind: 'InvalidCommand';
  requestId: string;
  commandId: null | string;
  source: null | string;
  command: null | string;
  digest: string;
  detail: string;
}

export interface Origin {
  warehouse: string;
  grade: null | string;
  sns: string[];
}

export interface MatchedLine {
  isbn: string;
  sns: string[];
  shortage: null | Shortage;
  grades: string[];
  /** For the copies that are graded, or not in the request's usual warehouse. */
  origins: Origin[];
  /** In a survey, how many copies each warehouse could give. */
  offers: number[];
  /** For a line that is out of stock: the other warehouses that have a copy for it. */
  elsewhere: string[];
}

/** Answers a Match. */
export interface Matched {
  kind: 'Matched';
  requestId: string;
  attempt: number;
  lines: MatchedLine[];
}

/** Copies for a waiting backorder. */
export interface Allocated {
  kind: 'Allocated';
  requestId: string;
  attempt: number;
  isbn: string;
  sns: string[];
  grades: string[];
  /** For the copies that are graded, or not in the request's usual warehouse. */
  origins: Origin[];
}

/** Answers a Release or a Ship. */
export interface Settled {
  kind: 'Settled';
  requestId: string;
  attempt: number;
  released: number;
  part: null | number;
  /** The copies of that part which were quarantined. */
  missing: string[];
  /** The flags about SNs of the shipment that cannot be those of the copies that left. */
  flags: string[];
}

/** The part was taken out of its open package. */
export interface Withdrawn {
  kind: 'Withdrawn';
  requestId: string;
  attempt: number;
  part: number;
  /** Rises each time the part is packed again. */
  round: number;
}

export interface Packed {
  kind: 'Packed';
  requestId: string;
  attempt: number;
  part: number;
  /** Rises each time the part is packed again. */
  round: number;
  packageId: string;
}

export interface Ordered {
  kind: 'Ordered';
  requestId: string;
  attempt: number;
  part: number;
  /** Rises each time the part is packed again. */
  round: number;
  orderId: string;
}

export interface CancelRefused {
  kind: 'CancelRefused';
  requestId: string;
  attempt: number;
  part: number;
  /** Rises each time the part is packed again. */
  round: number;
  detail: string;
}

export type CancelCause = 'requested' | 'platformCancelled' | 'platformRefused';

/** The platform does not have the order and never will ship it. */
export interface OrderCancelled {
  kind: 'OrderCancelled';
  requestId: string;
  attempt: number;
  part: number;
  /** Rises each time the part is packed again. */
  round: number;
  cause: CancelCause;
  detail: null | string;
  /** The copies of the order that its refusal names. */
  sns: string[];
  /** Why no order was made. */
  obstacles: string[];
}

/** Copies of the part that no shipment lists are missing. */
export interface OrderShipped {
  kind: 'OrderShipped';
  requestId: string;
  attempt: number;
  part: number;
  /** Rises each time the part is packed again. */
  round: number;
  shipments: Shipment[];
  /** The books of the SNs in the shipments. Empty when the order named them all. */
  copies: Copies[];
  /** False while the order is open. */
  final: boolean;
  /** The flags about unknown SNs that left in the package. */
  flags: string[];
}

export interface Amend {
  kind: 'Amend';
  requestId: string;
  commandId: string;
  source: null | string;
  attempt: null | number;
  ifVersion: null | number;
  address: null | Address;
  shipping: null | Shipping;
  lines: null | Line[];
  holdUntil: null | number;
  express: null | boolean;
  actor: null | string;
  warehouses: null | string[];
  traceparent: null | string;
}

export interface Pause {
  kind: 'Pause';
  requestId: string;
  commandId: string;
  source: null | string;
  attempt: null | number;
  ifVersion: null | number;
  reason: null | string;
  actor: null | string;
  traceparent: null | string;
}

export interface Resume {
  kind: 'Resume';
  requestId: string;
  commandId: string;
  source: null | string;
  attempt: null | number;
  ifVersion: null | number;
  actor: null | string;
  traceparent: null | string;
}

export interface Replacement {
  sn: string;
  warehouse: string;
  grade: null | string;
  supplier: null | string;
}

export interface Swap {
  isbn: string;
  sn: string;
  by: null | Replacement;
  /** The replacement has left in this attempt's own package. */
  left: boolean;
}

/** This attempt has lost or gained copies: others left than an order named, or one went bad. */
export interface Exchanged {
  kind: 'Exchanged';
  requestId: string;
  attempt: number;
  /** The one that has shipped, if it is this attempt's. */
  part: null | number;
  swaps: Swap[];
  reason: string;
}

export interface Erase {
  kind: 'Erase';
  requestId: string;
  commandId: null | string;
  source: null | string;
  attempt: null | number;
  actor: null | string;
  traceparent: null | string;
}

/** A stock operation has taken up a copy that had left for the request, or was missing from it. */
export interface Operated {
  kind: 'Operated';
  requestId: string;
  attempt: number;
  sn: string;
  operation: string;
}

/** A copy has left for the part after its order had closed short. */
export interface ShippedLate {
  kind: 'ShippedLate';
  requestId: string;
  attempt: number;
  part: number;
  packageId: string;
  isbn: string;
  sn: string;
  trackingNumber: null | string;
  carrier: null | string;
}

/** A platform says that a held copy is gone or has changed. */
export interface Doubted {
  kind: 'Doubted';
  requestId: string;
  news: CopyNews;
}

/** The inbox of the requests processor. */
export interface RequestsEnvelope {
  /** A processor and its partition. */
  sender: string;
  /** Counts the messages from that sender to this partition. */
  number: number;
  body:
    | Reserve
    | Confirm
    | Cancel
    | Reoutbound
    | InvalidCommand
    | Matched
    | Allocated
    | Settled
    | Withdrawn
    | Packed
    | Ordered
    | CancelRefused
    | OrderCancelled
    | OrderShipped
    | Amend
    | Pause
    | Resume
    | Exchanged
    | Erase
    | Operated
    | ShippedLate
    | Doubted;
}
