// Puts a request of a restored database where the evidence says it is.
import type { OutboundEvent } from '../../../src/client/types.js';
import { required, sumOf } from '../../../src/collections.js';
import type { Copies, Shortage } from '../../../src/contract/types.js';
import type { Command } from '../../../src/input/command.js';
import {
  freshAttempt,
  hasShipped,
  isTravelling,
  wasUndone,
  type Ending,
  type Part,
  type Request,
  type RequestLine,
  type RequestState,
} from '../request.js';
import { digestOfCommand, findAnswer } from './answers.js';
import { adoptTerms, remember } from './commands.js';
import type { RequestContext } from './context.js';
import { snsIn } from './copies.js';
import { addPart, emptyPart, recall } from './fulfilment.js';
import { judge } from './judgement.js';
import { releaseEverything } from './reservation.js';

export const RESTORED = 'database-restored';

/** The last event that upstream got about a request. */
export type Told = Pick<OutboundEvent, 'version' | 'attempt' | 'state' | 'reason' | 'detail'>;

/** A request's copies in an order that the database does not know. */
export interface LostOrder extends Pick<Part, 'packageId' | 'orderId' | 'copies'> {
  attempt: number;
}

export interface Restore {
  kind: 'Restore';
  requestId: string;
  told: Told | null;
  /** Those that were sent since the backup. */
  commands: Command[];
  orders: LostOrder[];
  /** Its packages that the database has sent to the platform, and whether that may still ship them. */
  sent: Map<string, boolean>;
  /** Copies that it must give up, because an order of another request has them. */
  surrender: ReadonlySet<string> | null;
}

/** With parts to keep or orders, the attempt travels in them. Without, it has ended, or else is matched again. */
interface Target {
  attempt: number;
  keep?: Part[];
  orders?: LostOrder[];
  ended?: Pick<Ending, 'state' | 'reason' | 'detail'> | null;
}

export function onRestore(context: RequestContext, restore: Restore): void {
  const target = targetOf(context.request, restore);
  if (target && (context.request.state !== 'unknown' || findTerms(context, restore.commands))) {
    resume(context, target, restore.commands);
  }
}

/** The orders that were made for it, or else the attempt and the end that upstream was told. */
function targetOf(request: Request, { told, orders: all, sent, surrender }: Restore): Target | null {
  const standing = request.parts.filter(({ packageId }) => sent.get(packageId ?? ''));
  if (surrender) {
    const keep = standing.filter(({ copies }) => !snsIn(copies).some((sn) => surrender.has(sn)));
    const cancelled = sent.size > 0 ? { state: 'cancelled' as const, reason: RESTORED, detail: null } : null;
    return { attempt: request.attempt, keep, ended: request.ending ?? cancelled };
  }
  const attempt = Math.max(0, ...all.map((order) => order.attempt));
  if (attempt >= Math.max(1, request.attempt)) {
    const orders = all.filter((order) => order.attempt === attempt);
    if (attempt > request.attempt) return { attempt, orders };
    const has = ({ packageId }: LostOrder) =>
      request.parts.some((part) => part.packageId === packageId && ['ordered', 'shipped'].includes(part.status));
    const keep = standing.filter((part) => !orders.some(({ packageId }) => packageId === part.packageId));
    return orders.every(has) ? null : { attempt, keep, orders };
  }
  if (!told || told.attempt < request.attempt || hasShipped(request.state)) return null;
  const isLater = told.attempt > request.attempt;
  // The replay of its reserve starts a first attempt, but only chance would end that attempt as it ended before.
  if (!wasUndone(told.state as RequestState)) return isLater && told.attempt > 1 ? { attempt: told.attempt } : null;
  // An order that came up empty ends by itself, and leaves its copies in quarantine.
  if (!isLater && (wasUndone(request.state) || told.reason === 'short-shipment')) return null;
  const ended = { state: told.state as Ending['state'], reason: told.reason ?? RESTORED, detail: told.detail };
  return { attempt: told.attempt, ended };
}

/** Takes the terms of the first reserve that the rules accept. */
function findTerms(context: RequestContext, commands: Command[]): boolean {
  for (const command of commands) {
    const digest = digestOfCommand(command);
    if (command.kind !== 'Reserve' || judge(context.request, command, digest, context.policy).verdict !== 'apply')
      continue;
    adoptTerms(context, command, digest);
    remember(context, command, digest, 'accepted', null);
    return true;
  }
  return false;
}

