// Carries out, defers or refuses commands, and remembers each answer.
import { required } from '../../../src/collections.js';
import type { InvalidCommand, Reserve } from '../../../src/contract/types.js';
import type { Command } from '../../../src/input/command.js';
import type { Answer, Intent, Notice, Request } from '../request.js';
import { digestOfCommand, findAnswer } from './answers.js';
import { appended, type NoticeFields, type RequestContext } from './context.js';
import { shippingOf } from './destination.js';
import { packCopies } from './fulfilment.js';
import { judge, refusal, type Judgement, type Refusal } from './judgement.js';
import { advance } from './progress.js';
import { beginEnding, startAttempt } from './reservation.js';

export const INTENT_LIMIT = 128;
export const INTENT_LIFE_MS = 60 * 60_000;

export function onCommand(context: RequestContext, command: Command | InvalidCommand): void {
  const { request } = context;
  const digest = digestOfCommand(command);
  const earlier = findAnswer(request, { commandId: command.commandId, source: command.source, digest });
  // Without a command id, sending a refused command again is the only way to retry it.
  if (earlier && (earlier.outcome !== 'refused' || command.commandId !== null)) return repeat(context, earlier.notice);

  const judgement = judgeNew(context, command, digest);
  if (judgement.verdict === 'refuse') {
    if (earlier?.notice?.reason === judgement.reason) return repeat(context, earlier.notice);
    return refuse(context, command, digest, judgement);
  }
  if (command.kind === 'InvalidCommand') return;
  if (judgement.verdict === 'early' && command.kind !== 'Reserve') return defer(context, command, digest);
  accept(context, command, digest, judgement);
}

function judgeNew({ request, policy }: RequestContext, command: Command | InvalidCommand, digest: string): Judgement {
  if (command.kind === 'InvalidCommand') return refusal('invalid-command', command.detail);
  const { commandId, source } = command;
  // An invalid command does not use up its id: its sender will correct it and send it again.
  const usesId = (answer: Answer) =>
    answer.commandId === commandId && answer.source === source && answer.notice?.reason !== 'invalid-command';
  if (commandId !== null && request.answers.some(usesId)) {
    return refusal('command-id-reused', 'This command id was used for another command of the request.');
  }
  const judgement = judge(request, command, digest, policy);
  if (judgement.verdict === 'early' && request.intents.length >= INTENT_LIMIT) {
    return refusal('too-many-early-commands', `${INTENT_LIMIT} commands of this request are waiting already.`);
  }
  return judgement;
}

/** Publishes the first answer again, under the same event id, for a caller that missed it. */
function repeat(context: RequestContext, notice: Notice | null): void {
  context.publish(notice ?? required(context.request.announcement, 'state event'));
}

function accept(context: RequestContext, command: Command, digest: string, { verdict }: Judgement): void {
  remember(context, command, digest, 'accepted', null);
  const { request } = context;
  const { commandId } = command;
  if (verdict === 'done') {
    const { ending } = request;
    if (ending && command.kind === 'Cancel') {
      request.ending = { ...ending, laterCancels: appended(ending.laterCancels ?? [], commandId) };
    }
    return repeat(context, null);
  }
  switch (command.kind) {
    case 'Reserve':
      adoptTerms(context, command, digest);
      return startAttempt(context, 1, commandId);
    case 'Reoutbound':
      request.address = command.address ?? request.address;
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
      if (request.state === 'reserved') return packCopies(context);
      context.tell('command-deferred', { ...about(command), detail: 'It takes effect when the copies are reserved.' });
  }
}

export function adoptTerms({ request, policy }: RequestContext, reserve: Reserve, digest: string): void {
  const { source, businessType, fill, autoConfirm, supplier, metadata } = reserve;
  const warehouse = reserve.warehouse ?? policy.defaultWarehouse;
  const type = required(policy.businessTypes.get(businessType), 'business type');
  request.terms = { ...type, digest, source, businessType, fill, autoConfirm, warehouse, supplier, metadata };
  request.address = reserve.address;
  request.shipping = shippingOf(reserve.shipping) && reserve.shipping;
  request.lines = reserve.lines.map(({ isbn, quantity, sns }) => ({
    isbn,
    quantity,
    named: sns,
    sns: [],
    shortage: null,
  }));
}

function defer(context: RequestContext, command: Intent['command'], digest: string): void {
  // A cancel must win however late its reserve comes.
  const expiresAt = command.kind === 'Cancel' ? null : context.now + INTENT_LIFE_MS;
  context.request.intents = [...context.request.intents, { command, expiresAt }];
  const detail = `It waits until attempt ${command.attempt} has ${command.kind === 'Reoutbound' ? 'ended' : 'started'}.`;
  remember(context, command, digest, 'deferred', context.tell('command-deferred', { ...about(command), detail }));
}

function refuse(
  context: RequestContext,
  command: Command | InvalidCommand,
  digest: string,
  { reason, detail }: Refusal,
): void {
  const type = command.kind === 'Cancel' && reason === 'already-shipped' ? 'cancel-failed' : 'command-refused';
  remember(context, command, digest, 'refused', context.tell(type, { ...about(command), reason, detail }));
}

function about(command: Command | InvalidCommand): NoticeFields {
  const name = command.kind === 'InvalidCommand' ? command.command : command.kind.toLowerCase();
  return { command: name, commandId: command.commandId, source: command.source };
}

export function remember(
  { request }: RequestContext,
  { commandId, source }: Command | InvalidCommand,
  digest: string,
  outcome: Answer['outcome'],
  notice: Notice | null,
): void {
  const answer: Answer = { commandId, source, digest, outcome, notice };
  const earlier = findAnswer(request, answer);
  request.answers = appended(
    request.answers.filter((other) => other !== earlier),
    answer,
  );
}

/** Nothing expires behind a running cancel, which lasts as long as the platform is away. */
export function expiryOf({ ending }: Request, intent: Intent): number | null {
  return ending ? null : intent.expiresAt;
}

/** Carries out or refuses each waiting command whose time has come. One may clear the way for the next. */
export function settleIntents(context: RequestContext): void {
  const { request } = context;
  for (let ripe; (ripe = nextRipeIntent(context));) {
    const { intent, digest, judgement } = ripe;
    request.intents = request.intents.filter((other) => other !== intent);
    if (judgement.verdict === 'refuse') refuse(context, intent.command, digest, judgement);
    else accept(context, intent.command, digest, judgement);
    advance(context);
  }
}

function nextRipeIntent({ request, policy, now }: RequestContext) {
  const judged = request.intents.map((intent) => {
    const digest = digestOfCommand(intent.command);
    return { intent, digest, judgement: judge(request, intent.command, digest, policy) };
  });
  const ripe = judged.find(({ judgement }) => judgement.verdict !== 'early');
  if (ripe) return ripe;
  const expired = judged.find(({ intent }) => (expiryOf(request, intent) ?? Infinity) <= now);
  return (
    expired && { ...expired, judgement: refusal('waited-too-long', 'Its attempt did not get that far within an hour.') }
  );
}
