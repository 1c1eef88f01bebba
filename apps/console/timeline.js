// A request's events and compensations as one story, an attempt at a time.
import { copies, ENDED, html, link, links, notes, text, time, toneOf } from './pieces.js';

export const step = (at, tone, title, ...words) =>
  html`<li class=${tone}><div class="grow words"><b>${title}</b>${notes(...words)}</div>${time(at)}</li>`;

const exchangeNote = ({ sn, by }) => (by ? [link(by), ' in place of ', link(sn)] : [link(sn), ' is gone']);

function eventStep({ at, type, command, actor, paused, reason, detail, exchanges, sns, parcel }) {
  const words = [command, actor && ['by ', text(actor)], paused && 'paused', text(reason), text(detail)];
  return step(
    at,
    toneOf(type),
    type,
    ...words,
    ...exchanges.map(exchangeNote),
    links(sns),
    links(parcel?.trackingNumbers ?? []),
  );
}

function compensationStep({ at, action, copies: count, packageId, cause, outcome }) {
  return step(
    at,
    'compensation',
    `↩ ${action}`,
    `${copies(count)}, ${outcome}`,
    ['cause: ', text(cause)],
    link(packageId),
  );
}

const hasEnded = ({ state }) => ENDED.includes(state);

export function timelineOf({ timeline, compensations }) {
  // Within one instant, a compensation follows the event that caused it and comes before the end that it allowed.
  const steps = [
    ...timeline.map((event) => ({ ...event, element: eventStep(event) })),
    ...compensations.map((entry) => ({ ...entry, element: compensationStep(entry) })),
  ].sort((one, other) => Date.parse(one.at) - Date.parse(other.at) || hasEnded(one) - hasEnded(other));
  const attempts = [...new Set(steps.map(({ attempt }) => attempt))].sort((one, other) => one - other);
  return attempts.map(
    (attempt) => html`
    <h3>${attempt > 0 ? `Attempt ${attempt}` : 'Before its reserve'}</h3>
    <ol class="timeline">${steps.filter((entry) => entry.attempt === attempt).map(({ element }) => element)}</ol>`,
  );
}
