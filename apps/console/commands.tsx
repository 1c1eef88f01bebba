// The commands that the service says a request allows. Each goes through the public API, as a shop's command does.
import type { ComponentChildren } from 'preact';
import {
  addressFields,
  amendFields,
  amendmentIn,
  editedAddress,
  editedWarehouses,
  warehousesField,
} from './amendment.js';
import { get, newId, post, type DeskView, type Failure, type Found, type RequestView } from './api.js';
import type { Action, Outcome } from './dialog.js';
import { field, text, typed, UNDONE, type Form } from './pieces.js';
import { queryOf } from './route.js';
import { sentenceOf } from './sentence.js';
import { because } from './words.js';

const WAIT = '10s';

type Name = DeskView['allows'][number];

interface Command {
  label: string;
  verb?: string;
  done: string;
  /** The goal that the API waits for. */
  until?: string;
  explanation: string;
  fields?: (request: DeskView) => ComponentChildren;
  /** Gives the command's own fields. */
  read?: (form: Form, request: DeskView) => object | Promise<object>;
}

const reasonField = () => field('Reason', 'reason');
const readReason = (form: Form) => ({ reason: typed(form, 'reason') || null });

const COMMANDS: Record<Name, Command> = {
  confirm: {
    label: 'Confirm',
    done: 'Confirmed',
    explanation: 'It goes on to packing and to the platform once it has its copies.',
  },
  amend: {
    label: 'Amend',
    done: 'Amended',
    explanation: 'It applies to what has not left. An order that the platform has is withdrawn and placed again.',
    fields: amendFields,
    read: readAmend,
  },
  pause: {
    label: 'Pause',
    done: 'Paused',
    explanation: 'It keeps its copies, and nothing more ships until it is resumed.',
    fields: reasonField,
    read: readReason,
  },
  resume: { label: 'Resume', done: 'Resumed', explanation: 'It goes on from where it was paused.' },
  cancel: {
    label: 'Cancel request',
    verb: 'Cancel',
    done: 'Cancelled',
    until: 'cancelled',
    explanation: 'Its copies go back on sale, unless the platform has already sent them. What waits is dropped.',
    fields: reasonField,
    read: (form) => ({ ...readReason(form), dropWaiting: true }),
  },
  reoutbound: {
    label: 'Re-outbound',
    done: 'Tried again',
    until: 'backordered',
    explanation: 'A new attempt reserves what has not been sent, for this address.',
    fields: (request) => [addressFields(request), <div class="fields">{warehousesField(request)}</div>],
    read: readReoutbound,
  },
  erase: {
    label: 'Erase',
    verb: 'Erase the address of',
    done: 'Erased',
    explanation: 'The recipient, address, phone and shipping note are removed for good.',
  },
};

const isSame = (one: unknown, other: unknown) => JSON.stringify(one) === JSON.stringify(other);

/** A request moves on while a form is open. Only another change to what was edited here is a conflict. */
async function refuseIfOvertaken(request: DeskView, edits: Partial<Record<keyof DeskView['coming'], unknown>>) {
  const present = (await get<Found>(`console-api/search?${queryOf({ q: request.requestId })}`)).request ?? request;
  const overtaken = (Object.keys(request.coming) as (keyof DeskView['coming'])[]).find(
    (name) => edits[name] !== undefined && !isSame(request.coming[name], present.coming[name]),
  );
  if (overtaken) throw new Error(`Its ${overtaken} changed while this form was open. Close it, and look again.`);
  return present;
}

async function readAmend(form: Form, request: DeskView) {
  const amendment = amendmentIn(form, request);
  if (Object.values(amendment).every((value) => value === undefined)) throw new Error('Nothing was changed.');
  return { ...amendment, ifVersion: (await refuseIfOvertaken(request, amendment)).version };
}

async function readReoutbound(form: Form, request: DeskView) {
  const edits = { address: editedAddress(form, request), warehouses: editedWarehouses(form, request) };
  await refuseIfOvertaken(request, edits);
  return edits;
}

function actionOf(name: Name, request: DeskView): Action {
  const { label, verb = label, done, until = 'applied', explanation, fields, read } = COMMANDS[name];
  const { requestId, source, attempt } = request;
  // Such a confirm is only remembered, so it reaches no goal.
  const isRemembered = name === 'confirm' && (request.paused !== null || request.state !== 'reserved');
  const path = `v1/requests/${encodeURIComponent(requestId)}/${name}?${queryOf({ wait: WAIT, until: isRemembered ? null : until })}`;
  /** A command that may have been stored is sent again under its id, so that it takes effect once. */
  let unsure: { given: string; body: object } | null = null;

  async function run(form: Form): Promise<Outcome> {
    const given = String(form);
    const body =
      unsure?.given === given ? unsure.body : { commandId: newId(), source, attempt, ...(await read?.(form, request)) };
    const answer = await post<RequestView | { commandId: string }>(path, body).catch((error: Failure) => {
      unsure = error.status < 500 ? null : { given, body };
      throw error.status === 409 ? new Error(`Refused: ${because(error.reason, error.message)}.`) : error;
    });
    if (!('state' in answer))
      return {
        tone: 'warn',
        message: 'Sent, but its outcome is not known yet. The timeline will show what comes of it.',
      };
    const isLost = name === 'reoutbound' && UNDONE.includes(answer.state);
    return { tone: isLost ? 'bad' : 'good', message: text(`${done}. ${sentenceOf(answer)}`) };
  }
  return { label, title: [`${verb} `, text(requestId)], explanation, fields: fields?.(request), run };
}

/** Each keeps its place whether or not it is allowed, so that none slides under a finger. */
export const commandsFor = (request: DeskView) =>
  (Object.keys(COMMANDS) as Name[]).map((name) => ({
    action: actionOf(name, request),
    isAllowed: request.allows.includes(name),
  }));
