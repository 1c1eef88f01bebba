// Every action asks first, names what it acts on, and then says what came of it.
import { createContext } from 'preact';
import { useContext, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { html, onSubmit } from './pieces.js';

/** `{ session, ask(action), askForToken() }` */
export const Desk = createContext(null);

export function Modal({ title, onClose, children }) {
  const dialog = useRef(null);
  useLayoutEffect(() => dialog.current.showModal(), []);
  return html`<dialog ref=${dialog} aria-labelledby="asked" onClose=${onClose}><h2 id="asked">${title}</h2>${children}</dialog>`;
}

export const closeButton = (label, attributes) =>
  html`<button type="button" onClick=${({ target }) => target.closest('dialog').close()} ...${attributes}>${label}</button>`;

/**
 * An action is `{ label, title, explanation, fields, run }`. `run` takes the form's data, and gives `{ message, tone }`.
 * The question keeps the action as it was when the button was pressed, whatever the page does meanwhile.
 */
export function ActionButton({ action }) {
  const { session, ask, askForToken } = useContext(Desk);
  const press = () => (session.mayWrite ? ask(action) : askForToken());
  return html`<button type="button" class=${session.mayWrite ? '' : 'locked'} onClick=${press}>${action.label}</button>`;
}

const focus = (element) => element?.focus();

export function Question({ action: { label, title, explanation, fields, run }, onDone, onClose }) {
  const [{ isRunning, result, error }, setStage] = useState({});
  async function submit(form) {
    if (isRunning) return;
    setStage({ isRunning: true });
    setStage(
      await run(form).then(
        (result) => ({ result }),
        (error) => ({ error }),
      ),
    );
    onDone();
  }
  // After an error the form stays, with what was typed.
  const question = html`
    <form onSubmit=${onSubmit(submit)}>
      <p>${explanation}</p>
      ${fields}
      ${error && html`<p class="notice bad" role="alert" tabindex="-1" ref=${focus}>${error.message}</p>`}
      <div class="buttons">
        ${isRunning && html`<span class="muted grow" role="status">Waiting for the outcome…</span>`}
        ${closeButton(isRunning || error ? 'Close' : 'Go back')}
        <button class="primary" aria-disabled=${isRunning}>${label}</button>
      </div>
    </form>`;
  const answer =
    result &&
    html`
    <p class="notice ${result.tone ?? 'good'}" role="status">${result.message}</p>
    <div class="buttons">${closeButton('Close', { ref: focus })}</div>`;
  return html`<${Modal} title=${title} onClose=${onClose}>${answer || question}<//>`;
}

/** Two things that no single component can see to. */
export function guardInput() {
  // The second click of a double click would land on whatever the first has put there.
  const dropRepeat = (event) => {
    if (event.detail < 2 || !event.target.closest('button')) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener('click', dropRepeat, { capture: true });

  // When what has the focus goes, as a row that was dealt with does, its card takes it.
  let focused, card;
  addEventListener('focusin', ({ target }) => ([focused, card] = [target, target.closest('.card') ?? card]));
  new MutationObserver(() => {
    if (focused?.isConnected === false && document.activeElement === document.body)
      card?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
