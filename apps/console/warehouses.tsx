// The warehouses, each with what opens or closes it.
import type { viewWarehouses } from '../operations/warehouses.js';
import { post } from './api.js';
import { ActionButton, type Action } from './dialog.js';
import type { Page } from './page.js';
import { badge, checkbox, field, table, text, time, typed } from './pieces.js';
import { SteadyCard } from './steady.js';

type Warehouse = Awaited<ReturnType<typeof viewWarehouses>>[number];

async function change(path: string, body: object) {
  const { name, state } = await post<Warehouse>(`v1/warehouses${path}`, body);
  return { message: text(`${name} is ${state}.`) };
}

const close = (name: string): Action => ({
  label: 'Close warehouse',
  title: ['Close ', text(name)],
  explanation: 'It gets no new order. Requests that need it wait until it opens.',
  fields: checkbox('Send its unpicked orders to other warehouses', 'move', false),
  run: (form) => change(`/${encodeURIComponent(name)}/close`, { move: form.has('move') }),
});

const open = (name: string): Action => ({
  label: 'Open',
  title: ['Open ', text(name)],
  explanation: 'The requests that wait for it go on.',
  run: () => change(`/${encodeURIComponent(name)}/open`, {}),
});

const ADD: Action = {
  label: 'Add',
  title: 'Add a warehouse',
  explanation: 'Spell it as the platform does.',
  fields: field('Name', 'name', '', { required: true }),
  run: (form) => change('', { name: typed(form, 'name') }),
};

const cells = ({ name, state, closedAt }: Warehouse) => [
  text(name),
  <div class="words">
    {badge(state, closedAt ? 'warn' : 'good')}
    {time(closedAt)}
  </div>,
  <ActionButton action={closedAt ? open(name) : close(name)} />,
];

/** One that somebody else has opened or closed counts as another row. */
const keyOf = ({ name, state }: Warehouse) => `${name} ${state}`;

export const warehousesPage: Page<{ warehouses: Warehouse[] }> = {
  path: 'v1/warehouses',
  title: () => 'Warehouses',
  View: ({ reading: { data, turn } }) =>
    data && (
      <SteadyCard
        id="warehouses"
        title="Warehouses"
        aside={<ActionButton action={ADD} />}
        value={data.warehouses}
        turn={turn}
        rowsOf={(all) => all.map((it): [string, Warehouse] => [keyOf(it), it])}
        draw={(all, now) => table(['Name', 'State', 'Action'], all, cells, { keyOf, now })}
      />
    ),
};
