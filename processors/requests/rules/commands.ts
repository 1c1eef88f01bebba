// Carries out, defers or refuses commands, and remembers each answer.
import { required } from '../../../src/collections.js';
import { DECLARED } from '../../../src/contract/topics.js';
import type { InvalidCommand, Reoutbound, Reserve } from '../../../src/contract/types.js';
import { erasingDeadLetters } from '../../../src/engine/dead-letters.js';
import { endsWaiting, isChange, type Command } from '../../../src/input/command.js';
import {
  hasShipped,
  isStranger,
  owedOf,
  requestLines,
  type Answer,
  type Intent,
  type Notice,
  type Request,
} from '../request.js';
import { addressOf } from './amendments.js';
import { about, digestOfCommand, failureOf, findAnswer, remember, wasTaken } from './answers.js';
import { beginChange, resume } from './changes.js';
import { appended, HISTORY_LIMIT, type RequestContext } from './context.js';
import { shippingOf } from './destination.js';
import { beginEnding } from './ending.js';
import { erase, wasInvalid } from './erasure.js';
import { attemptMeant, judge, OTHER_SOURCE, refusal, type Judgement, type Refusal } from './judgement.js';
import { startAttempt } from './reservation.js';
import { droppedBy, judgeRetry } from './retries.js';
import { restOf } from './wants.js';

export const INTENT_LIMIT = 128;
export const INTENT_LIFE_MS = 60 * 60_000;
/** A cancel must win however late its reserve is read, which is for as long as Kafka keeps commands. */
export const CANCEL_LIFE_MS = Number(DECLARED.topics.commands.config['retention.ms']);

export function onCommand(context: RequestContext, given: Command | InvalidCommand): void {
  const { request } = context;
  const names = given.kind === 'Amend' || given.kind === 'Reoutbound' ? given.warehouses : null;
  const command = names ? { ...given, warehouses: context.warehouses.spellAll(names) } : given;
  const digest = digestOfCommand(command);
  if (command.kind !== 'InvalidCommand') context.traceparent = command.traceparent;
  const earlier = findAnswer(request, command, digest);
  // It has just been stored as a dead letter, perhaps with the address that was erased.
  if (command.kind === 'InvalidCommand' && (request.erasedAt !== null || earlier?.isFinal))
    context.writes.push(erasingDeadLetters({ digests: [digest] }, context.now));
  if (isStranger(request, command))
    return refuse(
      context,
      command,
      digest,
      command.kind === 'InvalidCommand' ? refusal('invalid-command', command.detail) : OTHER_SOURCE,
    );
  const judgement = judgeNew(context, command, digest);
  const needsId = judgement.verdict === 'refuse' && judgement.reason === 'command-id-needed';
  if (earlier && !needsId && isRepeat(command, earlier))
    return repeat(context, earlier.notice ?? failureOf(request, command), command);
  if (command.kind === 'Cancel') dropIntents(context, command, judgement);
  if (judgement.verdict === 'refuse') {
    // A re-outbound that follows it must not send the rest.
    if (command.kind === 'Cancel' && judgement.reason === 'already-shipped') request.givenUp = 'cancel';
    if (earlier?.notice?.reason === judgement.reason) return repeat(context, earlier.notice, command);
    return refuse(context, command, digest, judgement, needsId);
  }
  if (command.kind === 'InvalidCommand') return;
  context.actor = command.actor;
  if (judgement.verdict === 'early' && command.kind !== 'Reserve') return defer(context, command, digest);
  accept(context, command, digest, judgement);
}

/** Without a command id, sending a refused command again is the only way to retry it, and an erase may be a new one. */
function isRepeat({ kind, commandId }: Command | InvalidCommand, { outcome, isFinal = false }: Answer): boolean {
  return commandId !== null || (kind !== 'Erase' && (outcome !== 'refused' || isFinal));
}

function judgeNew(
  { request, policy, now }: RequestContext,
  command: Command | InvalidCommand,
  digest: string,
): Judgement {
  if (command.kind === 'InvalidCommand') return refusal('invalid-command', command.detail);
  const { commandId, source } = command;
  // An invalid command does not use up its id: its sender will correct it and send it again.
  const usesId = (answer: Answer) => answer.commandId === commandId && answer.source === source && !wasInvalid(answer);
  if (commandId !== null && request.answers.some(usesId)) {
    return refusal('command-id-reused', 'This command id was used for another command of the request.');
  }
  const judgement = judgeRetry(request, command, digest, judge(request, command, digest, policy, now));
  // It is checked on arrival: while the command waits, the version rises with the event that says so.
  if (
    judgement.verdict !== 'refuse' &&
    isChange(command) &&
    (command.ifVersion ?? request.version) !== request.version
  ) {
    return refusal(
      'stale-version',
      `The command is for version ${command.ifVersion}; with this refusal the request is at ${request.version + 1}.`,
    );
  }
  return whyTooMany(request, command, judgement) ?? judgement;
}

