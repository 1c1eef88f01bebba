// What can be done to a request. Each goes through the public API, as a shop's command does.
import { addressFields, amendable, amendFields, amendmentIn, editedAddress, isSame } from './amendment.js';
import { editedWarehouses, warehousesField } from './amendment.js';
import { get, newId, post } from './api.js';
import { ENDED, field, html, text, UNDONE } from './pieces.js';
import { queryOf } from './route.js';
import { sentenceOf } from './sentence.js';

const WAIT = '10s';

const isLive = ({ state }) => ![...ENDED, 'unknown', 'cancelling'].includes(state);
const withReason = {
  fields: () => field('Reason', 'reason'),
  read: (form) => ({ reason: form.get('reason').trim() || null }),
};

/** `until` is the goal that the API waits for, and `read` gives the command's own fields. */
const COMMANDS = {
  confirm: {
    label: 'Confirm',
    done: 'Confirmed',
    explanation: 'It goes on to packing and to the platform once it has its copies.',
    fits: ({ state, confirmed }) => ['reserved', 'backordered'].includes(state) && !confirmed,
  },
  amend: {
    label: 'Amend',
    done: 'Amended',
    explanation: 'It applies to what has not left. An order that the platform has is withdrawn and placed again.',
    fits: isLive,
    fields: amendFields,
    read: readAmend,
  },
  pause: {
    label: 'Pause',
    done: 'Paused',
    explanation: 'It keeps its copies, and nothing more ships until it is resumed.',
    fits: (request) => isLive(request) && !request.paused,
    ...withReason,
  },
  resume: {
    label: 'Resume',
    done: 'Resumed',
    explanation: 'It goes on from where it was paused.',
    fits: (request) => isLive(request) && request.paused,
  },
  cancel: {
    label: 'Cancel request',
    verb: 'Cancel',
    done: 'Cancelled',
    until: 'cancelled',
    explanation: 'Its copies go back on sale, unless the platform has already sent them. What waits is dropped.',
    fits: (request) => isLive(request) || (request.state === 'cancelling' && request.waitingCommands.length > 0),
    fields: withReason.fields,
    read: (form) => ({ ...withReason.read(form), dropWaiting: true }),
  },
  reoutbound: {
    label: 'Re-outbound',
    done: 'Tried again',
    until: 'backordered',
    explanation: 'A new attempt reserves what has not been sent, for this address.',
    fits: ({ state, hasRest }) => UNDONE.includes(state) || hasRest,
    fields: (request) => [addressFields(request), html`<div class="fields">${warehousesField(request)}</div>`],
    read: (form, request) => ({ address: editedAddress(form, request), warehouses: editedWarehouses(form, request) }),
  },
  erase: {
    label: 'Erase',
    verb: 'Erase the address of',
    done: 'Erased',
    explanation: 'The recipient, address, phone and shipping note are removed for good.',
    fits: ({ state, erasedAt }) => ENDED.includes(state) && !erasedAt,
  },
};

/** A request moves on while the form is open. Only another change to what was edited here is a conflict. */
async function readAmend(form, request) {
  const amendment = amendmentIn(form, request);
  const names = Object.keys(amendment);
  if (names.length === 0) throw new Error('Nothing was changed.');
  const { request: present } = await get(`console-api/search?${queryOf({ q: request.requestId })}`);
  const [was, is] = [amendable(request), amendable(present)];
  const overtaken = names.find((name) => !isSame(was[name], is[name]));
  if (overtaken) throw new Error(`Its ${overtaken} changed while this form was open. Close it, and look again.`);
  return { ...amendment, ifVersion: present.version };
}

function actionOf(name, request) {
  const { label, verb = label, done, until = 'applied', explanation, fields, read } = COMMANDS[name];
  const { requestId, source, attempt } = request;
  // Such a confirm is only remembered, so it reaches no goal.
  const isRemembered = name === 'confirm' && (request.paused || request.state === 'backordered');
  const query = queryOf(isRemembered ? { wait: WAIT } : { wait: WAIT, until });
  const path = `v1/requests/${encodeURIComponent(requestId)}/${name}?${query}`;
  /** A command that may have been stored is sent again under its id, so that it takes effect once. */
  let unsure = null;

  async function run(form) {
    const typed = [...form];
    const body = isSame(unsure?.typed, typed)
      ? unsure.body
      : { commandId: newId(), source, attempt, ...(await read?.(form, request)) };
    const answer = await post(path, body).catch((error) => {
      unsure = error.status < 500 ? null : { typed, body };
      throw error.status === 409 ? new Error(`Refused. ${error.message}`) : error;
    });
    if (!answer.state) {
      return {
        tone: 'warn',
        message: 'Sent, but its outcome is not known yet. The timeline will show what comes of it.',
      };
    }
    const isLost = name === 'reoutbound' && UNDONE.includes(answer.state);
    return { tone: isLost ? 'bad' : 'good', message: text(`${done}. ${sentenceOf(answer)}`) };
  }
  return { label, title: html`${verb} ${text(requestId)}`, explanation, fields: fields?.(request), run };
}

export const commandsFor = (request) =>
  Object.keys(COMMANDS)
    .filter((name) => COMMANDS[name].fits(request))
    .map((name) => actionOf(name, request));
