// The fields that change a request, and what was changed in them.
import { useState } from 'preact/hooks';
import { field, html, localInput } from './pieces.js';

const ADDRESS = {
  recipient: 'Recipient',
  phone: 'Phone',
  line1: 'Address line 1',
  line2: 'Address line 2',
  district: 'District',
  city: 'City',
  region: 'Region',
  postalCode: 'Postal code',
  country: 'Country',
};
const SHIPPING = { carrier: 'Carrier', service: 'Service', note: 'Note' };

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** All that an amend can change, as it is now. */
export const amendable = ({ destination, shipping, asked, express, warehouses }) => ({
  address: destination?.address,
  shipping: { ...shipping, note: destination?.note },
  lines: asked,
  warehouses,
  express,
});

const group = (legend, labels, values) => html`
  <fieldset>
    <legend>${legend}</legend>
    <div class="fields">${Object.entries(labels).map(([name, label]) => field(label, name, values?.[name]))}</div>
  </fieldset>`;

/** Undefined if nothing was edited. A field cannot hold a line break, so an untouched one gives its first value. */
function editedGroup(form, labels, values) {
  const names = Object.keys(labels);
  const edited = names.filter((name) => form.get(name) !== (values?.[name] ?? '').replace(/[\r\n]/g, ''));
  const valueOf = (name) => (edited.includes(name) ? form.get(name).trim() : values?.[name]) || null;
  return edited.length > 0 ? Object.fromEntries(names.map((name) => [name, valueOf(name)])) : undefined;
}

export const addressFields = (request) => group('Address', ADDRESS, amendable(request).address);
export const editedAddress = (form, request) => editedGroup(form, ADDRESS, amendable(request).address);

export const warehousesField = ({ warehouses }) => field('Warehouses, in order', 'warehouses', warehouses.join(', '));

export function editedWarehouses(form, { warehouses }) {
  const typed = form.get('warehouses');
  return typed === warehouses.join(', ') ? undefined : typed.split(',').flatMap((name) => name.trim() || []);
}

function Lines({ asked }) {
  const [lines, setLines] = useState(asked);
  const line = ({ isbn, quantity, grades }) => html`
    <div class="fields line">
      ${field('ISBN', 'isbn', isbn, { readonly: Boolean(isbn) })}
      ${field('Quantity', 'quantity', quantity, { type: 'number', min: 0, required: true })}
      ${field('Grades', 'grades', grades.join(', '), { placeholder: 'any' })}
    </div>`;
  return html`
    <fieldset>
      <legend>Lines <small>a quantity of 0 removes one</small></legend>
      ${lines.map(line)}
      <button type="button" onClick=${() => setLines([...lines, { quantity: 1, grades: [] }])}>Add a line</button>
    </fieldset>`;
}

function editedLines(form, asked) {
  const [quantities, grades] = [form.getAll('quantity'), form.getAll('grades')];
  const lines = form
    .getAll('isbn')
    .map((isbn, at) => ({
      isbn,
      quantity: Number(quantities[at]),
      sns: asked[at]?.sns ?? [],
      grades: grades[at].split(',').flatMap((grade) => grade.trim() || []),
    }))
    .filter(({ isbn, quantity }) => isbn && quantity > 0);
  return isSame(lines, asked) ? undefined : lines;
}

const awaitsConfirm = ({ state, confirmed }) => ['reserved', 'backordered'].includes(state) && !confirmed;

export const amendFields = (request) => html`
  ${addressFields(request)}
  ${group('Shipping', SHIPPING, amendable(request).shipping)}
  <${Lines} asked=${request.asked} />
  <div class="fields">
    ${warehousesField(request)}
    ${awaitsConfirm(request) && field('Hold until', 'holdUntil', localInput(request.expiresAt), { type: 'datetime-local' })}
    <label class="check"><input type="checkbox" name="express" defaultChecked=${request.express} />Express</label>
  </div>`;

/** The fields of an amend, with only what was edited. */
export function amendmentIn(form, request) {
  const holdUntil = form.get('holdUntil');
  const fields = {
    address: editedAddress(form, request),
    shipping: editedGroup(form, SHIPPING, amendable(request).shipping),
    lines: editedLines(form, request.asked),
    warehouses: editedWarehouses(form, request),
    holdUntil: holdUntil && holdUntil !== localInput(request.expiresAt) ? new Date(holdUntil).toISOString() : undefined,
    express: form.has('express') === request.express ? undefined : !request.express,
  };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}
