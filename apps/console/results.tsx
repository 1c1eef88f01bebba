// What a search found.
import type { Found, Session } from './api.js';
import { quarantineActions } from './attention.js';
import { BookCards } from './book.js';
import { ActionButton } from './dialog.js';
import { RequestsCard } from './list.js';
import type { Page } from './page.js';
import { badge, Card, facts, link, links, muted, named, table, text, time, toneOf } from './pieces.js';
import { RequestCards, trackingOf, withoutAddress } from './request.js';
import { step } from './timeline.js';
import { inWords } from './words.js';

type Copy = NonNullable<Found['copy']>;

const movementStep = ({
  at,
  movement,
  requestId,
  attempt,
  packageId,
  trackingNumber,
  reason,
  exchangedWith,
}: Copy['life'][number]) =>
  step(
    at,
    toneOf(movement),
    movement,
    link(requestId),
    attempt !== null && attempt > 1 && `attempt ${attempt}`,
    link(packageId),
    link(trackingNumber),
    text(reason),
    exchangedWith && ['exchanged with ', link(exchangedWith)],
  );

const copyCard = ({ sn, isbn, status, condition, grade, warehouse, supplier, holder, life }: Copy) => (
  <Card id="copy" title={named('Copy', sn)} aside={badge(status)}>
    {status === 'quarantined' && (
      <div class="words pages">
        {quarantineActions(sn).map((it) => (
          <ActionButton action={it} />
        ))}
      </div>
    )}
    {facts([
      ['ISBN', link(isbn)],
      ['Holder', link(holder?.requestId)],
      ['Condition', condition],
      ['Grade', text(grade)],
      ['Warehouse', text(warehouse)],
      ['Supplier', text(supplier)],
    ])}
    <h3>Movements</h3>
    <ol class="timeline">{life.map(movementStep)}</ol>
  </Card>
);

const packageCard = (parcel: NonNullable<Found['package']>) => (
  <Card id="package" title={named('Package', parcel.packageId)} aside={badge(parcel.state)}>
    {facts([
      ['Terms', text(parcel.businessType)],
      ['Warehouse', text(parcel.warehouse)],
      ['Sealed', time(parcel.sealedAt)],
      ['Order', link(parcel.orderId)],
      ['Cancelled', parcel.cancelCause && inWords(parcel.cancelCause)],
      ['Last failure', text(parcel.lastFailure)],
    ])}
    {table(['Request', 'SNs'], parcel.requests, ({ requestId, sns }) => [link(requestId), links(sns)])}
    {table(['Shipment', 'Has left'], parcel.shipments, (shipment) => [trackingOf(shipment), links(shipment.sns)])}
  </Card>
);

const FOUND_BY = new Map(
  Object.entries({
    requestId: 'Request id like',
    trackingNumber: 'Tracking number',
    orderId: 'Order',
    recipient: 'Recipient',
    phone: 'Phone',
    isbn: 'Requests for',
  }),
);

function missCard(query: string, { near, notAnIsbn }: NonNullable<Found['miss']>, { source, mayWrite }: Session) {
  const nothing = source
    ? `This token cannot see it. It sees only the requests of ${source}, and no copy, book or package.`
    : `No request, ${mayWrite ? 'recipient, phone, ' : ''}tracking number, order, copy, book or package goes by this.`;
  return (
    <Card id="miss" title={named(near.length > 0 ? 'No exact match for' : 'Not found', query)}>
      {notAnIsbn && <p class="notice warn">{text(notAnIsbn)}</p>}
      {near.length > 0 && <p class="words">Did you mean {links(near)}</p>}
      {(source ?? near.length === 0) && <p>{muted(nothing)}</p>}
      {!mayWrite && <p>{muted('A search by name or phone needs a read-write token.')}</p>}
    </Card>
  );
}

export const resultsPage: Page<Found> = {
  path: 'console-api/search',
  // What was typed may be a name.
  title(_, found) {
    if (found?.request) return `Request ${found.request.requestId}`;
    if (found?.copy) return `Copy ${found.copy.sn}`;
    if (found?.package) return `Package ${found.package.packageId}`;
    return found?.book ? `Book ${found.book.isbn}` : 'Search';
  },
  forLater: (found) => ({ ...found, request: found.request && withoutAddress(found.request) }),
  View({ params, session, reading: { data, turn } }) {
    if (!data) return null;
    const { request, lists, isWithdrawn, copy, book, package: parcel, miss } = data;
    const query = params.q?.trim() ?? '';
    const listCard = ({ by, ...page }: Found['lists'][number]) => (
      <RequestsCard
        key={by}
        id={by}
        title={named(FOUND_BY.get(by) ?? session.searchKey ?? by, query)}
        page={page}
        params={{ [by]: query }}
        turn={turn}
      >
        {by === 'orderId' && isWithdrawn && (
          <p class="notice warn">
            This order was withdrawn or cancelled, and nothing ships under it. These requests were in it.
          </p>
        )}
      </RequestsCard>
    );
    return [
      lists.filter(({ by }) => by !== 'isbn').map(listCard),
      request && <RequestCards request={request} session={session} />,
      copy && copyCard(copy),
      book && <BookCards book={book} turn={turn} />,
      lists.filter(({ by }) => by === 'isbn').map(listCard),
      parcel && packageCard(parcel),
      miss && missCard(query, miss, session),
    ];
  },
};