function resume(
  context: RequestContext,
  { attempt, keep = [], orders = [], ended }: Target,
  commands: Command[],
): void {
  const { request, now } = context;
  const { ending, confirmed, startedAt } = request;
  const isSame = request.attempt === attempt;
  const copies = [...keep, ...orders].flatMap((part) => part.copies);
  letGo(context, keep, orders, new Set(isSame ? snsIn(copies) : []));
  passOver(context, commands, attempt);
  Object.assign(request, freshAttempt(attempt, request.lines, now), isSame && { startedAt, parts: request.parts });
  request.confirmed = copies.length > 0 || (isSame ? confirmed : request.terms.autoConfirm);
  if (copies.length > 0) {
    travel(context, copies, orders);
    if (!isSame || !ending?.cancel) return;
    const cancel = { ...context.attemptRef, ...ending.cancel, source: request.terms.source, reason: ending.detail };
    request.intents = [...request.intents, { command: { kind: 'Cancel', ...cancel }, expiresAt: null }];
  } else if (ended) {
    context.enter(ended.state, { reason: ended.reason, detail: ended.detail });
  } else {
    // The timer asks for contended lines. It fires once the workers run, when the orders have all their copies.
    request.lines = request.lines.map((line) => ({ ...line, shortage: lackOf(line, 'contended') }));
    Object.assign(request, { deadline: now, rounds: 1 });
    context.enter('matching', { reason: RESTORED });
  }
}

/** Gives up the present attempt's packages, copies and places in queues. Nothing waits for the answers. */
function letGo(context: RequestContext, keep: Part[], orders: LostOrder[], kept: Set<string>): void {
  const { lines, parts, state, compensations } = context.request;
  parts.forEach((part, index) => {
    if (keep.includes(part)) return;
    const isOrdered = orders.some(({ packageId }) => packageId === part.packageId);
    if (isTravelling(part) && !isOrdered) recall(context, index, RESTORED);
    emptyPart(context, index);
  });
  if (state === 'backordered') releaseEverything(context, RESTORED);
  else
    context.giveBack(
      lines.map(({ isbn, sns }) => ({ isbn, sns: sns.filter((sn) => !kept.has(sn)) })),
      RESTORED,
    );
  context.request.compensations = compensations;
  context.finishCompensations('overtaken', () => true);
}

/** The commands of earlier attempts were carried out once. Their replay is a repeat, not a refusal. */
function passOver(context: RequestContext, commands: Command[], attempt: number): void {
  const { request } = context;
  const waiting = request.intents.map((intent) => intent.command);
  request.intents = request.intents.filter(({ command }) => command.attempt >= attempt);
  for (const command of [...waiting, ...commands]) {
    if (command.kind === 'Reserve' || command.attempt >= attempt || command.source !== request.terms.source) continue;
    if (command.kind === 'Reoutbound' && command.attempt >= request.attempt)
      request.address = command.address ?? request.address;
    const digest = digestOfCommand(command);
    if (!findAnswer(request, { ...command, digest })) remember(context, command, digest, 'accepted', null);
  }
}

function travel(context: RequestContext, copies: Copies[], orders: LostOrder[]): void {
  const { request } = context;
  const lines = new Map(request.lines.map((line) => [line.isbn, line]));
  for (const { isbn, sns } of copies)
    required(lines.get(isbn), `line for ${isbn}, which an order has`).sns.push(...sns);
  for (const { attempt, ...order } of orders) addPart(context, { ...order, status: 'ordered' });
  const short = request.lines.filter((line) => line.sns.length < line.quantity);
  if (request.terms.fill === 'partial') {
    for (const line of short) line.shortage = lackOf(line, 'out-of-stock');
  } else if (short.length > 0) {
    // What never reached the platform counts as cancelled, so the request ends as partially shipped.
    addPart(context, { status: 'released', count: sumOf(short, (line) => line.quantity - line.sns.length) });
  }
  // From a state that is never announced, `advance` enters whichever the parts call for.
  request.state = 'unknown';
}

function lackOf({ quantity, sns }: RequestLine, reason: string): Shortage {
  return { reason, missing: quantity - sns.length, refusedSns: [] };
}
