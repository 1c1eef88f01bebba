// Amends and pauses. Added copies are matched first, then the parts are asked back, and only then does anything change.
import { groupBy, required } from '../../../src/collections.js';
import { NO_ADDRESS } from '../../../src/contract/address.js';
import { lineKey } from '../../../src/contract/line-key.js';
import type { Address, Amend, Line, Pause, Resume } from '../../../src/contract/types.js';
import { digestOf } from '../../../src/digest.js';
import { nameOf } from '../../../src/input/command.js';
import {
  hasLeft,
  hasParts,
  isTravelling,
  lackOf,
  requestLines,
  type Change,
  type Intent,
  type Request,
  type RequestLine,
} from '../request.js';
import { about, digestOfCommand, linesOf, remember } from './answers.js';
import type { RequestContext } from './context.js';
import { copiesByIsbn, copiesOf, distribute, snsIn } from './copies.js';
import { shippingOf } from './destination.js';
import { hastenParts, isRecalling, recallParts, whyNotRecalled } from './fulfilment.js';
import { passedHold } from './judgement.js';
import { ask, deadlineIn, describeShortage, lackingLine, matchAgain } from './reservation.js';

export function needsPartsBack(request: Request, command: Amend | Pause): boolean {
  if (command.kind === 'Pause') return true;
  const { address, shipping, lines } = command;
  const differs = (one: unknown[] | null, other: unknown[] | null) => digestOf([one]) !== digestOf([other]);
  const fields = (of: Address) => Object.keys(NO_ADDRESS).map((field) => of[field as keyof Address] ?? null);
  return (
    (address !== null && differs(fields(address), fields(request.address))) ||
    (shipping !== null && differs(shippingOf(shipping), shippingOf(request.shipping))) ||
    (lines !== null && changedBooks(request, lines).size > 0)
  );
}

/** The request is as this amend would leave it. */
export function isInForce(request: Request, amend: Amend): boolean {
  const isSet = (field: 'express' | 'holdUntil') => amend[field] === null || amend[field] === request[field];
  return isSet('express') && isSet('holdUntil') && !needsPartsBack(request, amend);
}

/** Where a re-outbound that waits would move the request to. */
export function addressOf({ command, isReaddressed }: Intent): Address | null {
  return command.kind === 'Reoutbound' && !isReaddressed ? command.address : null;
}

function changedBooks(request: Request, lines: Line[]): Set<string> {
  const present = request.lines.map(({ isbn, quantity, named, grades = [] }) => ({
    isbn,
    quantity,
    sns: named,
    grades,
  }));
  const [before, after] = [groupBy(present, ({ isbn }) => isbn), groupBy(lines, ({ isbn }) => isbn)];
  const isSame = (isbn: string) =>
    digestOf(linesOf(before.get(isbn) ?? [])) === digestOf(linesOf(after.get(isbn) ?? []));
  return new Set([...before.keys(), ...after.keys()].filter((isbn) => !isSame(isbn)));
}

/** The new lines with the copies that they can keep or were given. The lines of the other books stay as they are. */
function newLines(request: Request, lines: Line[], added: RequestLine[]) {
  const { terms } = request;
  const changed = changedBooks(request, lines);
  const isChanged = ({ isbn }: { isbn: string }) => changed.has(isbn);
  const copies = copiesOf(request.lines.filter(isChanged).concat(added), terms);
  const { lines: fresh, spare } = distribute(requestLines(lines.filter(isChanged)), copies, terms);
  const byKey = new Map([...request.lines, ...fresh].map((line) => [lineKey(line), line]));
  return { changed, fresh, spare, lines: lines.map((line) => required(byKey.get(lineKey(line)), 'line')) };
}

export function beginChange(context: RequestContext, command: Amend | Pause): void {
  const { request } = context;
  const fresh = command.kind === 'Amend' && command.lines ? newLines(request, command.lines, []).fresh : [];
  const added = requestLines(fresh.map(lackingLine).filter(({ quantity }) => quantity > 0));
  request.change = { command, added, hasRecalled: false };
  // A backorder joins the queues only when the amend is certain.
  if (added.length > 0) ask(context, added, request.terms.fill === 'all' ? 'all' : 'partial');
  advanceChange(context, request.change);
  if (!request.change) return;
  const detail = 'It takes effect once its copies are matched and its orders are withdrawn.';
  remember(
    context,
    command,
    digestOfCommand(command),
    'deferred',
    context.tell('command-deferred', { ...about(command), detail }),
  );
}

