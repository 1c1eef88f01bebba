// Every action asks first, names what it acts on, and then says what came of it.
import { createContext, type ComponentChildren } from 'preact';
import { useContext, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { onSubmit, type Form, type Tone } from './pieces.js';

export interface Outcome {
  message: ComponentChildren;
  tone?: Tone;
}

export interface Action {
  label: string;
  title: ComponentChildren;
  explanation: string;
  fields?: ComponentChildren;
  run(form: Form): Promise<Outcome>;
}

export const Desk = createContext<{ mayWrite: boolean; ask: (action: Action) => void } | null>(null);

export function Modal({
  title,
  onClose,
  children,
}: {
  title: ComponentChildren;
  onClose: () => void;
  children: ComponentChildren;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby="asked" onClose={onClose}>
      <h2 id="asked">{title}</h2>
      {children}
    </dialog>
  );
}

const focus = (element: HTMLElement | null) => element?.focus();

export const closeButton = (label: string, hasFocus = false) => (
  <button
    type="button"
    ref={hasFocus ? focus : undefined}
    onClick={({ currentTarget }) => currentTarget.closest('dialog')?.close()}
  >
    {label}
  </button>
);

/** The question keeps the action as it was when the button was pressed, whatever the page does meanwhile. */
export function ActionButton({ action, isDisabled }: { action: Action; isDisabled?: boolean }) {
  const desk = useContext(Desk);
  return (
    <button
      type="button"
      class={desk?.mayWrite ? '' : 'locked'}
      disabled={isDisabled}
      onClick={() => desk?.ask(action)}
    >
      {action.label}
    </button>
  );
}

interface QuestionProps {
  action: Action;
  onDone: () => void;
  /** The outcome came after the question was closed. */
  onLate: (outcome: Outcome) => void;
  onClose: () => void;
}

export function Question({ action, onDone, onLate, onClose }: QuestionProps) {
  const { label, title, explanation, fields } = action;
  const [{ isRunning, result, error }, setStage] = useState<{ isRunning?: boolean; result?: Outcome; error?: Error }>(
    {},
  );
  const isOpen = useRef(true);
  useLayoutEffect(() => () => void (isOpen.current = false), []);

  async function submit(form: Form) {
    if (isRunning) return;
    setStage({ isRunning: true });
    const stage = await action.run(form).then(
      (result) => ({ result }),
      (error: Error) => ({ error }),
    );
    if (!isOpen.current) {
      const { message, tone }: Outcome =
        'error' in stage ? { message: stage.error.message, tone: 'bad' } : stage.result;
      return onLate({
        tone,
        message: (
          <>
            <b>{title}:</b> {message}
          </>
        ),
      });
    }
    setStage(stage);
    onDone();
  }

  // After an error the form stays, with what was typed.
  const question = (
    <form onSubmit={onSubmit(submit)}>
      <p>{explanation}</p>
      {fields}
      {error && (
        <p class="notice bad" role="alert" tabindex={-1} ref={focus}>
          {error.message}
        </p>
      )}
      <div class="buttons">
        {isRunning && (
          <span class="muted grow" role="status">
            Waiting for the outcome…
          </span>
        )}
        {closeButton(isRunning || error ? 'Close' : 'Go back')}
        <button class="primary" aria-disabled={isRunning}>
          {label}
        </button>
      </div>
    </form>
  );
  const answer = result && (
    <>
      <p class={`notice ${result.tone ?? 'good'}`} role="status">
        {result.message}
      </p>
      <div class="buttons">{closeButton('Close', true)}</div>
    </>
  );
  return (
    <Modal title={title} onClose={onClose}>
      {answer ?? question}
    </Modal>
  );
}
