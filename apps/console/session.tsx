// Who is at the console.
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { get, storeToken, type Failure, type Session } from './api.js';
import { badge, field, onSubmit, text, typed, type Form } from './pieces.js';

export const SESSION = 'console-api/session';

/** A token is kept only once the service has accepted it, so a slip cannot cost the one in use. */
export function TokenForm({
  reason,
  onAccepted,
  children,
}: {
  reason: string;
  onAccepted: () => void;
  children?: ComponentChildren;
}) {
  const [problem, setProblem] = useState<string | null>(null);
  function submit(form: Form) {
    const token = typed(form, 'token');
    return get(SESSION, token).then(
      () => (storeToken(token), onAccepted()),
      ({ status, message }: Failure) => setProblem(status === 401 ? 'That token was not accepted.' : message),
    );
  }
  return (
    <form onSubmit={onSubmit(submit)}>
      <p>{reason}</p>
      {field('Token', 'token', '', { type: 'password', pattern: ' *[!-~]+ *', required: true, autofocus: true })}
      {problem && (
        <p class="notice bad" role="alert">
          {problem}
        </p>
      )}
      <div class="buttons">
        {children}
        <button class="primary">Sign in</button>
      </div>
    </form>
  );
}

export const account = ({ name, source, mayWrite }: Session, askForToken: () => void, signOut: () => void) =>
  name && (
    <span id="account" class="words">
      <span class="muted">{text(name)}</span>
      {source && badge(['only ', text(source)])}
      {!mayWrite && [badge('read-only', 'warn'), <button onClick={askForToken}>Change token</button>]}
      <button onClick={signOut}>Sign out</button>
    </span>
  );
