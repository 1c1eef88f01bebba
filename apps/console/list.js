// The list of requests. The parameters in its URL are those of GET /v1/requests.
import { SteadyCard } from './live.js';
import { badge, Card, field, html, link, links, localInput, number, onSubmit, table, text, time } from './pieces.js';
import { hashOf } from './route.js';

export const standing = ({ state, paused }) =>
  html`<span class="words">${badge(state)}${paused && badge('paused')}</span>`;

export const requestTable = (requests) =>
  table(
    ['Request', 'State', 'Started', 'Copies', 'Source', 'Type', 'Warehouse', 'Tracking'],
    requests,
    (request) => [
      link(request.requestId),
      standing(request),
      time(request.startedAt),
      number(request.quantity),
      text(request.source),
      text(request.businessType),
      text(request.warehouses.join(', ')),
      links(request.packages.flatMap(({ trackingNumbers }) => trackingNumbers)),
    ],
    { first: Infinity, keyOf: ({ requestId }) => requestId },
  );

/** A URL has a full time, so that it means the same in every time zone, or a duration such as 2h. */
const isTime = (value) => /^\d{4}-/.test(value) && !Number.isNaN(Date.parse(value));

const timeField = (label, name, value) =>
  value && !isTime(value)
    ? field(label, name, value)
    : field(label, name, localInput(value), { type: 'datetime-local' });

function apply(form) {
  const inUrl = (name) => (isTime(form.get(name)) ? new Date(form.get(name)).toISOString() : form.get(name));
  const typed = Object.fromEntries([...form].map(([name, value]) => [name, value.trim()]));
  const state = form.getAll('state').join();
  location.hash = hashOf('requests', { ...typed, state, since: inUrl('since'), until: inUrl('until') });
}

function filters(params, { states, businessTypes, searchKey, source }) {
  const typed = (label, name) => field(label, name, params[name]);
  const choice = (label, name, options) => html`
    <label>${label}<select name=${name}>
      ${[['', 'any'], ...options].map(
        ([value, words]) => html`<option value=${value} defaultSelected=${value === params[name]}>${words}</option>`,
      )}
    </select></label>`;
  const chosen = params.state?.split(',') ?? [];
  const stateBox = (state) => html`
    <label class="check"><input type="checkbox" name="state" value=${state} defaultChecked=${chosen.includes(state)} />${state}</label>`;
  // A type that is no longer configured may still be asked for.
  const types = [...new Set([...businessTypes, params.businessType].filter(Boolean))];
  return html`
    <form onSubmit=${onSubmit(apply)}>
      <div class="words" role="group" aria-label="State">${states.map(stateBox)}</div>
      <div class="fields">
        ${choice('Paused', 'paused', [
          ['true', 'yes'],
          ['false', 'no'],
        ])}
        ${!source && typed('Source', 'source')}
        ${choice(
          'Business type',
          'businessType',
          types.map((type) => [type, type]),
        )}
        ${typed('Warehouse', 'warehouse')}
        ${searchKey && typed(searchKey, `metadata.${searchKey}`)}
        ${typed('Tracking number', 'trackingNumber')}
        ${typed('Order id', 'orderId')}
        ${timeField('Started from', 'since', params.since)}
        ${timeField('Started before', 'until', params.until)}
      </div>
      <div class="buttons"><a href=${hashOf('requests')}>Clear</a><button class="primary">Filter</button></div>
    </form>`;
}

export function RequestList({ params, session, reading: { data, turn } }) {
  const from = (cursor, label) => html`<a href=${hashOf('requests', { ...params, cursor })}>${label}</a>`;
  const draw = ({ requests, cursor }) => html`
    ${requestTable(requests)}
    <p class="words pages">
      ${requests.length === 0 && html`<span class="muted">No request fits.</span>`}
      ${params.cursor && from(null, 'Newest')}${cursor && from(cursor, 'Older')}
    </p>`;
  return html`
    <${Card} id="filters" title="Find requests">${filters(params, session)}<//>
    ${data && html`<${SteadyCard} id="requests" title="Newest first" value=${data} turn=${turn} draw=${draw} />`}`;
}