export function advanceChange(context: RequestContext, change: Change): void {
  const { request } = context;
  const { command } = change;
  if (request.awaitedMatches > 0) return;
  if (!needsPartsBack(request, command)) return applyChange(context, change);
  if (!change.hasRecalled) {
    const late = passedHold(command, context.now);
    if (late) return failChange(context, change, late.reason, late.detail);
    const objection = shortageIn(request, change);
    if (objection) return failChange(context, change, objection, describeShortage(change.added));
    request.change = { ...change, hasRecalled: true };
    if (!request.parts.some(hasLeft)) recallParts(context, nameOf(command));
  }
  if (isRecalling(request)) return;
  if (!request.parts.some((part) => isTravelling(part) || hasLeft(part))) return applyChange(context, change);
  const { reason, detail } = whyNotRecalled(request);
  failChange(context, change, reason, detail);
}

/** Why the request's fill does not allow what was matched. */
function shortageIn(request: Request, { command, added }: Change): string | undefined {
  const reasons = added.flatMap((line) => line.shortage?.reason ?? []);
  switch (request.terms.fill) {
    case 'all':
      return reasons[0];
    case 'backorder':
      return reasons.find((reason) => reason !== 'out-of-stock');
    case 'partial': {
      const lines = command.kind === 'Amend' && command.lines ? newLines(request, command.lines, added).lines : null;
      return lines && snsIn(lines).length === 0 ? (reasons[0] ?? 'out-of-stock') : undefined;
    }
  }
}

export function failChange(context: RequestContext, { command, added }: Change, reason: string, detail: string): void {
  context.request.change = null;
  context.giveBack(added, 'amend-failed');
  const type = command.kind === 'Amend' ? 'amend-failed' : 'pause-failed';
  remember(
    context,
    command,
    digestOfCommand(command),
    'refused',
    context.tell(type, { ...about(command), reason, detail }),
  );
}

function applyChange(context: RequestContext, { command, added }: Change): void {
  const { request } = context;
  request.change = null;
  context.actor = command.actor;
  if (command.kind === 'Amend' && command.lines) amendLines(context, command.lines, added);
  adoptChange(context, command);
  if (command.kind === 'Amend' && command.express) hastenParts(context);
  if (request.state !== 'backordered' && !hasParts(request)) request.state = 'reserved';
  remember(context, command, digestOfCommand(command), 'accepted', null);
  context.announce({ ...about(command), reason: null });
}

function amendLines(context: RequestContext, wanted: Line[], added: RequestLine[]): void {
  const { request } = context;
  const { changed, spare, lines } = newLines(request, wanted, added);
  const shortages = new Map(added.map((line) => [lineKey(line), line.shortage]));
  request.lines = lines.map((line) => {
    const shortage = shortages.get(lineKey(line));
    return shortage && lackOf(line) > 0 ? { ...line, shortage: { ...shortage, missing: lackOf(line) } } : line;
  });
  context.giveBack(copiesByIsbn(spare), 'amended');
  if (spare.length > 0)
    context.compensate({
      action: 'release-copies',
      cause: 'amended',
      part: null,
      packageId: null,
      copies: spare.length,
    });
  // What is short now must be queued for, or was lost while the amend was under way.
  matchAgain(
    context,
    request.terms.fill === 'partial'
      ? request.lines.filter((line) => lackOf(line) > 0 && !line.shortage).map(({ isbn }) => isbn)
      : [...changed],
  );
}

/** All that a change sets, but for lines. */
export function adoptChange(context: RequestContext, command: Amend | Pause | Resume): void {
  const { request, now } = context;
  if (command.kind !== 'Amend') {
    request.paused = command.kind === 'Pause' ? (request.paused ?? { since: now, reason: command.reason }) : null;
    return;
  }
  if (command.address) {
    request.address = command.address;
    const isOutdated = (intent: Intent) => addressOf(intent) && !intent.follows?.includes(command.commandId);
    request.intents = request.intents.map((it) => (isOutdated(it) ? { ...it, isReaddressed: true } : it));
  }
  if (command.shipping) request.shipping = shippingOf(command.shipping) && command.shipping;
  request.express = command.express ?? request.express;
  if (command.holdUntil === null) return;
  request.holdUntil = deadlineIn(context, command.holdUntil - now);
  if (request.state === 'reserved' && request.deadline !== null) request.deadline = request.holdUntil;
}

export function resume(context: RequestContext, command: Resume): void {
  const { request, now } = context;
  // It gets back the time that it had left.
  const pause = now - (request.paused?.since ?? now);
  if (request.deadline !== null) request.deadline += pause;
  if (request.holdUntil !== null) request.holdUntil += pause;
  adoptChange(context, command);
  context.announce({ ...about(command), reason: null });
}
