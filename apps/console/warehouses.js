// The warehouses, each with what opens or closes it.
import { post } from './api.js';
import { ActionButton } from './dialog.js';
import { badge, Card, field, html, table, text, time } from './pieces.js';

const pathOf = (name, verb) => `v1/warehouses/${encodeURIComponent(name)}/${verb}`;
const told = ({ name, state }) => ({ message: text(`${name} is ${state}.`) });

const close = (name) => ({
  label: 'Close warehouse',
  title: html`Close ${text(name)}`,
  explanation: 'It gets no new order. Requests that need it wait until it opens.',
  fields: html`<label class="check"><input type="checkbox" name="move" />Send its unpicked orders to other warehouses</label>`,
  run: (form) => post(pathOf(name, 'close'), { move: form.has('move') }).then(told),
});

const open = (name) => ({
  label: 'Open',
  title: html`Open ${text(name)}`,
  explanation: 'The requests that wait for it go on.',
  run: () => post(pathOf(name, 'open'), {}).then(told),
});

const ADD = {
  label: 'Add',
  title: 'Add a warehouse',
  explanation: 'Spell it as the platform does.',
  fields: field('Name', 'name', '', { required: true }),
  run: (form) => post('v1/warehouses', { name: form.get('name').trim() }).then(told),
};

const cells = ({ name, state, closedAt }) => [
  text(name),
  html`<div class="words">${badge(state, closedAt ? 'warn' : 'good')}${time(closedAt)}</div>`,
  html`<${ActionButton} action=${closedAt ? open(name) : close(name)} />`,
];

export const Warehouses = ({ reading: { data } }) =>
  data &&
  html`
    <${Card} id="warehouses" title="Warehouses" aside=${html`<${ActionButton} action=${ADD} />`}>
      ${table(['Name', 'State', 'Action'], data.warehouses, cells, { keyOf: ({ name }) => name })}
    <//>`;
