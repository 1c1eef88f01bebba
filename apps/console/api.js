import { byId } from './dom.js';

const TOKEN = 'outbound-token';
const READ_PATIENCE_MS = 15_000;

let asking = null;

/** Calls that are refused together share one question. Resolves with whether a token was given. */
function askForToken(reason) {
  const dialog = byId('login');
  const form = dialog.querySelector('form');
  return (asking ??= new Promise((resolve) => {
    const finish = (isGiven) => {
      asking = null;
      form.reset();
      dialog.close();
      resolve(isGiven);
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN, form.elements.token.value.trim());
      finish(true);
    };
    dialog.oncancel = () => finish(false);
    byId('login-reason').textContent = reason;
    dialog.showModal();
  }));
}

function whyRefused(status, token) {
  if (status === 403) return 'This token can only read. Give one from OUTBOUND_API_TOKEN.';
  return token ? 'That token was not accepted.' : 'Give a token from OUTBOUND_API_TOKEN or OUTBOUND_API_READ_TOKEN.';
}

async function call(path, options) {
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const response = await fetch(`console-api/${path}`, {
      signal: options.method === 'GET' ? AbortSignal.timeout(READ_PATIENCE_MS) : null,
      ...options,
      cache: 'no-store',
      headers: { ...options.headers, ...(token && { authorization: `Bearer ${token}` }) },
    }).catch(() => {
      throw new Error('The service does not answer.');
    });
    const { ok, status } = response;
    if (ok) return response.json();
    const problem = await response.json().catch(() => null);
    const needsToken = status === 401 || (status === 403 && token && options.method === 'POST');
    if (needsToken && (token !== sessionStorage.getItem(TOKEN) || (await askForToken(whyRefused(status, token)))))
      continue;
    throw new Error(problem?.detail ?? `The service answered ${status}.`);
  }
}

export const get = (path) => call(path, { method: 'GET' });

export const post = (path, body) =>
  call(path, { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) });
