// Puts a request of a restored database where the evidence says it is.
import type { OutboundEvent } from '../../../src/client/types.js';
import { sumOf } from '../../../src/collections.js';
import type { Shortage } from '../../../src/contract/types.js';
import { isChange, type Command } from '../../../src/input/command.js';
import {
  emptied,
  freshAttempt,
  hasShipped,
  isTravelling,
  lackOf,
  requestLines,
  wasUndone,
  type Ending,
  type Intent,
  type Part,
  type Request,
  type RequestLine,
  type RequestState,
  type Terms,
} from '../request.js';
import { endAcquisition, matchAgain } from './acquisition.js';
import { addressOf } from './amendments.js';
import { digestOfCommand, findAnswer, remember } from './answers.js';
import { adoptChange } from './changes.js';
import { adoptTerms } from './commands.js';
import type { RequestContext } from './context.js';
import { copiesByIsbn, copiesOf, distribute, snsIn, withCopies, type PlacedCopy } from './copies.js';
import { eraseElsewhere, scrub } from './erasure.js';
import { SUBSTITUTED } from './events.js';
import { judge } from './judgement.js';
import { addPart, emptyPart, recall } from './parts.js';

export const RESTORED = 'database-restored';

/** The last event that upstream got about a request. */
export type Told = Pick<OutboundEvent, 'version' | 'attempt' | 'state' | 'reason' | 'detail'> & {
  /** The ids of the amends, pauses and resumes that took effect. */
  changes: string[];
  /** The last attempt after which it was erased. */
  erased: number | null;
};

/** A request's copies in an order that the database does not know. */
export interface LostOrder extends Pick<Part, 'packageId' | 'orderId' | 'lost'> {
  attempt: number;
  copies: (Omit<PlacedCopy, 'warehouse'> & { warehouse: string | null })[];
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

/** `Overruled` comes in place of an answer that it must not hear, and `Recovered` when all orders have their copies. */
export type RecoveryMessage = Restore | { kind: 'Overruled' | 'Recovered'; requestId: string };

/** With parts to keep or orders, the attempt travels in them. Without, it has ended, or else is matched again. */
interface Target {
  attempt: number;
  keep?: Part[];
  orders?: LostOrder[];
  /** It goes on holding the copies that are in no part. */
  holds?: boolean;
  ended?: Pick<Ending, 'state' | 'reason' | 'detail'> | null;
}

export function onRestore(context: RequestContext, restore: Restore): void {
  const { request } = context;
  const erased = restore.told?.erased ?? -1;
  // An order that overruled an answer may have been cancelled before an interrupted recovery was run again.
  const unanswered = { attempt: request.attempt, keep: standingParts(request, restore), ended: request.ending };
  const target = targetOf(request, restore) ?? (request.recovery === 'overruled' ? unanswered : null);
  if (erased >= request.attempt) eraseElsewhere(context);
  if (target && (request.state !== 'unknown' || findTerms(context, restore.commands))) moveTo(context, target, restore);
  if (erased === request.attempt && erased > 0 && request.erasedAt === null) eraseOnceEnded(context);
}

/** Answers that tell who won a race. */
const VERDICTS = new Set(['Matched', 'Withdrawn', 'OrderCancelled']);

/**
 * A race that the backup caught may end otherwise when it is run again. A request that is about to be moved must not
 * hear of that: it would announce an end that never was, or start its next attempt beside an order that has shipped.
 */
export function isOverruled(
  request: Request,
  { kind }: { kind: string },
  known: Pick<Restore, 'told' | 'orders'>,
): boolean {
  if (!VERDICTS.has(kind) || request.recovery === 'moved') return false;
  return request.recovery === 'overruled' || targetOf(request, { ...known, sent: new Map(), surrender: null }) !== null;
}

/** The replay of its erase may come before the platform has said again that it shipped. */
function eraseOnceEnded({ request, attemptRef }: RequestContext): void {
  const command = { kind: 'Erase', ...attemptRef, commandId: null, source: request.terms.source, actor: null } as const;
  const others = request.intents.filter((intent) => intent.command.kind !== 'Erase');
  request.intents = [{ command, expiresAt: null }, ...others];
}

function standingParts({ parts }: Request, { sent }: Pick<Restore, 'sent'>): Part[] {
  return parts.filter(({ packageId }) => sent.get(packageId ?? ''));
}

/** The orders that were made for it, or else the attempt and the end that upstream was told. */
function targetOf(
  request: Request,
  { told, orders: all, sent, surrender }: Omit<Restore, 'kind' | 'requestId' | 'commands'>,
): Target | null {
  const standing = standingParts(request, { sent });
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
  // A change has withdrawn orders that the database still has. It must not take that for the platform's doing.
  const isWithdrawn = !isLater && told.changes.length > 0 && [...sent.values()].includes(false);
  if (isWithdrawn && !wasUndone(told.state as RequestState))
    return { attempt: told.attempt, keep: standing, holds: true };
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
    if (
      command.kind !== 'Reserve' ||
      judge(context.request, command, digest, context.policy, context.now).verdict !== 'apply'
    )
      continue;
    adoptTerms(context, command, digest);
    remember(context, command, digest, 'accepted', null);
    return true;
  }
  return false;
}

