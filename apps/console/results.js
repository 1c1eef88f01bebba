// What a search found.
import { newId, post } from './api.js';
import { ActionButton } from './dialog.js';
import { requestTable } from './list.js';
import { badge, Card, facts, html, link, links, named, number, table, text, time, toneOf } from './pieces.js';
import { RequestPage, trackingOf } from './request.js';
import { hashOf } from './route.js';
import { step } from './timeline.js';

const movementStep = ({ at, movement, requestId, attempt, packageId, trackingNumber, reason, exchangedWith }) =>
  step(
    at,
    toneOf(movement),
    movement,
    link(requestId),
    attempt > 1 && `attempt ${attempt}`,
    link(packageId),
    link(trackingNumber),
    text(reason),
    exchangedWith && ['exchanged with ', link(exchangedWith)],
  );

const copyCard = ({ sn, isbn, status, condition, grade, warehouse, supplier, holder, life }) => html`
  <${Card} id="copy" title=${named('Copy', sn)} aside=${badge(status)}>
    ${facts([
      ['ISBN', link(isbn)],
      ['Holder', link(holder?.requestId)],
      ['Condition', condition],
      ['Grade', text(grade)],
      ['Warehouse', text(warehouse)],
      ['Supplier', text(supplier)],
    ])}
    <h3>Movements</h3>
    <ol class="timeline">${life.map(movementStep)}</ol>
  <//>`;

const levelCells = ({ warehouse, condition, grade, available, held, backordered, nextSns }) => [
  text(warehouse),
  condition === 'good' ? text(grade ?? 'ungraded') : condition,
  number(available),
  number(held),
  number(backordered),
  links(nextSns),
];

const holderCells = ({ requestId, sns, since }) => [link(requestId), time(since), links(sns)];

const waiterCells = ({ requestId, missing, warehouses, grades }) => [
  link(requestId),
  number(missing),
  text(warehouses.join(', ')),
  text(grades.join(' or ')) || 'any',
];

const or = (content, otherwise) => content || html`<p class="muted">${otherwise}</p>`;

function blockButton(isbn, isBlocked) {
  const [label, operation] = isBlocked ? ['Unblock', 'unblock'] : ['Block', 'block'];
  const explanation = isBlocked
    ? 'It is on sale again, and those who waited are served.'
    : 'It is no longer matched or ordered. Orders that the platform has still ship.';
  async function run() {
    const { events } = await post('v1/stock-operations?wait=10s', { operation, isbn, operationId: newId() });
    return events
      ? { message: `${isbn} is ${operation}ed.` }
      : { tone: 'warn', message: 'Sent, but not answered yet.' };
  }
  return html`<${ActionButton} action=${{ label, title: `${label} ${isbn}`, explanation, run }} />`;
}

const bookCards = ({ isbn, pools, holders, waiters, isBlocked }) => html`
  <${Card} id="book" title=${named('Book', isbn)} aside=${blockButton(isbn, isBlocked)}>
    ${isBlocked && html`<p class="notice warn">It is blocked, so none of its copies is available.</p>`}
    ${or(
      table(['Warehouse', 'Grade', 'Available', 'Held', 'Awaited', 'Next to go'], pools, levelCells),
      'No copy of this book was ever received.',
    )}
  <//>
  <div class="pair">
    <${Card} id="waiters" title="Requests that wait for it">
      ${or(table(['Request', 'Lacks', 'Warehouse', 'Grade'], waiters, waiterCells), 'None.')}
    <//>
    <${Card} id="holders" title="Requests that hold it">
      ${or(table(['Request', 'Since', 'SNs'], holders, holderCells), 'None.')}
    <//>
  </div>`;

const packageCard = (parcel) => html`
  <${Card} id="package" title=${named('Package', parcel.packageId)} aside=${badge(parcel.state)}>
    ${facts([
      ['Terms', text(parcel.businessType)],
      ['Warehouse', text(parcel.warehouse)],
      ['Sealed', time(parcel.sealedAt)],
      ['Order', link(parcel.orderId)],
      ['Cancelled', text(parcel.cancelCause)],
      ['Last failure', text(parcel.lastFailure)],
    ])}
    ${table(['Request', 'SNs'], parcel.requests, ({ requestId, sns }) => [link(requestId), links(sns)])}
    ${table(['Shipment', 'Has left'], parcel.shipments, (shipment) => [trackingOf(shipment), links(shipment.sns)])}
  <//>`;

const FOUND_BY = { trackingNumber: 'Tracking number', orderId: 'Order' };

const carriedCard = (query, { by, requests, cursor }) => html`
  <${Card} id=${by} title=${named(FOUND_BY[by], query)}>
    ${requestTable(requests)}
    ${cursor && html`<a href=${hashOf('requests', { [by]: query, cursor })}>Older</a>`}
  <//>`;

const missCard = (query, { near, notAnIsbn }) => html`
  <${Card} id="miss" title=${named(near.length > 0 ? 'No exact match for' : 'Not found', query)}>
    ${notAnIsbn && html`<p class="notice warn">${text(notAnIsbn)}</p>`}
    ${
      near.length > 0
        ? html`<p class="words">Did you mean ${links(near)}</p>`
        : html`<p class="muted">No request, tracking number, order, copy, book or package goes by this.</p>`
    }
  <//>`;

export function Results({ params, session, reading: { data } }) {
  if (!data) return null;
  const { request, carried, copy, book, package: parcel, miss } = data;
  const query = params.q.trim();
  return [
    carried.map((found) => carriedCard(query, found)),
    request && html`<${RequestPage} request=${request} session=${session} />`,
    copy && copyCard(copy),
    book && bookCards(book),
    parcel && packageCard(parcel),
    miss && missCard(query, miss),
  ];
}
