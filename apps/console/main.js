// The frame: who is signed in, which page is shown, and whether it is up to date.
import { render } from 'preact';
import { useEffect, useReducer, useState } from 'preact/hooks';
import { forgetToken } from './api.js';
import { Worklist } from './attention.js';
import { closeButton, Desk, guardInput, Modal, Question } from './dialog.js';
import { RequestList } from './list.js';
import { forgetAnswers, useLive } from './live.js';
import { Overview, problemsIn, useHistory } from './overview.js';
import { badge, Card, clock, html, text } from './pieces.js';
import { Results } from './results.js';
import { followRoutes, hashOf, queryOf } from './route.js';
import { SearchBox } from './search-box.js';
import { account, SESSION, TokenForm } from './session.js';
import { Warehouses } from './warehouses.js';

const OVERVIEW_MS = 1_000;
const PAGE_MS = 3_000;

const PAGES = {
  '': { View: Overview, path: 'console-api/attention' },
  search: { View: Results, path: 'console-api/search' },
  attention: { View: Worklist, path: 'console-api/worklist' },
  requests: { View: RequestList, path: 'v1/requests' },
  warehouses: { View: Warehouses, path: 'v1/warehouses' },
};

/** Nothing that one token has read stays for the next. */
function App({ route }) {
  const [visit, setVisit] = useState(0);
  const startOver = () => (forgetAnswers(), setVisit(visit + 1));
  return html`<${Console} key=${visit} route=${route} startOver=${startOver} />`;
}

function Console({ route: { name, params }, startOver }) {
  // A turn ends with each action, after which everything is read again.
  const [turn, nextTurn] = useReducer((turn) => turn + 1, 0);
  const [dialog, setDialog] = useState(null);
  const signedIn = useLive(SESSION, 10 * PAGE_MS, turn);
  const session = signedIn.data;
  // A source's token sees its own requests, and nothing of the whole.
  const home = session?.source ? 'requests' : '';
  const { View, path } = PAGES[name && Object.hasOwn(PAGES, name) ? name : home];
  const overview = useLive(session && !session.source && 'console-api/overview', OVERVIEW_MS, turn);
  const reading = useLive(session && `${path}?${queryOf(params)}`, PAGE_MS, turn);
  const history = useHistory(overview.data);

  const isRevoked = reading.error?.status === 401;
  useEffect(() => void (isRevoked && startOver()), [isRevoked]);

  const onClose = () => setDialog(null);
  const ask = (action) => setDialog(html`<${Question} action=${action} onDone=${nextTurn} onClose=${onClose} />`);
  const askForToken = () =>
    setDialog(html`
    <${Modal} title="This token can only read" onClose=${onClose}>
      <${TokenForm} reason="Give a read-write token to act." onAccepted=${startOver}>${closeButton('Cancel')}<//>
    <//>`);

  const isOut = signedIn.error?.status === 401;
  const readings = isOut ? [] : session ? [reading, overview] : [signedIn];
  const failed = readings.find(({ error }) => error);
  const isStale = failed?.data !== undefined;
  const signIn = html`
    <${Card} id="sign-in" title="Sign in">
      <${TokenForm} reason="Give one of the service's API tokens." onAccepted=${startOver} />
    <//>`;
  return html`
    <${Desk.Provider} value=${{ session, ask, askForToken }}>
      <header>
        <a class="brand" href="#"><img src="console/icon.svg" alt="" width="26" height="26" />Book outbound</a>
        ${overview.data?.namespace && html`<span id="namespace">${badge(overview.data.namespace, 'plain')}</span>`}
        ${session && html`<nav><a href=${hashOf('requests')}>Requests</a>${!session.source && html` <a href=${hashOf('warehouses')}>Warehouses</a>`}</nav>`}
        ${session && html`<${SearchBox} query=${params.q ?? ''} />`}
        ${session && account(session, askForToken, () => (forgetToken(), startOver()))}
        <span id="connection">${!isOut && connection(failed, readings[0].isLoading)}</span>
      </header>
      <div id="problems" role="alert">
        ${failed && html`<p>${text(failed.error.message)}${isStale && ` What is shown is from ${clock(failed.at)}.`}</p>`}
        ${overview.data && problemsIn(overview.data)}
      </div>
      <main class=${reading.error && reading.data ? 'stale' : ''} aria-busy=${reading.isLoading}>
        ${isOut && signIn}
        ${session && html`<${View} key=${location.hash} ...${{ params, reading, overview, history, session }} />`}
        ${!isOut && readings[0].isLoading && !readings[0].data && html`<p id="loading" role="status">Loading…</p>`}
      </main>
      ${dialog}
    <//>`;
}

function connection(failed, isLoading) {
  if (failed) return badge('not live', 'bad');
  return isLoading ? badge('loading', 'busy') : badge('live', 'good');
}

guardInput();
followRoutes((route) => render(html`<${App} route=${route} />`, document.body));
