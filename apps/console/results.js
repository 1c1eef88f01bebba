// What a search found.
import { badge, counted, facts, h, link, links, number, table, text, time, toneOf } from './dom.js';
import { step, timelineOf } from './timeline.js';

const LINES_SHOWN = 50;

const card = (kind, id, state, ...body) =>
  h('section.card.result', h('h2', h('small', kind), h('bdi.id.grow', id), state && badge(state)), body);

function requestCard(request) {
  const { requestId, state, businessType, fill, warehouse, source, lines, packages, missingSns } = request;
  const lineRow = ({ isbn, quantity, sns, shortage }) => [
    link(isbn),
    `${number(sns.length)} of ${number(quantity)}`,
    [links(sns), shortage && h('span.badge.warn', `${number(shortage.missing)} ${shortage.reason}`)],
  ];
  return card(
    'Request',
    requestId,
    state,
    facts([
      ['Terms', businessType && [text(businessType), `, fill ${fill}, warehouse `, text(warehouse)]],
      ['Source', text(source)],
      ['Expires', request.expiresAt && time(request.expiresAt)],
      ['Package', packages.length > 0 && links(packages.map(({ packageId }) => packageId))],
      ['Tracking', text(packages.flatMap(({ trackingNumbers }) => trackingNumbers).join(', '))],
      ['Missing', missingSns.length > 0 && links(missingSns)],
      ['Waiting', request.waitingCommands.map(({ command, attempt }) => `${command} of attempt ${attempt}`).join(', ')],
    ]),
    lines.length > 0 && table(['ISBN', 'Copies', 'SNs'], lines.slice(0, LINES_SHOWN).map(lineRow)),
    lines.length > LINES_SHOWN && h('p.muted', `and ${counted(lines.length - LINES_SHOWN, 'more line')}`),
    timelineOf(request),
  );
}

function copyCard({ sn, isbn, status, condition, warehouse, supplier, holder, life }) {
  const movementStep = ({ at, movement, requestId, attempt, packageId, reason, exchangedWith }) =>
    step(
      at,
      toneOf(movement),
      movement,
      link(requestId),
      attempt > 1 && `attempt ${attempt}`,
      link(packageId),
      text(reason),
      exchangedWith && ['exchanged with ', link(exchangedWith)],
    );
  return card(
    'Copy',
    sn,
    status,
    facts([
      ['ISBN', link(isbn)],
      ['Holder', link(holder?.requestId)],
      ['Condition', condition],
      ['Warehouse', text(warehouse)],
      ['Supplier', text(supplier)],
    ]),
    h('h3', 'Movements'),
    h('ol.timeline', life.map(movementStep)),
  );
}

function bookCard({ isbn, pools }) {
  const poolRow = ({ warehouse, condition, available, backordered, nextSns }) => [
    [text(warehouse), `, ${condition}`],
    number(available),
    number(backordered),
    links(nextSns),
  ];
  return card(
    'Book',
    isbn,
    null,
    pools.length > 0
      ? table(['Pool', 'Available', 'Backordered', 'Next to go'], pools.map(poolRow))
      : h('p.muted', 'No copy of this book was ever received.'),
  );
}

function packageCard(parcel) {
  return card(
    'Package',
    parcel.packageId,
    parcel.state,
    facts([
      ['Terms', [text(parcel.businessType), ', warehouse ', text(parcel.warehouse)]],
      ['Sealed', time(parcel.sealedAt)],
      ['Order', text(parcel.orderId)],
      ['Tracking', text(parcel.trackingNumbers.join(', '))],
      ['Cancelled', text(parcel.cancelCause)],
      ['Last failure', text(parcel.lastFailure)],
    ]),
    table(
      ['Request', 'SNs'],
      parcel.requests.map(({ requestId, sns }) => [link(requestId), links(sns)]),
    ),
  );
}

export function resultCards(query, { request, copy, book, package: parcel }) {
  const cards = [
    request && requestCard(request),
    copy && copyCard(copy),
    book && bookCard(book),
    parcel && packageCard(parcel),
  ];
  if (cards.some(Boolean)) return cards;
  return card(
    'Not found',
    query,
    null,
    h('p.muted', 'No request, copy or package has exactly this id, and it is not a valid ISBN.'),
  );
}
