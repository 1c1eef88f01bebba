// The processors, the charts and the requests by state.
import type { Attention, Overview } from './api.js';
import { AttentionCard } from './attention.js';
import { chart, type Series } from './chart.js';
import type { History, Processor } from './history.js';
import type { Page } from './page.js';
import { badge, Card, link, muted, notes, text, time, toneOf } from './pieces.js';
import { hashOf } from './route.js';
import { SteadyCard } from './steady.js';
import { clock, counted, number } from './words.js';

function processorCard({ name, rate, lag, workers }: Processor, health: Overview['health']) {
  const status = health[name]?.status ?? 'running';
  const trouble = status === 'running' ? workers === 0 && 'no worker' : status;
  return (
    <div class={`card processor ${name}`}>
      <h2>
        {name}
        {trouble && badge(trouble, trouble === 'joining' ? 'warn' : 'bad')}
      </h2>
      <p class="figure">
        {rate?.toLocaleString('en', { maximumFractionDigits: rate < 10 ? 1 : 0 }) ?? '–'}
        <small> messages/s</small>
      </p>
      <p class="muted">
        lag {number(lag)} · {counted(workers, 'worker')}
      </p>
    </div>
  );
}

const stateCount = ([state, count]: [string, number]) => (
  <a class={count > 0 ? toneOf(state) : 'none'} href={hashOf('requests', { state })}>
    <b>{number(count)}</b>
    <span>{state}</span>
  </a>
);

function Figures({ overview, history }: { overview: Overview; history: History }) {
  const seriesOf = (field: 'rate' | 'lag') =>
    overview.processors.map(({ name }, index): Series => ({
      name,
      points: history.map(({ at, processors }) => [at, processors[index]?.[field] ?? null]),
    }));
  return (
    <>
      <section id="pipeline" aria-label="Processors">
        {history.at(-1)?.processors.map((processor) => processorCard(processor, overview.health))}
      </section>
      <div class="pair">
        <Card
          id="flow"
          title={
            <>
              Flow <small>messages a second</small>
            </>
          }
        >
          {chart('Messages a second, by processor', seriesOf('rate'))}
        </Card>
        <Card
          id="lag"
          title={
            <>
              Lag <small>records waiting</small>
            </>
          }
        >
          {chart('Records waiting, by processor', seriesOf('lag'))}
        </Card>
      </div>
      <Card title="Requests">
        <div id="states">{Object.entries(overview.requests).map(stateCount)}</div>
      </Card>
    </>
  );
}

type Latest = Overview['latest'][number];

function latestRow(shown: Latest, now: Latest | undefined) {
  const { requestId, attempt } = shown;
  const { state, since } = now ?? shown;
  return (
    <div class={now ? 'row' : 'row gone'} key={requestId}>
      <span class="grow words">
        {link(requestId)}
        {notes(attempt > 1 && `attempt ${attempt}`)}
      </span>
      <span class="words standing">
        {badge(state)}
        {time(since)}
      </span>
    </div>
  );
}

export const overviewPage: Page<Attention> = {
  path: 'console-api/attention',
  title: () => 'Overview',
  View: ({ overview: { data, turn }, reading, history }) =>
    // On a phone the figures are below what needs attention, so they wait for it.
    (reading.data ?? reading.error) && (
      <div class="columns">
        {reading.data && <AttentionCard attention={reading.data} turn={reading.turn} />}
        {data && (
          <div class="column">
            <Figures overview={data} history={history} />
            <SteadyCard
              id="latest"
              title="Latest requests"
              aside={<a href={hashOf('requests')}>All</a>}
              value={data.latest}
              turn={turn}
              rowsOf={(latest) => latest.map((it): [string, Latest] => [it.requestId, it])}
              draw={(latest, now) =>
                latest.length > 0
                  ? latest.map((it) => latestRow(it, now.get(it.requestId)))
                  : muted('No request has come yet.')
              }
            />
          </div>
        )}
      </div>
    ),
};

const problem = (headline: string, detail: string | null) => (
  <p>
    <b>{headline}</b> {text(detail)}
  </p>
);

function platformProblems({ name, failingSince, cause, feed }: Overview['platforms'][number]) {
  const title = name === 'default' ? 'platform' : `platform of ${name}`;
  return [
    failingSince && problem(`The ${title} has been failing since ${clock(failingSince)}.`, cause),
    feed?.failingSince && problem(`The stock feed of the ${title} cannot be read.`, feed.cause),
    feed &&
      feed.waiting > 0 &&
      problem(`${feed.waiting} stock movements of the ${title} wait.`, 'Run `outbound platform sync`.'),
  ];
}

export const problemsIn = ({ kafkaProblem, platforms, subscribers, health, backup }: Overview) => [
  kafkaProblem && problem('Kafka is away, so nothing can be changed.', kafkaProblem),
  platforms.map(platformProblems),
  subscribers.map(
    ({ name, failingSince, cause }) =>
      failingSince && problem(`The subscriber ${name} has refused webhooks since ${clock(failingSince)}:`, cause),
  ),
  backup?.isOld &&
    problem('The last backup is getting too old.', `It can be recovered until ${backup.recoverableUntil}.`),
  Object.entries(health).map(([name, it]) => it.problem && problem(`${name} is ${it.status}.`, it.problem)),
];
