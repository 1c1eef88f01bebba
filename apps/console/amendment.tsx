// The fields that change a request, and what was changed in them. They start from what waiting amends will make of it.
import type { DeskView } from './api.js';
import { editedLines, LinesField, splitNames } from './lines-field.js';
import { checkbox, field, localInput, typed, type Form } from './pieces.js';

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

type Values<Name extends string> = Record<Name, string | null> | null;

const namesIn = <Name extends string>(labels: Record<Name, string>) => Object.keys(labels) as Name[];

const group = <Name extends string>(legend: string, labels: Record<Name, string>, values: Values<NoInfer<Name>>) => (
  <fieldset>
    <legend>{legend}</legend>
    <div class="fields">{namesIn(labels).map((name) => field(labels[name], name, values?.[name]))}</div>
  </fieldset>
);

/** Undefined if nothing was edited. A field cannot hold a line break, so an untouched one gives its first value. */
function editedGroup<Name extends string>(form: Form, labels: Record<Name, string>, values: Values<NoInfer<Name>>) {
  const names = namesIn(labels);
  const edited = names.filter((name) => form.get(name) !== (values?.[name] ?? '').replace(/[\r\n]/g, ''));
  const valueOf = (name: Name) => (edited.includes(name) ? typed(form, name) : values?.[name]) || null;
  return edited.length > 0 ? Object.fromEntries(names.map((name) => [name, valueOf(name)])) : undefined;
}

export const addressFields = ({ coming }: DeskView) => group('Address', ADDRESS, coming.address);
export const editedAddress = (form: Form, { coming }: DeskView) => editedGroup(form, ADDRESS, coming.address);

export const warehousesField = ({ coming }: DeskView) =>
  field('Warehouses, in order', 'warehouses', coming.warehouses.join(', '));

export function editedWarehouses(form: Form, { coming }: DeskView) {
  const text = typed(form, 'warehouses');
  return text === coming.warehouses.join(', ') ? undefined : splitNames(text);
}

export const amendFields = (request: DeskView) => (
  <>
    {request.waiting.length > 0 && <p class="muted">An earlier change still waits. These fields include it.</p>}
    {addressFields(request)}
    {group('Shipping', SHIPPING, request.coming.shipping)}
    <LinesField lines={request.coming.lines} />
    <div class="fields">
      {warehousesField(request)}
      {request.allows.includes('confirm') &&
        field('Hold until', 'holdUntil', localInput(request.expiresAt), { type: 'datetime-local' })}
      {checkbox('Express', 'express', request.coming.express)}
    </div>
  </>
);

/** The fields of an amend. Those that were not edited are undefined. */
export function amendmentIn(form: Form, request: DeskView) {
  const { shipping, lines, express } = request.coming;
  const holdUntil = form.get('holdUntil');
  return {
    address: editedAddress(form, request),
    shipping: editedGroup(form, SHIPPING, shipping),
    lines: editedLines(form, lines),
    warehouses: editedWarehouses(form, request),
    holdUntil: holdUntil && holdUntil !== localInput(request.expiresAt) ? new Date(holdUntil).toISOString() : undefined,
    express: form.has('express') === express ? undefined : !express,
  };
}
