// What waits for a person, each with the action that resolves it.
import type { ComponentChildren } from 'preact';
import { post, type Attention, type Lists, type Worklist } from './api.js';
import { ActionButton, type Action } from './dialog.js';
import type { Page } from './page.js';
import { badge, link, links, muted, notes, text, time } from './pieces.js';
import { hashOf } from './route.js';
import { SteadyCard } from './steady.js';
import { number, sumOf } from './words.js';

interface Row {
  key: string;
  words: ComponentChildren;
  at?: string;
  actions?: Action[];
}

type ItemOf<Name extends keyof Lists> = Lists[Name]['items'][number];
type Findings = Attention['audit']['kinds'][string];
type Listed = Lists[keyof Lists] | Findings;

const action = (label: string, path: string, id: string, title: ComponentChildren, explanation: string): Action => ({
  label,
  title,
  explanation,
  run: () => post(`console-api/${path}`, { id }),
});

function letterRow({ id, at, subject, topic, partition, offset, reason, detail }: ItemOf<'deadLetters'>): Row {
  const name = ['dead letter ', text(id), subject && [', about ', text(subject)]];
  return {
    key: id,
    words: [
      <b>{reason}</b>,
      link(subject),
      notes(text(detail), `letter ${id}`, `${topic}, partition ${partition}, offset ${offset}`),
    ],
    at,
    actions: [
      action(
        'Replay',
        'dead-letters/replay',
        id,
        ['Replay ', name],
        'It is sent to its topic again, under the right key.',
      ),
      action('Dismiss', 'dead-letters/dismiss', id, ['Dismiss ', name], 'It cannot be replayed afterwards.'),
    ],
  };
}

export const quarantineActions = (sn: string) => [
  action('Restore', 'quarantine/restore', sn, ['Restore ', text(sn)], 'The copy goes back on sale.'),
  action('Write off', 'quarantine/write-off', sn, ['Write off ', text(sn)], 'The copy is taken out of stock.'),
];

const quarantineRow = ({ sn, requestId, since }: ItemOf<'quarantine'>): Row => ({
  key: sn,
  words: [link(sn), notes(['missing from the shipment of ', link(requestId)])],
  at: since,
  actions: quarantineActions(sn),
});

function flagRow({ id, at, packageId, reason, detail, sns }: ItemOf<'flags'>): Row {
  const title = [`Resolve the ${reason} flag of `, text(packageId ?? sns[0] ?? 'a movement')];
  return {
    key: id,
    words: [<b>{reason}</b>, notes(link(packageId), links(sns), text(detail))],
    at,
    actions: [
      action('Resolve', 'flags/resolve', id, title, 'It leaves the list, and requests that waited for it go on.'),
    ],
  };
}

const requestRow = (item: ItemOf<'obstructed' | 'stuck' | 'longPauses' | 'waitingCancels'>): Row => ({
  key: item.requestId,
  words: [link(item.requestId), badge(item.state), notes(text('cause' in item ? item.cause : item.reason))],
  at: item.since,
});

const findingRow = ({ subject, detail }: Findings['items'][number]): Row => ({
  key: `${subject} ${detail}`,
  words: [link(subject), notes(text(detail))],
});

const KINDS: { [Name in keyof Lists]: [title: string, rowOf: (item: ItemOf<Name>) => Row] } = {
  deadLetters: ['Dead letters', letterRow],
  quarantine: ['Copies in quarantine', quarantineRow],
  flags: ['Flagged callbacks', flagRow],
  obstructed: ['Held up until a person acts', requestRow],
  stuck: ['Stuck requests', requestRow],
  longPauses: ['Paused for long', requestRow],
  waitingCancels: ['Cancels that wait for their request', requestRow],
};

/** Any other list is a kind of audit finding. */
const kindOf = (list: string) =>
  (Object.hasOwn(KINDS, list) ? KINDS[list as keyof Lists] : [`Audit: ${list}`, findingRow]) as [
    string,
    (item: unknown) => Row,
  ];

const rowsOf = (list: string, { items }: Listed) =>
  items.map(kindOf(list)[1]).map((row): [string, Row] => [`${list} ${row.key}`, row]);

