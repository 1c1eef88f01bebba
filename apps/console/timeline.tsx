// A request's events and compensations as one story, an attempt at a time.
import type { ComponentChildren } from 'preact';
import type { RequestView } from './api.js';
import { link, links, notes, text, time, toneOf, UNDONE } from './pieces.js';
import { because, copies, inWords } from './words.js';

type Event = RequestView['timeline'][number];

export const step = (at: string, tone: string, title: string, ...words: ComponentChildren[]) => (
  <li class={tone}>
    <div class="grow words">
      <b>{title}</b>
      {notes(...words)}
    </div>
    {time(at)}
  </li>
);

const exchangeNote = ({ sn, by }: Event['exchanges'][number]) =>
  by ? [link(by), ' in place of ', link(sn)] : [link(sn), ' is gone'];

function eventStep({ at, type, command, actor, paused, reason, detail, exchanges, sns, parcel }: Event) {
  const words = [command, actor && ['by ', text(actor)], paused && 'paused', text(because(reason, detail))];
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

const compensationStep = ({
  at,
  action,
  copies: count,
  packageId,
  cause,
  outcome,
}: RequestView['compensations'][number]) =>
  step(
    at,
    'compensation',
    `↩ ${action}`,
    `${copies(count)}, ${outcome}`,
    ['cause: ', text(inWords(cause))],
    link(packageId),
  );

export function timelineOf({ timeline, compensations }: RequestView) {
  const isEnd = ({ state }: Event) => UNDONE.includes(state) || state.endsWith('shipped');
  // Within one instant, a compensation follows the event that caused it and comes before the end that it allowed.
  const steps = [
    ...timeline.map((event) => ({ ...event, rank: Number(isEnd(event)), element: eventStep(event) })),
    ...compensations.map((entry) => ({ ...entry, rank: 0, element: compensationStep(entry) })),
  ].sort((one, other) => Date.parse(one.at) - Date.parse(other.at) || one.rank - other.rank);
  const attempts = [...new Set(steps.map(({ attempt }) => attempt))].sort((one, other) => one - other);
  return attempts.map((attempt) => [
    <h3>{attempt > 0 ? `Attempt ${attempt}` : 'Before its reserve'}</h3>,
    <ol class="timeline">{steps.filter((entry) => entry.attempt === attempt).map(({ element }) => element)}</ol>,
  ]);
}
