// A request's events and compensations as one story, an attempt at a time.
import { counted, h, link, text, time, toneOf } from './dom.js';

export const step = (at, tone, title, ...notes) =>
  h(
    `li.${tone}`,
    h(
      'div.grow.words',
      h('b', title),
      notes.filter(Boolean).map((note) => h('span.note', note)),
    ),
    time(at),
  );

const exchangeNote = ({ sn, by }) => (by ? [link(by), ' in place of ', link(sn)] : [link(sn), ' is gone']);

function eventStep({ at, type, command, reason, detail, exchanges }) {
  return step(at, toneOf(type), type, command, text(reason), text(detail), ...exchanges.map(exchangeNote));
}

function compensationStep({ at, action, copies, packageId, cause, outcome }) {
  const notes = [`${counted(copies, 'copy', 'copies')}, ${outcome}`, ['cause: ', text(cause)], link(packageId)];
  return step(at, 'compensation', `↩ ${action}`, ...notes);
}

export function timelineOf({ timeline, compensations }) {
  // The sort is stable, so a compensation follows the event of the same instant that caused it.
  const steps = [
    ...timeline.map((event) => ({ ...event, element: eventStep(event) })),
    ...compensations.map((entry) => ({ ...entry, element: compensationStep(entry) })),
  ].sort((one, other) => Date.parse(one.at) - Date.parse(other.at));
  const attempts = [...new Set(steps.map(({ attempt }) => attempt))].sort((one, other) => one - other);
  return attempts.map((attempt) => [
    h('h3', attempt > 0 ? `Attempt ${attempt}` : 'Before its reserve'),
    h(
      'ol.timeline',
      steps.filter((entry) => entry.attempt === attempt).map(({ element }) => element),
    ),
  ]);
}