/** A row that has left the list stays in its place, dimmed. The service refuses what was done already. */
function drawRows(list: string, listed: Listed, now: Map<string, Row>) {
  const [first] = listed.items;
  return [
    first && 'action' in first && <p class="muted">{first.action}</p>,
    rowsOf(list, listed).map(([key, { words, at, actions }]) => (
      <div class={now.has(key) ? 'row' : 'row gone'} key={key} tabindex={-1}>
        <div class="grow words">{words}</div>
        {time(at)}
        {actions?.map((it) => (
          <ActionButton action={it} />
        ))}
      </div>
    )),
  ];
}

/** Records that contradict each other come first, and what is only late comes last. */
function groupsOf({ audit, ...lists }: Attention): [string, Listed][] {
  const findings = Object.entries(audit.kinds);
  const isLate = ([kind]: [string, Listed]) => kind.startsWith('stuck-');
  const all = [...findings.filter((kind) => !isLate(kind)), ...Object.entries(lists), ...findings.filter(isLate)];
  return all.filter(([, { count }]) => count > 0);
}

function drawGroups(attention: Attention, now: Map<string, Row>) {
  const groups = groupsOf(attention).map(([list, listed]) => {
    const [all, count] = [hashOf('attention', { list }), number(listed.count)];
    return (
      <div key={list} class="group">
        <h3>
          {kindOf(list)[0]}
          <a href={all}>{badge(count, 'warn')}</a>
        </h3>
        {drawRows(list, listed, now)}
        {listed.count > listed.items.length && (
          <p class="row">
            <a href={all}>Show all {count}</a>
          </p>
        )}
      </div>
    );
  });
  const calm = now.size > 0 ? 'Something new has come.' : 'Nothing needs attention.';
  return [
    <div>
      {attention.audit.notes.map((note) => (
        <p class="notice warn">{text(note)}</p>
      ))}
    </div>,
    <div>{groups.length > 0 ? groups : muted(calm)}</div>,
  ];
}

function verdictOf({ at, count, notes }: Attention['audit']) {
  if (!at) return 'Not audited yet';
  return [count > 0 ? 'Audited at ' : notes.length > 0 ? 'Partly audited at ' : 'Audit clean at ', time(at)];
}

const AUDIT = action(
  'Run audit',
  'audit',
  '',
  'Run the audit',
  'It cross-checks every record, which can take minutes. It is safe while the service runs.',
);

export const AttentionCard = ({ attention, turn }: { attention: Attention; turn: unknown }) => (
  <SteadyCard
    id="attention"
    title="Needs attention"
    value={attention}
    turn={turn}
    isAboveOthers
    rowsOf={(value) => groupsOf(value).flatMap((group) => rowsOf(...group))}
    totalOf={(value) => sumOf(groupsOf(value), ([, { count }]) => count)}
    draw={drawGroups}
  >
    <div id="audit" class="words">
      <small>{verdictOf(attention.audit)}</small>
      <ActionButton action={AUDIT} />
    </div>
  </SteadyCard>
);

/** One of the lists in full, a page at a time. */
export const worklistPage: Page<Worklist> = {
  path: 'console-api/worklist',
  title: ({ list }) => kindOf(list ?? '')[0],
  View({ params, reading: { data, turn } }) {
    const list = params.list ?? '';
    const pageLink = (page: number, label: string) => (
      <a href={hashOf('attention', { list, page: String(page) })}>{label}</a>
    );
    const draw = (shown: Worklist, now: Map<string, Row>) => (
      <div class="group">
        <h3>{badge(`${number(shown.count)} in all`, 'warn')}</h3>
        {drawRows(list, shown, now)}
        <p class="row words">
          {shown.items.length === 0 && muted('Nothing is left here.')}
          {shown.page > 1 && pageLink(shown.page - 1, 'Previous page')}
          {shown.hasMore && pageLink(shown.page + 1, 'Next page')}
          {'kept' in shown && shown.kept < shown.count && muted(`An audit keeps the first ${shown.kept} of each kind.`)}
        </p>
      </div>
    );
    return (
      data && (
        <SteadyCard
          id="attention"
          title={kindOf(list)[0]}
          value={data}
          turn={turn}
          rowsOf={(it) => rowsOf(list, it)}
          totalOf={({ count }) => count}
          draw={draw}
        />
      )
    );
  },
};
