// Calls to the service, and the token that they carry.
const TOKEN = 'outbound-token';
const READ_PATIENCE_MS = 15_000;

export const storedToken = () => sessionStorage.getItem(TOKEN);
export const storeToken = (token) => sessionStorage.setItem(TOKEN, token);
export const forgetToken = () => sessionStorage.removeItem(TOKEN);

/** Rejects with the service's own words. The error has a `status` if an answer came. */
async function call(path, options, token, silence) {
  const headers = { ...options.headers, ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { ...options, headers, cache: 'no-store' }).catch(() => null);
  const body = await response?.json().catch(() => null);
  if (response?.ok && body) return body;
  if (!response || response.ok) throw new Error(silence);
  const { status } = response;
  throw Object.assign(new Error(body?.detail ?? `The service answered ${status}.`), { status });
}

export const get = (path, token = storedToken()) =>
  call(path, { signal: AbortSignal.timeout(READ_PATIENCE_MS) }, token, 'The service does not answer.');

export const post = (path, body) =>
  call(
    path,
    { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) },
    storedToken(),
    'The service did not answer, so this may or may not have happened.',
  );

// Unlike randomUUID, this works on a page that is not served over HTTPS.
export const newId = () => `console-${crypto.getRandomValues(new BigUint64Array(2)).join('-')}`;
