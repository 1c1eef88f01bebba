// Amends and pauses. Added copies are matched first, then the parts are asked back, and only then does anything change.
import { lineKey } from '../../../src/contract/line-key.js';
import type { Amend, Pause, Resume } from '../../../src/contract/types.js';
import { nameOf } from '../../../src/input/command.js';
import { hasLeft, isFilled, isTravelling, lackOf, owedOf } from '../request.js';
import type { Change, Intent, Request, RequestLine } from '../request.js';
import { beginAcquisition, endAcquisition, matchAgain } from './acquisition.js';
import { addressOf, needsPartsBack, newLines, whyTooLate } from './amendments.js';
import { about, digestOfCommand, remember } from './answers.js';
import type { RequestContext } from './context.js';
import { awaitsPacking, copiesByIsbn, describeShortage, snsIn } from './copies.js';
import { deadlineIn } from './deadlines.js';
import { shippingOf } from './destination.js';
import { passedHold } from './judgement.js';
import { advanceMove, dropMove } from './moves.js';
import { hastenParts, isRecalling, recallParts, whyNotRecalled } from './parts.js';
import { allowedFor } from './routing.js';
import { HOPELESS, withShortageWaived } from './wants.js';

/** What the new lines need besides the copies that the request has. */
const addedBy = ({ acquisition }: Request) => acquisition?.lines ?? [];

const changesCopies = (command: Amend | Pause): command is Amend =>
  command.kind === 'Amend' && (command.lines ?? command.warehouses) !== null;

export function beginChange(context: RequestContext, command: Amend | Pause): void {
  const { request } = context;
  const fresh = changesCopies(command) ? newLines(request, command, []).fresh : [];
  const lacking = fresh.filter((line) => !isFilled(line));
  request.change = { command, phase: 'acquiring' };
  if (lacking.length > 0) beginAcquisition(context, lacking);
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
  if (request.acquisition && request.acquisition.phase !== 'done') return;
  if (command.kind === 'Move') return advanceMove(context, command, change);
  if (!needsPartsBack(request, command)) return applyChange(context, command);
  if (change.phase === 'acquiring') {
    const late = passedHold(command, context.now);
    if (late) return failChange(context, change, late.reason, late.detail);
    const objection = shortageIn(request, command);
    const detail = () =>
      describeShortage(addedBy(request), allowedFor(request, context.warehouses), context.warehouses);
    if (objection) return failChange(context, change, objection, detail());
    request.change = { command, phase: 'recalling' };
    if (!whyTooLate(request, command)) recallParts(context, nameOf(command));
  }
  if (isRecalling(request)) return;
  const tooLate = whyTooLate(request, command);
  if (tooLate) return failChange(context, change, tooLate.reason, tooLate.detail);
  if (request.parts.some(isTravelling)) {
    const { reason, detail } = whyNotRecalled(request);
    return failChange(context, change, reason, detail);
  }
  // Matching may yet exchange the copies that have left or were refused.
  if (request.awaitedSettlements === 0 || !request.parts.some((part) => hasLeft(part) || part.status === 'refused'))
    applyChange(context, command);
}

/** Why the request's fill does not allow what was matched. */
function shortageIn(request: Request, command: Amend | Pause): string | undefined {
  const added = addedBy(request);
  const reasons = added.flatMap((line) => line.shortage?.reason ?? []);
  switch (request.terms.fill) {
    case 'all':
      return reasons[0];
    case 'backorder':
      return reasons.find((reason) => HOPELESS.includes(reason));
    case 'partial': {
      const lines = changesCopies(command) ? newLines(request, command, added).lines : null;
      return lines && snsIn(lines).length === 0 ? (reasons[0] ?? 'out-of-stock') : undefined;
    }
  }
}

export function failChange(context: RequestContext, { command }: Change, reason: string, detail: string): void {
  if (command.kind === 'Move') return dropMove(context);
  context.request.change = null;
  context.giveBack(addedBy(context.request), 'amend-failed');
  endAcquisition(context);
  const type = command.kind === 'Amend' ? 'amend-failed' : 'pause-failed';
  remember(
    context,
    command,
    digestOfCommand(command),
    'refused',
    context.tell(type, { ...about(command), reason, detail }),
  );
}

function applyChange(context: RequestContext, command: Amend | Pause): void {
  const { request } = context;
  request.change = null;
  context.actor = command.actor;
  if (changesCopies(command)) amendCopies(context, command, addedBy(request));
  endAcquisition(context);
  adoptChange(context, command);
  if (command.kind === 'Amend' && command.express) hastenParts(context);
  if (request.state !== 'backordered' && awaitsPacking(request)) request.state = 'reserved';
  remember(context, command, digestOfCommand(command), 'accepted', null);
  context.announce({ ...about(command), reason: null });
}

function amendCopies(context: RequestContext, amend: Amend, added: RequestLine[]): void {
  const { request } = context;
  const { changed, spare, lines } = newLines(request, amend, added);
  const asked = new Map(added.map((line) => [lineKey(line), line]));
  request.lines = lines.map((line) => {
    const answered = asked.get(lineKey(line));
    if (!answered?.shortage || isFilled(line)) return line;
    const short = { ...line, shortage: { ...answered.shortage, missing: lackOf(line) } };
    if (request.terms.fill !== 'partial') return short;
    // What it has lost since it asked is still owed.
    const { waived = 0, excused } = withShortageWaived(answered);
    return { ...short, waived: Math.min(waived, lackOf(line)), excused };
  });
  if (request.watches) matchAgain(context, request.lines);
  request.watches = false;
  // Whatever still stands in its way is found again.
  if (request.state !== 'backordered') request.obstacles = [];
  if (amend.warehouses) {
    request.terms = { ...request.terms, warehouses: amend.warehouses };
    Object.assign(request, { ruledOut: [], obstacles: [], moves: [] });
    if (request.givenUp === 'hopeless') request.givenUp = null;
    matchAgain(context, request.lines.filter(owedOf));
  }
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
      ? request.lines.filter((line) => owedOf(line) > 0 && (!line.shortage || changed.has(line.isbn)))
      : Array.from(changed, (isbn) => ({ isbn })),
  );
}

/** All that a change sets, but for lines. */
function adoptChange(context: RequestContext, command: Amend | Pause | Resume): void {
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