function moveTo(
  context: RequestContext,
  { attempt, keep = [], orders = [], holds, ended }: Target,
  { commands, told }: Restore,
): void {
  const { request, now } = context;
  const { ending, confirmed, startedAt, terms, paused, holdUntil } = request;
  const isSame = request.attempt === attempt;
  const inParts = new Set(keep.flatMap((part) => snsIn(part.copies)));
  const kept = copiesOf(request.lines, terms).filter(({ sn }) => holds ?? inParts.has(sn));
  const copies = kept.concat(orders.flatMap((order) => placed(order, terms)));
  letGo(context, keep, orders, new Set(isSame ? copies.map(({ sn }) => sn) : []));
  const waiting = [
    ...(request.change ? [{ command: request.change.command, expiresAt: null }] : []),
    ...request.intents,
  ];
  const earlierAttempt = request.attempt;
  Object.assign(
    request,
    freshAttempt(attempt, request, now),
    isSame && { startedAt, paused, holdUntil, parts: request.parts },
  );
  // After the first round, matching looks for the holds that the attempt has already.
  Object.assign(request, { recovery: 'moved', rounds: 1 });
  passOver(context, waiting, commands, earlierAttempt, told);
  request.confirmed = copies.length > 0 || (isSame ? confirmed : terms.autoConfirm);
  if (copies.length + orders.length > 0) {
    travel(context, copies, orders, holds ?? false);
    if (!isSame || !ending?.cancel) return;
    const cancel = {
      ...context.attemptRef,
      ...ending.cancel,
      source: terms.source,
      reason: ending.detail,
      everyAttempt: false,
      dropWaiting: false,
      actor: null,
    };
    request.intents = [...request.intents, { command: { kind: 'Cancel', ...cancel }, expiresAt: null }];
  } else if (ended) {
    request.paused = null;
    context.enter(ended.state, { reason: ended.reason, detail: ended.detail });
  } else {
    matchLater(context);
  }
}

/** It asks at the end of the recovery, when the orders have all their copies. */
function matchLater(context: RequestContext): void {
  matchAgain(context, context.request.lines);
  context.enter('matching', { reason: RESTORED });
}

/** Gives up the present attempt's packages, copies and places in queues. Nothing waits for the answers. */
function letGo(context: RequestContext, keep: Part[], orders: LostOrder[], kept: Set<string>): void {
  const { parts, state, compensations, acquisition } = context.request;
  const lines = context.request.lines.concat(acquisition?.lines ?? []);
  parts.forEach((part, index) => {
    if (keep.includes(part)) return;
    const isOrdered = orders.some(({ packageId }) => packageId === part.packageId);
    if (isTravelling(part) && !isOrdered) recall(context, index, RESTORED);
    emptyPart(context, index);
  });
  for (const { key, items } of state === 'unknown' ? [] : context.byPartition(lines)) {
    const [except, atMost] = [snsIn(items).filter((sn) => kept.has(sn)), sumOf(items, (line) => line.quantity)];
    context.settle(key, { kind: 'Release', ...context.attemptRef, sns: null, except, atMost, reason: RESTORED });
  }
  endAcquisition(context);
  context.request.compensations = compensations;
  context.finishCompensations('overtaken', () => true);
}

