// A request's page.
import type { DeskView, Session } from './api.js';
import { commandsFor } from './commands.js';
import { ActionButton } from './dialog.js';
import { standing } from './list.js';
import {
  badge,
  Card,
  facts,
  link,
  links,
  muted,
  named,
  notes,
  table,
  text,
  time,
  toneOf,
  type Fact,
} from './pieces.js';
import { hashOf } from './route.js';
import { gradesWanted, sentenceOf, shortLines } from './sentence.js';
import { timelineOf } from './timeline.js';
import { inWords, number } from './words.js';

type Amendable = DeskView['present'];

const joined = (...words: (string | false | null | undefined)[]) => text(words.filter(Boolean).join(', '));

/** It may have been erased since, so the address and any text that may quote it are shown only when just read. */
export function withoutAddress(request: DeskView): DeskView {
  const blank = ({ address, shipping, ...rest }: Amendable): Amendable => ({
    ...rest,
    address: { ...address, ...Object.fromEntries(Object.keys(address).map((name) => [name, ''])) },
    shipping: shipping && { ...shipping, note: null },
  });
  const { present, coming, paused, timeline } = request;
  return {
    ...request,
    withAddress: false,
    present: blank(present),
    coming: blank(coming),
    detail: null,
    paused: paused && { ...paused, reason: null },
    timeline: timeline.map((event) => ({ ...event, detail: null })),
  };
}

function addressOf({ address }: Amendable, { withAddress }: DeskView, { mayWrite }: Session) {
  if (!withAddress) return muted(mayWrite ? 'Being read…' : 'Shown with a read-write token');
  if (!address.recipient) return muted('None is kept');
  const { recipient, line1, line2, district, city, region, postalCode, country, phone } = address;
  const lines = [joined(recipient, phone), joined(line1, line2), joined(district, city, region, postalCode, country)];
  return <address>{lines.map((line) => line && <div>{line}</div>)}</address>;
}

const shippingOf = ({ shipping }: Amendable) => joined(shipping?.carrier, shipping?.service, shipping?.note);

function factsOf(request: DeskView, session: Session) {
  const { businessType, fill, express, warehouses, source, present, metadata, missingSns, quarantined, writtenOff } =
    request;
  const entry = ([key, value]: [string, string]): Fact => [
    text(key),
    key === session.searchKey ? (
      <a href={hashOf('requests', { [`metadata.${key}`]: value })}>{text(value)}</a>
    ) : (
      text(value)
    ),
  ];
  return facts([
    ['Address', addressOf(present, request, session)],
    ['Shipping', shippingOf(present)],
    [
      'Terms',
      businessType &&
        joined(businessType, `fill ${fill}`, request.shipAvailable && 'ships what is there', express && 'express'),
    ],
    ['Warehouse', joined(...warehouses)],
    ['Source', text(source)],
    ['Expires', !request.paused && time(request.expiresAt)],
    ['In quarantine', links(quarantined)],
    ['Missing, and written off', links(writtenOff)],
    [
      'Missing, and found since',
      links(missingSns.filter((sn) => !quarantined.includes(sn) && !writtenOff.includes(sn))),
    ],
    ['Cancelled', links(request.cancelledSns)],
    ...Object.entries(metadata).map(entry),
  ]);
}

function waitingChange(request: DeskView, session: Session) {
  const { coming, waiting } = request;
  const all: Record<keyof Amendable, Fact> = {
    address: ['Address', addressOf(coming, request, session)],
    shipping: ['Shipping', shippingOf(coming) || 'none'],
    lines: ['Lines', joined(...coming.lines.map(({ isbn, quantity }) => `${quantity} of ${isbn}`))],
    warehouses: ['Warehouse', joined(...coming.warehouses)],
    express: ['Express', coming.express ? 'yes' : 'no'],
  };
  return (
    waiting.length > 0 && (
      <div id="waiting" class="notice warn">
        <b>A change waits. It will set:</b>
        {facts(waiting.map((name) => all[name]))}
      </div>
    )
  );
}

function linesOf(request: DeskView) {
  type Line = DeskView['lines'][number];
  const isShort = ({ shortage, sns, quantity }: Line) => Number(Boolean(shortage)) * 2 + Number(sns.length < quantity);
  function cellsOf({ isbn, quantity, sns, grades, shortage }: Line) {
    const wanted = sns.length < quantity && gradesWanted(request, isbn);
    return [
      link(isbn),
      `${number(sns.length)} of ${number(quantity)}`,
      joined(...grades.map(({ grade, sns }) => `${sns.length} ${grade}`), wanted && `wants ${wanted}`),
      [shortage && badge(`${number(shortage.missing)} missing: ${inWords(shortage.reason)}`, 'warn'), links(sns)],
    ];
  }
  const lines = request.lines.toSorted((one, other) => isShort(other) - isShort(one));
  return table(['ISBN', 'Copies', 'Grade', 'SNs'], lines, cellsOf, { keyOf: ({ isbn }) => isbn });
}

export const trackingOf = ({ trackingNumber, carrier }: { trackingNumber: string | null; carrier: string | null }) => (
  <div class="words">
    {link(trackingNumber)}
    {notes(text(carrier))}
  </div>
);

const parcelsOf = ({ parcels }: DeskView) =>
  table(['Package', 'Order', 'Tracking', 'Has left'], parcels, (parcel) => [
    <div class="words">
      {link(parcel.packageId)}
      {notes(text(parcel.warehouse))}
      {badge(parcel.status)}
    </div>,
    link(parcel.orderId),
    parcel.tracking.map(trackingOf),
    [
      <div>
        {number(parcel.left.length)} of {number(parcel.count)}
      </div>,
      links(parcel.left),
    ],
  ]);

export function RequestCards({ request, session }: { request: DeskView; session: Session }) {
  const isAmiss = request.paused ?? request.platformFailure ?? shortLines(request).length > 0;
  // A form would lack the address.
  const isBeingRead = session.mayWrite && !request.withAddress;
  return (
    <div class="columns">
      <Card id="request" title={named('Request', request.requestId)} aside={standing(request)}>
        <div id="commands" class="words">
          {commandsFor(request).map(({ action, isAllowed }) => (
            <ActionButton key={action.label} action={action} isDisabled={isBeingRead || !isAllowed} />
          ))}
        </div>
        <p id="sentence" class={`notice ${isAmiss ? 'warn' : toneOf(request.state)}`}>
          {text(sentenceOf(request))}
        </p>
        {waitingChange(request, session)}
        {factsOf(request, session)}
        <div id="parcels">{parcelsOf(request)}</div>
        <div id="lines">{linesOf(request)}</div>
      </Card>
      <Card id="timeline" title="Timeline">
        {timelineOf(request)}
      </Card>
    </div>
  );
}
