// Who is at the console.
import { useState } from 'preact/hooks';
import { get, storeToken } from './api.js';
import { badge, field, html, onSubmit, text } from './pieces.js';

export const SESSION = 'console-api/session';

/** A token is kept only once the service has accepted it, so a slip cannot cost the one in use. */
export function TokenForm({ reason, onAccepted, children }) {
  const [problem, setProblem] = useState(null);
  async function submit(form) {
    const token = form.get('token').trim();
    try {
      await get(SESSION, token);
      storeToken(token);
      onAccepted();
    } catch (error) {
      setProblem(error.status === 401 ? 'That token was not accepted.' : error.message);
    }
  }
  return html`
    <form onSubmit=${onSubmit(submit)}>
      <p>${reason}</p>
      ${field('Token', 'token', '', { type: 'password', pattern: ' *[!-~]+ *', required: true, autofocus: true })}
      ${problem && html`<p class="notice bad" role="alert">${problem}</p>`}
      <div class="buttons">${children}<button class="primary">Sign in</button></div>
    </form>`;
}

export const account = ({ name, source, mayWrite }, askForToken, signOut) =>
  name &&
  html`
    <span id="account" class="words">
      <span class="muted">${text(name)}</span>
      ${source && badge(['only ', text(source)], 'plain')}
      ${!mayWrite && [badge('read-only', 'warn'), html`<button onClick=${askForToken}>Change token</button>`]}
      <button onClick=${signOut}>Sign out</button>
    </span>`;