/** The commands of earlier attempts, and the changes that upstream heard of, were carried out. Their replay is a repeat. */
function passOver(
  context: RequestContext,
  waiting: Intent[],
  unread: Command[],
  earlierAttempt: number,
  told: Told | null,
): void {
  const { request } = context;
  const commands = [...waiting.map(({ command }) => command), ...unread].filter(
    ({ source }) => source === request.terms.source,
  );
  const tookEffect = (command: Command) => isChange(command) && told?.changes.includes(command.commandId);
  const lastChange = commands.findLastIndex(tookEffect);
  const passed = commands.filter((command, index) => {
    if (command.kind === 'Reserve') return false;
    // One that names no attempt was for an earlier one if a re-outbound that has been carried out came after it.
    const isFollowed = commands
      .slice(index)
      .some((later) => later.kind === 'Reoutbound' && later.attempt < request.attempt);
    return (
      (command.attempt === null ? isFollowed : command.attempt < request.attempt) ||
      (isChange(command) && index <= lastChange)
    );
  });
  request.intents = waiting.filter(({ command }) => !passed.includes(command));
  for (const command of passed) {
    const digest = digestOfCommand(command);
    if (findAnswer(request, { ...command, digest })?.outcome === 'accepted') continue;
    remember(context, command, digest, 'accepted', null);
    if (command.kind === 'Reoutbound' && command.attempt >= earlierAttempt) {
      if (command.attempt === told?.erased) scrub(request);
      const address = addressOf(waiting.find((intent) => intent.command === command) ?? { command, expiresAt: null });
      Object.assign(request, { address: address ?? request.address, paused: null });
    }
    if (!isChange(command) || !tookEffect(command)) continue;
    adoptChange(context, command);
    if (command.kind === 'Amend' && command.lines) request.lines = requestLines(command.lines);
  }
}

function travel(context: RequestContext, copies: PlacedCopy[], orders: LostOrder[], holds: boolean): void {
  const { request } = context;
  const { terms } = request;
  const { lines, spare } = distribute(request.lines, copies, terms);
  request.lines = lines;
  // What an order has is the request's, whatever its lines say.
  for (const copy of holds ? [] : spare) {
    const line =
      request.lines.find((line) => line.isbn === copy.isbn && lackOf(line) > 0) ??
      request.lines.find(({ isbn }) => isbn === copy.isbn);
    const filled = withCopies(
      line ?? emptied({ ...copy, quantity: 0, named: [] }),
      [...copiesOf(line ? [line] : [], terms), copy],
      terms,
    );
    filled.quantity = Math.max(filled.quantity, filled.sns.length);
    request.lines = line ? request.lines.with(request.lines.indexOf(line), filled) : [...request.lines, filled];
  }
  if (holds) context.giveBack(copiesByIsbn(spare), RESTORED);
  for (const order of orders) {
    const { packageId, orderId, lost } = order;
    const own = placed(order, terms);
    const fields = { packageId, orderId, lost, copies: copiesByIsbn(own), count: own.length + lost.length };
    const index = addPart(context, { ...fields, warehouse: own[0]?.warehouse ?? terms.warehouse, status: 'ordered' });
    if (packageId) request.packageIds = [...request.packageIds, packageId];
    if (lost.length > 0) recall(context, index, SUBSTITUTED);
  }
  request.route = terms.split ? terms.warehouses : [copies[0]?.warehouse ?? terms.warehouse];
  const lack = sumOf(request.lines, lackOf) - sumOf(request.parts, (part) => part.lost.length);
  if (terms.fill === 'partial') {
    for (const line of request.lines) if (lackOf(line) > 0) line.shortage = shortageOf(line, 'out-of-stock');
  } else if (lack > 0) {
    if (holds) return matchLater(context);
    // What never reached the platform counts as cancelled, so the request ends as partially shipped.
    addPart(context, { status: 'released', count: lack });
  }
  // The parts say which state it is in, if it has any.
  request.state = 'reserved';
  context.announce(holds ? { reason: RESTORED } : {});
}

/** An order is from one of the request's warehouses, wherever the records last had its copies. */
function placed({ copies }: LostOrder, { warehouse: first, warehouses }: Terms): PlacedCopy[] {
  const warehouse = copies.map((copy) => copy.warehouse).find((it) => it !== null && warehouses.includes(it)) ?? first;
  return copies.map((copy) => ({ ...copy, warehouse }));
}

function shortageOf(line: RequestLine, reason: string): Shortage {
  return { reason, missing: lackOf(line), refusedSns: [] };
}