/** A request remembers every command that it has taken, so that none is applied twice. It can still be ended. */
function whyTooMany({ intents, answers }: Request, command: Command, { verdict }: Judgement): Refusal | null {
  const room = endsWaiting(command) ? 2 : 1;
  const own = intents.filter((it) => it.command.source === command.source);
  if (verdict === 'early' && (own.length >= room * INTENT_LIMIT || intents.length >= 4 * INTENT_LIMIT))
    return refusal('too-many-early-commands', `${INTENT_LIMIT} commands of this request are waiting already.`);
  const isNeeded = verdict === 'refuse' || (verdict === 'apply' && !isChange(command) && command.kind !== 'Confirm');
  if (isNeeded || answers.length < HISTORY_LIMIT || answers.filter(wasTaken).length < HISTORY_LIMIT) return null;
  return refusal('too-many-commands', `This request has taken ${HISTORY_LIMIT} commands. It can still be cancelled.`);
}

/** Publishes the first answer again, under the same event id, for a caller that missed it. */
function repeat(context: RequestContext, notice: Notice | null, { commandId }: Command | InvalidCommand): void {
  context.actor = null;
  if (notice) context.publish(notice);
  else context.publish(required(context.request.announcement, 'state event'), commandId);
}

function dropIntents(context: RequestContext, by: Command, judgement: Judgement): void {
  const { request } = context;
  const dropped = droppedBy(request, by, judgement);
  const detail = `${by.kind === 'Erase' ? 'An erase' : 'A cancel'} came while it waited.`;
  request.intents = request.intents.filter((intent) => !dropped.includes(intent));
  for (const { command } of dropped)
    refuse(context, command, digestOfCommand(command), refusal('attempt-ended', detail), true);
}

function accept(context: RequestContext, command: Command, digest: string, judgement: Judgement): void {
  remember(context, command, digest, 'accepted', null);
  const { request } = context;
  const { commandId } = command;
  if (command.traceparent && judgement.verdict !== 'done') request.traceparent = command.traceparent;
  if (judgement.verdict === 'done') {
    const { ending } = request;
    if (ending && command.kind === 'Cancel' && attemptMeant(command, request) === request.attempt) {
      request.ending = { ...ending, laterCancels: appended(ending.laterCancels ?? [], commandId) };
    }
    return repeat(context, null, command);
  }
  switch (command.kind) {
    case 'Reserve':
      adoptTerms(context, command, digest);
      return startAttempt(context, 1, commandId, command.holdUntil);
    case 'Reoutbound':
      adoptReoutbound(request, command);
      return startAttempt(context, request.attempt + 1, commandId);
    case 'Cancel':
      return beginEnding(context, {
        state: 'cancelled',
        reason: 'requested',
        detail: command.reason,
        cancel: { commandId },
      });
    case 'Confirm':
      request.confirmed = true;
      request.confirmedAt ??= context.now;
      if (request.state === 'reserved' && !request.paused && !request.change) return;
      return void context.tell('command-deferred', {
        ...about(command),
        detail: `It takes effect ${request.paused ? 'when the request is resumed' : request.terms.shipAvailable ? 'for each copy as it is reserved' : 'when the copies are reserved'}.`,
      });
    case 'Amend':
    case 'Pause':
      return beginChange(context, command);
    case 'Resume':
      return resume(context, command);
    case 'Erase':
      dropIntents(context, command, judgement);
      context.actor = command.actor;
      return remember(context, command, digest, 'accepted', erase(context, command));
  }
}

function adoptReoutbound(request: Request, { address, warehouses }: Reoutbound): void {
  request.address = address ?? request.address;
  const among = warehouses ?? request.terms.warehouses;
  request.terms = { ...request.terms, warehouse: required(among[0], 'warehouse'), warehouses: among };
  if (!hasShipped(request.state)) return;
  request.lines = request.lines.filter(owedOf).map(restOf);
  request.shippedIn = [...(request.shippedIn ?? []), request.attempt];
}

