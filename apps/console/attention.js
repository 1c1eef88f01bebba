// What waits for a person, each with the action that resolves it.
/* global confirm */
import { get, post } from './api.js';
import { badge, byId, h, link, links, number, show, text, time, toast } from './dom.js';

/** The actions under way. Their buttons stay disabled when the list is drawn again. */
const pending = new Set();
let lastAsked = 0;

function button(label, path, id = '', question = null) {
  const key = `${path} ${id}`;
  // The value tells two rows apart that otherwise look the same.
  const element = Object.assign(h('button', label), { value: key, disabled: pending.has(key) });
  element.onclick = async () => {
    if (question && !confirm(question)) return;
    element.disabled = true;
    pending.add(key);
    await post(path, { id }).then(
      ({ message }) => toast(message, 'good'),
      (error) => toast(error.message, 'bad'),
    );
    pending.delete(key);
    await refreshAttention();
    element.disabled = false;
  };
  return element;
}

const row = (subject, notes, at, ...buttons) =>
  h(
    'div.row',
    h(
      'div.grow.words',
      subject,
      notes.map((note) => h('span.note', note)),
    ),
    at && time(at),
    buttons,
  );

const KINDS = {
  deadLetters: {
    title: 'Dead letters',
    row: ({ id, at, topic, partition, offset, reason, detail }) =>
      row(
        h('b', reason),
        [text(detail), `${topic}, partition ${partition}, offset ${offset}`],
        at,
        button('Replay', 'dead-letters/replay', id),
        button('Dismiss', 'dead-letters/dismiss', id, 'Dismiss this dead letter? It cannot be replayed afterwards.'),
      ),
  },
  quarantine: {
    title: 'Copies in quarantine',
    row: ({ sn, requestId, since }) =>
      row(
        link(sn),
        [['missing from the shipment of ', link(requestId)]],
        since,
        button('Restore', 'quarantine/restore', sn),
        button('Write off', 'quarantine/write-off', sn, `Write off ${sn}?`),
      ),
  },
  flags: {
    title: 'Flagged callbacks',
    row: ({ id, at, packageId, reason, detail, sns }) =>
      row(h('b', reason), [link(packageId), links(sns), text(detail)], at, button('Resolve', 'flags/resolve', id)),
  },
  stuck: {
    title: 'Stuck requests',
    row: ({ requestId, state, since, cause }) => row([link(requestId), ' ', badge(state)], [text(cause)], since),
  },
  audit: {
    title: 'Audit findings',
    row: ({ kind, subject, detail, action }) => row(h('b', kind), [link(subject), text(detail), action]),
  },
};

export async function refreshAttention() {
  const asked = ++lastAsked;
  // The overview reports an outage.
  const found = await get('attention').catch(() => null);
  if (!found || asked !== lastAsked) return;
  const groups = Object.entries(KINDS).map(([name, kind]) => {
    const { count, items } = found[name];
    return (
      count > 0 && [
        h('h3', kind.title, h('span.badge.warn', number(count))),
        items.map(kind.row),
        count > items.length && h('p.row.muted', `and ${number(count - items.length)} more`),
      ]
    );
  });
  show(byId('attention'), groups.some(Boolean) ? groups : h('p.muted', 'Nothing needs attention.'));
  const { at, count } = found.audit;
  const verdict = at ? [count > 0 ? 'Audited at ' : 'Audit clean at ', time(at)] : 'Not audited yet';
  show(byId('audit'), h('small', verdict), button('Run audit', 'audit'));
}
