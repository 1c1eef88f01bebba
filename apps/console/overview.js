// The processors, the charts and the requests by state.
import { drawChart, WINDOW_MS } from './chart.js';
import { badge, byId, counted, h, link, number, show, text, time, toneOf } from './dom.js';

/** A rate is taken over so many readings, which evens out the batches. */
const RATE_READINGS = 3;
/** A longer pause between readings, as while the tab was hidden, is drawn as a gap. */
const GAP_MS = 10_000;

let readings = [];

function remember({ at, processors }) {
  const now = Date.parse(at);
  if (now === readings.at(-1)?.at) return;
  const earlier = readings.slice(-RATE_READINGS).find((reading) => now - reading.at < GAP_MS);
  const withRate = (processor, index) => {
    const gain = processor.handled - earlier?.processors[index].handled;
    // The counts start again after a repartition.
    return { ...processor, rate: gain >= 0 ? (gain * 1000) / (now - earlier.at) : null };
  };
  readings = [
    ...readings.filter((reading) => now - reading.at < WINDOW_MS),
    { at: now, processors: processors.map(withRate) },
  ];
}

function seriesOf(field) {
  return readings.at(-1).processors.map(({ name }, index) => ({
    name,
    points: readings.map(({ at, processors }) => [at, processors[index][field]]),
  }));
}

function processorCard({ name, rate, lag, workers }, here) {
  const trouble = here && here.status !== 'running' ? here.status : workers === 0 && 'no worker';
  return h(
    `div.card.processor.${name}`,
    h('h2', name, trouble && h(`span.badge.${trouble === 'joining' ? 'warn' : 'bad'}`, trouble)),
    h('p.figure', rate === null ? '–' : number(Math.round(rate)), h('small', ' records/s')),
    h('p.muted', `lag ${number(lag)} · ${counted(workers, 'worker')}`),
  );
}

export function showOverview(overview) {
  const { namespace, requests, latest, health } = overview;
  remember(overview);
  Object.assign(byId('namespace'), { textContent: namespace, hidden: !namespace });
  show(
    byId('pipeline'),
    readings.at(-1).processors.map((processor) => processorCard(processor, health[processor.name])),
  );
  drawChart(byId('flow'), 'Records a second, by processor', seriesOf('rate'));
  drawChart(byId('lag'), 'Records waiting, by processor', seriesOf('lag'));
  show(
    byId('states'),
    Object.entries(requests)
      .filter(([state, count]) => state !== 'unknown' || count > 0)
      .map(([state, count]) => h(`div.${count > 0 ? toneOf(state) : 'none'}`, h('b', number(count)), h('span', state))),
  );
  // A list that moves under the pointer cannot be clicked.
  if (byId('latest').matches(':has(a:hover, a:focus-visible)')) return;
  show(
    byId('latest'),
    latest.length === 0 && h('p.muted', 'No request has come yet.'),
    latest.map(({ requestId, state, attempt, since }) =>
      h(
        'div.row',
        h('span.grow', link(requestId), attempt > 1 && h('span.muted', ` attempt ${attempt}`)),
        badge(state),
        time(since),
      ),
    ),
  );
}

export function problemsIn({ kafkaProblem, health }) {
  return [
    kafkaProblem && h('p', 'Lag and workers are unknown. ', text(kafkaProblem)),
    Object.entries(health).map(
      ([name, { status, problem }]) => problem && h('p', h('b', `${name} is ${status}. `), text(problem)),
    ),
  ];
}