function adoptTerms({ request, policy, warehouses: known }: RequestContext, reserve: Reserve, digest: string): void {
  const { source, businessType, fill, autoConfirm, split, supplier, metadata } = reserve;
  const warehouses = known.spellAll(reserve.warehouses ?? [reserve.warehouse ?? policy.defaultWarehouse]);
  const warehouse = required(warehouses[0], 'warehouse');
  const type = required(policy.businessTypes.get(businessType), 'business type');
  const asked = { digest, source, businessType, fill, autoConfirm, warehouse, warehouses, split, supplier, metadata };
  // A spread with fields after it is ten times as slow.
  request.terms = Object.assign(asked, type);
  if (reserve.shipAvailable) request.terms.shipAvailable = true;
  request.address = reserve.address;
  request.shipping = shippingOf(reserve.shipping) && reserve.shipping;
  request.express = reserve.express;
  request.lines = requestLines(reserve.lines);
}

const lifeOf = ({ kind }: Command) => (kind === 'Cancel' ? CANCEL_LIFE_MS : INTENT_LIFE_MS);

function defer(context: RequestContext, command: Intent['command'], digest: string): void {
  const { attempt, state, change, intents } = context.request;
  const intent: Intent = { command, expiresAt: context.now + lifeOf(command) };
  if (addressOf(intent))
    intent.follows = [change, ...intents].flatMap((it) => (it?.command.kind === 'Amend' ? it.command.commandId : []));
  context.request.intents = [...intents, intent];
  const isAhead = state === 'unknown' || (command.attempt ?? attempt) > attempt || command.kind === 'Reoutbound';
  const detail = isAhead
    ? `It waits until attempt ${command.attempt ?? 1} has ${command.kind === 'Reoutbound' ? 'ended' : 'started'}.`
    : 'It waits for what came before it.';
  remember(context, command, digest, 'deferred', context.tell('command-deferred', { ...about(command), detail }));
}

function refuse(
  context: RequestContext,
  command: Command | InvalidCommand,
  digest: string,
  { reason, detail }: Refusal,
  isFinal = false,
): void {
  if (isStranger(context.request, command)) return context.turnAway(digest, { ...about(command), reason, detail });
  if ('actor' in command) context.actor = command.actor;
  const type = command.kind === 'Cancel' && reason === 'already-shipped' ? 'cancel-failed' : 'command-refused';
  remember(context, command, digest, 'refused', context.tell(type, { ...about(command), reason, detail }), isFinal);
}

/** Nothing expires behind a running cancel or change, which lasts as long as the platform is away. */
export function expiryOf({ ending, change }: Request, intent: Intent): number | null {
  return (ending ?? change) ? null : intent.expiresAt;
}

/** Carries out or refuses the first waiting command whose time has come. False when there is none. */
export function settleIntent(context: RequestContext): boolean {
  const ripe = nextRipeIntent(context);
  if (!ripe) return false;
  const { intent, digest, judgement } = ripe;
  context.finishAnnouncing();
  context.actor = intent.command.actor;
  context.traceparent = intent.command.traceparent;
  context.request.intents = context.request.intents.filter((other) => other !== intent);
  const command =
    intent.command.kind === 'Reoutbound' ? { ...intent.command, address: addressOf(intent) } : intent.command;
  const isFinal = command.kind === 'Reoutbound' && hasShipped(context.request.state);
  if (judgement.verdict === 'refuse') refuse(context, command, digest, judgement, isFinal);
  else accept(context, command, digest, judgement);
  return true;
}

function nextRipeIntent({ request, policy, now }: RequestContext) {
  const judged = request.intents.map((intent) => {
    const digest = digestOfCommand(intent.command);
    const judgement = judge(request, intent.command, digest, policy, now);
    // Whoever sent it expected an attempt that is undone, and knows nothing of a rest.
    const isOvertaken =
      judgement.verdict === 'apply' && intent.command.kind === 'Reoutbound' && hasShipped(request.state);
    return {
      intent,
      digest,
      judgement: isOvertaken ? refusal('already-shipped', `Attempt ${request.attempt} has shipped.`) : judgement,
    };
  });
  const ripe = judged.find(({ judgement }) => judgement.verdict !== 'early');
  // Of several re-outbounds that could start, the one with the last address does.
  if (ripe?.intent.command.kind === 'Reoutbound' && ripe.judgement.verdict === 'apply')
    return judged.findLast(({ intent, judgement }) => judgement.verdict === 'apply' && addressOf(intent)) ?? ripe;
  if (ripe) return ripe;
  const expired = judged.find(({ intent }) => (expiryOf(request, intent) ?? Infinity) <= now);
  if (!expired) return null;
  const life = expired.intent.command.kind === 'Cancel' ? 'while Kafka kept commands' : 'within an hour';
  return { ...expired, judgement: refusal('waited-too-long', `Its attempt did not get that far ${life}.`) };
}
