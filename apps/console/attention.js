// What waits for a person, each with the action that resolves it.
import { post } from './api.js';
import { ActionButton } from './dialog.js';
import { SteadyCard } from './live.js';
import { badge, html, link, links, notes, number, text, time } from './pieces.js';
import { hashOf } from './route.js';

function button(label, path, id, title, explanation) {
  const run = () => post(`console-api/${path}`, { id });
  return html`<${ActionButton} action=${{ label, title, explanation, run }} />`;
}

const row = (key, words, at, ...buttons) =>
  html`<div class="row" key=${key}><div class="grow words">${words}</div>${time(at)}${buttons}</div>`;

function letterRow({ id, at, subject, topic, partition, offset, reason, detail }) {
  const name = html`dead letter ${text(id)}${subject && html`, about ${text(subject)}`}`;
  const origin = `${topic}, partition ${partition}, offset ${offset}`;
  return row(
    id,
    html`<b>${reason}</b>${link(subject)}${notes(text(detail), `letter ${id}`, origin)}`,
    at,
    button(
      'Replay',
      'dead-letters/replay',
      id,
      html`Replay ${name}`,
      'It is sent to its topic again, under the right key.',
    ),
    button('Dismiss', 'dead-letters/dismiss', id, html`Dismiss ${name}`, 'It cannot be replayed afterwards.'),
  );
}

const quarantineRow = ({ sn, requestId, since }) =>
  row(
    sn,
    [link(sn), notes(['missing from the shipment of ', link(requestId)])],
    since,
    button('Restore', 'quarantine/restore', sn, html`Restore ${text(sn)}`, 'The copy goes back on sale.'),
    button('Write off', 'quarantine/write-off', sn, html`Write off ${text(sn)}`, 'The copy is taken out of stock.'),
  );

function flagRow({ id, at, packageId, reason, detail, sns }) {
  const title = html`Resolve the ${reason} flag of ${text(packageId ?? sns[0] ?? 'a movement')}`;
  return row(
    id,
    html`<b>${reason}</b>${notes(link(packageId), links(sns), text(detail))}`,
    at,
    button('Resolve', 'flags/resolve', id, title, 'It leaves the list, and requests that waited for it go on.'),
  );
}

const requestRow = ({ requestId, state, since, cause, reason }) =>
  row(requestId, [link(requestId), badge(state), notes(text(cause ?? reason))], since);

const findingRow = ({ subject, detail }) => row(`${subject} ${detail}`, [link(subject), notes(text(detail))]);

const LISTS = {
  deadLetters: ['Dead letters', letterRow],
  quarantine: ['Copies in quarantine', quarantineRow],
  flags: ['Flagged callbacks', flagRow],
  obstructed: ['Held up until a person acts', requestRow],
  stuck: ['Stuck requests', requestRow],
  longPauses: ['Paused for long', requestRow],
  waitingCancels: ['Cancels that wait for their request', requestRow],
};

/** Any other list is a kind of audit finding. */
const kindOf = (list) => (Object.hasOwn(LISTS, list) ? LISTS[list] : [`Audit: ${list}`, findingRow]);

const rowsOf = (list, { items }) => [
  items[0]?.action && html`<p class="muted">${items[0].action}</p>`,
  items.map(kindOf(list)[1]),
];

function group([list, found]) {
  const { count, items } = found;
  const all = hashOf('attention', { list });
  return html`
    <div key=${list} class="group">
      <h3>${kindOf(list)[0]}<a href=${all}>${badge(number(count), 'warn')}</a></h3>
      ${rowsOf(list, found)}
      ${count > items.length && html`<p class="row"><a href=${all}>Show all ${number(count)}</a></p>`}
    </div>`;
}

function groups({ audit, ...lists }) {
  // Records that contradict each other come first, and what is only late comes last.
  const findings = Object.entries(audit.kinds);
  const isLate = ([kind]) => kind.startsWith('stuck-');
  const all = [...findings.filter((kind) => !isLate(kind)), ...Object.entries(lists), ...findings.filter(isLate)];
  const waiting = all.filter(([, { count }]) => count > 0);
  return html`
    <div>${audit.notes.map((note) => html`<p class="notice warn">${text(note)}</p>`)}</div>
    <div>${waiting.length > 0 ? waiting.map(group) : html`<p class="muted">Nothing needs attention.</p>`}</div>`;
}

function verdictOf({ at, count, notes }) {
  if (!at) return 'Not audited yet';
  return [count > 0 ? 'Audited at ' : notes.length > 0 ? 'Partly audited at ' : 'Audit clean at ', time(at)];
}

export function Attention({ reading: { data, turn } }) {
  const explanation = 'It cross-checks every record, which can take minutes. It is safe while the service runs.';
  const audit = html`
    <div id="audit" class="words">
      <small>${verdictOf(data.audit)}</small>${button('Run audit', 'audit', '', 'Run the audit', explanation)}
    </div>`;
  return html`<${SteadyCard} id="attention" title="Needs attention" aside=${audit} value=${data} turn=${turn} draw=${groups} />`;
}

/** One of the lists in full, a page at a time. */
export function Worklist({ params: { list }, reading: { data, turn } }) {
  if (!data) return null;
  const pageLink = (page, label) => html`<a href=${hashOf('attention', { list, page })}>${label}</a>`;
  const draw = (found) => html`
    ${rowsOf(list, found)}
    <p class="row words">
      ${found.items.length === 0 && html`<span class="muted">Nothing is left here.</span>`}
      ${found.page > 1 && pageLink(found.page - 1, 'Previous page')}
      ${found.hasMore && pageLink(found.page + 1, 'Next page')}
      ${found.kept < found.count && html`<span class="muted">An audit keeps the first ${found.kept} of each kind.</span>`}
    </p>`;
  const title = [kindOf(list)[0], badge(number(data.count), 'warn')];
  return html`<${SteadyCard} id="attention" title=${title} value=${data} turn=${turn} draw=${draw} />`;
}
