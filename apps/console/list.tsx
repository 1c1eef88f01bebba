// The list of requests. The parameters in its URL are those of GET /v1/requests.
import type { ComponentChildren } from 'preact';
import type { RequestPage, RequestSummary, Session } from './api.js';
import type { Page } from './page.js';
import { badge, Card, checkbox, field, link, links, localInput, muted, onSubmit, table } from './pieces.js';
import { text, time, type CardProps, type Form } from './pieces.js';
import { hashOf, type Params } from './route.js';
import { SteadyCard } from './steady.js';
import { number } from './words.js';

const TIMES = {
  since: 'Started from',
  until: 'Started before',
  enteredSince: 'In its state from',
  enteredUntil: 'In its state before',
};

export const standing = ({ state, paused }: RequestSummary) => (
  <span class="words standing">
    {badge(state)}
    {paused && badge('paused')}
  </span>
);

function requestTable(requests: RequestSummary[], now: Map<string, RequestSummary>) {
  function cellsOf(request: RequestSummary) {
    const latest = now.get(request.requestId) ?? request;
    return [
      link(request.requestId),
      standing(latest),
      time(latest.since),
      time(request.startedAt),
      number(request.quantity),
      text(request.source),
      text(request.businessType),
      text(request.warehouses.join(', ')),
      links(request.packages.flatMap(({ trackingNumbers }) => trackingNumbers)),
    ];
  }
  const headings = ['Request', 'State', 'Since', 'Started', 'Copies', 'Source', 'Type', 'Warehouse', 'Tracking'];
  return table(headings, requests, cellsOf, { first: Infinity, keyOf: ({ requestId }) => requestId, now });
}

/** One page of the list that these parameters choose. */
export function RequestsCard({
  page,
  params,
  turn,
  ...card
}: CardProps & { page: RequestPage; params: Params; turn: unknown }) {
  const from = (cursor: string | null, label: string) => (
    <a href={hashOf('requests', { ...params, cursor })}>{label}</a>
  );
  const draw = ({ requests, cursor }: RequestPage, now: Map<string, RequestSummary>): ComponentChildren => [
    requestTable(requests, now),
    <p class="words pages">
      {requests.length === 0 && muted(cursor ? 'None of the newer requests fits.' : 'No request fits.')}
      {params.cursor && from(null, 'Newest')}
      {cursor && from(cursor, 'Older')}
    </p>,
  ];
  const rowsOf = ({ requests }: RequestPage) => requests.map((it): [string, RequestSummary] => [it.requestId, it]);
  return <SteadyCard {...card} value={page} turn={turn} rowsOf={rowsOf} draw={draw} />;
}

/** A URL has a full time, so that it means the same in every time zone, or a duration such as 2h. */
const isTime = (value: string) => /^\d{4}-/.test(value) && !Number.isNaN(Date.parse(value));

function apply(form: Form): void {
  const inUrl = (name: string, value: string) =>
    name in TIMES && isTime(value) ? new Date(value).toISOString() : value.trim();
  const given = Object.fromEntries(Array.from(form, ([name, value]) => [name, inUrl(name, value)]));
  location.hash = hashOf('requests', { ...given, state: form.getAll('state').join() });
}

function filters(params: Params, { states, businessTypes, searchKey, source, mayWrite }: Session) {
  const plain = (label: string, name: string) => field(label, name, params[name]);
  const moment = ([name, label]: [string, string]) =>
    params[name] && !isTime(params[name])
      ? plain(label, name)
      : field(label, name, localInput(params[name]), { type: 'datetime-local' });
  const choice = (label: string, name: string, options: string[][]) => (
    <label>
      {label}
      <select name={name}>
        {[['', 'any'], ...options].map(([value, words]) => (
          <option value={value} {...{ defaultSelected: value === params[name] }}>
            {words}
          </option>
        ))}
      </select>
    </label>
  );
  const chosen = params.state?.split(',') ?? [];
  // A type that is no longer configured may still be asked for.
  const types = [...new Set(businessTypes.concat(params.businessType ?? []))];
  return (
    <form onSubmit={onSubmit(apply)}>
      <div class="words" role="group" aria-label="State">
        {states.map((state) => checkbox(state, 'state', chosen.includes(state), state))}
      </div>
      <div class="fields">
        {mayWrite && [plain('Recipient', 'recipient'), plain('Phone', 'phone')]}
        {plain('ISBN', 'isbn')}
        {choice('Paused', 'paused', [
          ['true', 'yes'],
          ['false', 'no'],
        ])}
        {!source && plain('Source', 'source')}
        {choice(
          'Business type',
          'businessType',
          types.map((type) => [type, type]),
        )}
        {plain('Warehouse', 'warehouse')}
        {searchKey && plain(searchKey, `metadata.${searchKey}`)}
        {plain('Tracking number', 'trackingNumber')}
        {plain('Order id', 'orderId')}
        {Object.entries(TIMES).map(moment)}
      </div>
      <div class="buttons">
        <a href={hashOf('requests')}>Clear</a>
        <button class="primary">Filter</button>
      </div>
    </form>
  );
}

export const listPage: Page<RequestPage> = {
  path: 'v1/requests',
  title: ({ state }) => (state ? `Requests: ${state}` : 'Requests'),
  View: ({ params, session, reading: { data, turn } }) => [
    <Card id="filters" title="Find requests">
      {filters(params, session)}
    </Card>,
    data && <RequestsCard id="requests" title="Newest first" page={data} params={params} turn={turn} />,
  ],
};
