// The processors, the charts and the requests by state.
import { useRef } from 'preact/hooks';
import { Attention } from './attention.js';
import { chart, WINDOW_MS } from './chart.js';
import { SteadyCard } from './live.js';
import { badge, Card, clock, counted, html, link, notes, number, text, time, toneOf } from './pieces.js';
import { hashOf } from './route.js';

/** A rate is taken over so many readings, which evens out the batches. */
const RATE_READINGS = 3;
/** A longer pause between readings, as while the tab was hidden, is drawn as a gap. */
const GAP_MS = 10_000;

/** The processors' figures of the last minutes. */
export function useHistory(overview) {
  const history = useRef([]);
  if (overview) history.current = withReading(history.current, overview);
  return history.current;
}

function withReading(history, { at, processors }) {
  const now = Date.parse(at);
  if (now === history.at(-1)?.at) return history;
  const earlier = history.slice(-RATE_READINGS).find((reading) => now - reading.at < GAP_MS);
  const withRate = (processor, index) => {
    const gain = processor.handled - earlier?.processors[index].handled;
    // The counts start again after a repartition.
    return { ...processor, rate: gain >= 0 ? (gain * 1000) / (now - earlier.at) : null };
  };
  return [
    ...history.filter((reading) => now - reading.at < WINDOW_MS),
    { at: now, processors: processors.map(withRate) },
  ];
}

const seriesOf = (history, field) =>
  history.at(-1).processors.map(({ name }, index) => ({
    name,
    points: history.map(({ at, processors }) => [at, processors[index][field]]),
  }));

function processorCard({ name, rate, lag, workers }, here) {
  const trouble = here && here.status !== 'running' ? here.status : workers === 0 && 'no worker';
  return html`
    <div class="card processor ${name}">
      <h2>${name}${trouble && badge(trouble, trouble === 'joining' ? 'warn' : 'bad')}</h2>
      <p class="figure">${rate === null ? '–' : number(Math.round(rate))}<small> records/s</small></p>
      <p class="muted">lag ${number(lag)} · ${counted(workers, 'worker')}</p>
    </div>`;
}

const stateCount = ([state, count]) =>
  (state !== 'unknown' || count > 0) &&
  html`
    <a class=${count > 0 ? toneOf(state) : 'none'} href=${hashOf('requests', { state })}>
      <b>${number(count)}</b><span>${state}</span>
    </a>`;

const figures = ({ health, requests }, history) => html`
  <section id="pipeline" aria-label="Processors">
    ${history.at(-1).processors.map((processor) => processorCard(processor, health[processor.name]))}
  </section>
  <div class="pair">
    <${Card} id="flow" title=${html`Flow <small>records a second</small>`}>
      ${chart('Records a second, by processor', seriesOf(history, 'rate'))}
    <//>
    <${Card} id="lag" title=${html`Lag <small>records waiting</small>`}>
      ${chart('Records waiting, by processor', seriesOf(history, 'lag'))}
    <//>
  </div>
  <${Card} title="Requests"><div id="states">${Object.entries(requests).map(stateCount)}</div><//>`;

const latestRow = ({ requestId, state, attempt, since }) => html`
  <div class="row" key=${requestId}>
    <span class="grow words">${link(requestId)}${notes(attempt > 1 && `attempt ${attempt}`)}</span>
    ${badge(state)}${time(since)}
  </div>`;

const latestRows = (latest) =>
  latest.length > 0 ? latest.map(latestRow) : html`<p class="muted">No request has come yet.</p>`;

export const Overview = ({ overview: { data, turn }, history, reading }) => html`
  <div class="columns">
    <div class="column">
      ${data && figures(data, history)}
      ${reading.data && html`<${Attention} reading=${reading} />`}
    </div>
    ${
      data &&
      html`
      <${SteadyCard}
        id="latest" title="Latest requests" aside=${html`<a href=${hashOf('requests')}>All</a>`}
        value=${data.latest} turn=${turn} draw=${latestRows} />`
    }
  </div>`;

function platformProblems({ name, failingSince, cause, feed }) {
  const title = name === 'default' ? 'platform' : `platform of ${name}`;
  return [
    failingSince && html`<p><b>The ${title} has been failing since ${clock(failingSince)}.</b> ${text(cause)}</p>`,
    feed?.failingSince && html`<p><b>The stock feed of the ${title} cannot be read.</b> ${text(feed.cause)}</p>`,
    feed?.waiting > 0 &&
      html`<p><b>${feed.waiting} stock movements of the ${title} wait.</b> Run <code>outbound platform sync</code>.</p>`,
  ];
}

export const problemsIn = ({ kafkaProblem, platforms, health, backup }) => [
  kafkaProblem && html`<p><b>Kafka is away, so nothing can be changed.</b> ${text(kafkaProblem)}</p>`,
  ...platforms.flatMap(platformProblems),
  backup?.isOld &&
    html`<p><b>The last backup is getting too old.</b> It can be recovered until ${backup.recoverableUntil}.</p>`,
  Object.entries(health).map(
    ([name, { status, problem }]) => problem && html`<p><b>${name} is ${status}.</b> ${text(problem)}</p>`,
  ),
];
