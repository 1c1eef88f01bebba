// A request's page.
import { commandsFor } from './commands.js';
import { ActionButton } from './dialog.js';
import { standing } from './list.js';
import { badge, Card, facts, html, link, links, named, notes, number, table, text, time, toneOf } from './pieces.js';
import { hashOf } from './route.js';
import { sentenceOf } from './sentence.js';
import { timelineOf } from './timeline.js';

const joined = (...words) => text(words.filter(Boolean).join(', '));

function addressOf({ destination }) {
  if (!destination) return html`<span class="muted">Shown with a read-write token</span>`;
  if (!destination.address) return html`<span class="muted">None is kept</span>`;
  const { recipient, line1, line2, district, city, region, postalCode, country, phone } = destination.address;
  const lines = [joined(recipient, phone), joined(line1, line2), joined(district, city, region, postalCode, country)];
  return html`<address>${lines.map((line) => line && html`<div>${line}</div>`)}</address>`;
}

function factsOf(request, { searchKey }) {
  const { businessType, fill, express, warehouses, source, shipping, destination, metadata } = request;
  const entry = ([key, value]) => [
    text(key),
    key === searchKey
      ? html`<a href=${hashOf('requests', { [`metadata.${key}`]: value })}>${text(value)}</a>`
      : text(value),
  ];
  return facts([
    ['Address', addressOf(request)],
    ['Shipping', joined(shipping?.carrier, shipping?.service, destination?.note)],
    [
      'Terms',
      businessType &&
        joined(businessType, `fill ${fill}`, request.shipAvailable && 'ships what is there', express && 'express'),
    ],
    ['Warehouse', joined(...warehouses)],
    ['Source', text(source)],
    ['Expires', !request.paused && time(request.expiresAt)],
    ['In quarantine', links(request.missingSns)],
    ['Cancelled', links(request.cancelledSns)],
    ...Object.entries(metadata).map(entry),
  ]);
}

function linesOf({ lines, asked }) {
  const isShort = ({ shortage, sns, quantity }) => Number(Boolean(shortage)) * 2 + Number(sns.length < quantity);
  const wanted = (book) =>
    [...new Set(asked.flatMap(({ isbn, grades }) => (isbn === book ? grades : [])))].join(' or ');
  return table(
    ['ISBN', 'Copies', 'Grade', 'SNs'],
    lines.toSorted((one, other) => isShort(other) - isShort(one)),
    ({ isbn, quantity, sns, grades, shortage }) => [
      link(isbn),
      `${number(sns.length)} of ${number(quantity)}`,
      grades.length > 0 ? joined(...grades.map(({ grade, sns }) => `${sns.length} ${grade}`)) : text(wanted(isbn)),
      [shortage && badge(`${number(shortage.missing)} ${shortage.reason}`, 'warn'), links(sns)],
    ],
    { keyOf: ({ isbn }) => isbn },
  );
}

export const trackingOf = ({ trackingNumber, carrier }) =>
  html`<div class="words">${link(trackingNumber)}${notes(text(carrier))}</div>`;

const parcelsOf = ({ parcels }) =>
  table(['Package', 'Order', 'Tracking', 'Has left'], parcels, (parcel) => [
    html`<div class="words">${link(parcel.packageId)}${notes(text(parcel.warehouse))}${badge(parcel.status)}</div>`,
    link(parcel.orderId),
    parcel.tracking.map(trackingOf),
    html`<div>${number(parcel.left.length)} of ${number(parcel.count)}</div>${links(parcel.left)}`,
  ]);

export function RequestPage({ request, session }) {
  const tone = request.paused || request.platformFailure ? 'warn' : toneOf(request.state);
  return html`
    <div class="columns">
      <${Card} id="request" title=${named('Request', request.requestId)} aside=${standing(request)}>
        <p id="sentence" class="notice ${tone}">${text(sentenceOf(request))}</p>
        <div id="commands" class="words">
          ${commandsFor(request).map((action) => html`<${ActionButton} key=${action.label} action=${action} />`)}
        </div>
        ${factsOf(request, session)}
        <div id="parcels">${parcelsOf(request)}</div>
        <div id="lines">${linesOf(request)}</div>
      <//>
      <${Card} id="timeline" title="Timeline">${timelineOf(request)}<//>
    </div>`;
}
