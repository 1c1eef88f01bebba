/* global document, location, window */
import { get } from './api.js';
import { refreshAttention } from './attention.js';
import { byId, h, hashFor, show, text } from './dom.js';
import { problemsIn, showOverview } from './overview.js';
import { resultCards } from './results.js';

const OVERVIEW_MS = 1_000;
const DETAILS_MS = 3_000;

const searchBox = byId('search').elements.q;
const currentQuery = () => new URLSearchParams(location.hash.slice(1)).get('q')?.trim() ?? '';

function showConnection(tone, label, problems) {
  Object.assign(byId('connection'), { className: `badge ${tone}`, textContent: label });
  show(byId('problems'), problems);
}

async function refreshOverview() {
  try {
    const overview = await get('overview');
    showOverview(overview);
    showConnection('good', 'live', problemsIn(overview));
  } catch (error) {
    showConnection('bad', 'not live', h('p', 'What is shown may be out of date. ', text(error.message)));
  }
}

async function refreshResults() {
  const query = currentQuery();
  if (!query) return show(byId('results'));
  const cards = await get(`search?${new URLSearchParams({ q: query })}`).then(
    (found) => resultCards(query, found),
    (error) => h('section.card', h('p', text(error.message))),
  );
  // The answer to an earlier search may come after a later one's.
  if (query === currentQuery()) show(byId('results'), cards);
}

/** A hidden tab asks nothing. */
async function repeat(milliseconds, refresh) {
  for (;;) {
    if (!document.hidden) await refresh();
    await new Promise((resolve) => setTimeout(resolve, milliseconds));
  }
}

byId('search').addEventListener('submit', (event) => {
  event.preventDefault();
  location.hash = hashFor(searchBox.value.trim());
});
window.addEventListener('hashchange', () => {
  searchBox.value = currentQuery();
  window.scrollTo(0, 0);
  refreshResults();
});
window.addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target.matches('input')) return;
  event.preventDefault();
  searchBox.select();
});

searchBox.value = currentQuery();
repeat(OVERVIEW_MS, refreshOverview);
repeat(DETAILS_MS, refreshResults);
repeat(DETAILS_MS, refreshAttention);
