// The frame: who is signed in, which page is shown, and whether it is up to date.
import { render, type ComponentChildren } from 'preact';
import { useEffect, useLayoutEffect, useReducer, useState } from 'preact/hooks';
import { forgetToken, type Overview, type Session } from './api.js';
import { worklistPage } from './attention.js';
import { closeButton, Desk, Modal, Question, type Action, type Outcome } from './dialog.js';
import { useHistory } from './history.js';
import { dropDoubleClicks, keepFocus } from './input.js';
import { listPage } from './list.js';
import { forgetAnswers, useLive, type Reading } from './live.js';
import { overviewPage, problemsIn } from './overview.js';
import type { Page } from './page.js';
import { badge, Card, text } from './pieces.js';
import { resultsPage } from './results.js';
import { followRoutes, hashOf, queryOf, type Route } from './route.js';
import { SearchBox } from './search-box.js';
import { account, SESSION, TokenForm } from './session.js';
import { warehousesPage } from './warehouses.js';
import { clock } from './words.js';

const OVERVIEW_MS = 1_000;
const PAGE_MS = 3_000;

const PAGES = new Map<string, Page<unknown>>([
  ['search', resultsPage],
  ['attention', worklistPage],
  ['requests', listPage],
  ['warehouses', warehousesPage],
]);

/** Nothing that one token has read stays for the next, or for a browser that brings the page back from its cache. */
function App({ route }: { route: Route }) {
  const [visit, nextVisit] = useReducer<number, void>((count) => count + 1, 0);
  const startOver = () => (forgetAnswers(), nextVisit());
  useEffect(() => addEventListener('pagehide', startOver), []);
  return <Console key={visit} route={route} startOver={startOver} />;
}

function Console({ route, startOver }: { route: Route; startOver: () => void }) {
  const { name, params } = route;
  // A turn ends with each action, after which everything is read again.
  const [turn, nextTurn] = useReducer<number, void>((count) => count + 1, 0);
  const [dialog, setDialog] = useState<ComponentChildren>(null);
  const [late, setLate] = useState<Outcome[]>([]);
  const signedIn = useLive<Session>(SESSION, 10 * PAGE_MS, turn);
  const session = signedIn.data;
  // A source's token sees its own requests, and nothing of the whole.
  const page: Page<unknown> = PAGES.get(name) ?? (session?.source ? listPage : overviewPage);
  const overview = useLive<Overview>(session && !session.source ? 'console-api/overview' : null, OVERVIEW_MS, turn);
  const reading = useLive(session ? `${page.path}?${queryOf(params)}` : null, PAGE_MS, turn, page.forLater);

  const history = useHistory(overview.data);

  const isOut = signedIn.error?.status === 401;
  const isRevoked = reading.error?.status === 401;
  useEffect(() => void (isRevoked && startOver()), [isRevoked]);
  const title = isOut ? 'Sign in' : page.title(params, reading.data);
  useLayoutEffect(() => void (document.title = `${title} · Book outbound`), [title]);

  const onClose = () => setDialog(null);
  useLayoutEffect(onClose, [route]);
  const askForToken = () =>
    setDialog(
      <Modal title="This token can only read" onClose={onClose}>
        <TokenForm reason="Give a read-write token to act." onAccepted={startOver}>
          {closeButton('Cancel')}
        </TokenForm>
      </Modal>,
    );
  const onLate = (outcome: Outcome) => setLate((others) => [...others, outcome]);
  const mayWrite = session?.mayWrite ?? false;
  const ask = (action: Action) =>
    mayWrite
      ? setDialog(<Question action={action} onDone={nextTurn} onLate={onLate} onClose={onClose} />)
      : askForToken();

  const main: Reading<unknown> = session ? reading : signedIn;
  const refusal = reading.error && reading.error.status < 500 ? reading.error : null;
  const failed = isOut ? undefined : [main, overview].find(({ error }) => error && error !== refusal);
  return (
    <Desk.Provider value={{ mayWrite, ask }}>
      <header>
        <a class="brand" href="#">
          <img src="console/icon.svg" alt="" width="26" height="26" />
          Book outbound
        </a>
        {overview.data?.namespace && <span id="namespace">{badge(overview.data.namespace, 'plain')}</span>}
        {session && (
          <nav>
            <a href={hashOf('requests')}>Requests</a> {!session.source && <a href={hashOf('warehouses')}>Warehouses</a>}
          </nav>
        )}
        {session && <SearchBox query={params.q ?? ''} />}
        {session && account(session, askForToken, () => (forgetToken(), startOver()))}
        <span id="connection">{!isOut && connection(Boolean(failed), main.isLoading)}</span>
      </header>
      <main class={reading.error && reading.data ? 'stale' : ''} aria-busy={reading.isLoading}>
        {isOut && (
          <Card id="sign-in" title="Sign in">
            <TokenForm reason="Give one of the service's API tokens." onAccepted={startOver} />
          </Card>
        )}
        {refusal && (
          <p id="refusal" class="card notice warn" role="alert">
            {text(refusal.message)}
          </p>
        )}
        {session && <page.View key={location.hash} {...{ params, reading, overview, history, session }} />}
        {!isOut && main.isLoading && !main.data && (
          <p id="loading" role="status">
            Loading…
          </p>
        )}
      </main>
      <div id="notices">
        <div id="outcomes" role="status">
          {late.map((outcome) => (
            <p class={`notice ${outcome.tone ?? 'good'}`}>
              {outcome.message} <button onClick={() => setLate(late.filter((other) => other !== outcome))}>OK</button>
            </p>
          ))}
        </div>
        <div id="problems" role="alert">
          {failed && (
            <p>
              {text(failed.error?.message)}
              {failed.at && ` What is shown is from ${clock(failed.at)}.`}
            </p>
          )}
          {overview.data && problemsIn(overview.data)}
        </div>
      </div>
      {dialog}
    </Desk.Provider>
  );
}

function connection(hasFailed: boolean, isLoading: boolean) {
  if (hasFailed) return badge('not live', 'bad');
  return isLoading ? badge('loading', 'busy') : badge('live', 'good');
}

dropDoubleClicks();
keepFocus();
followRoutes((route) => render(<App route={route} />, document.body));
