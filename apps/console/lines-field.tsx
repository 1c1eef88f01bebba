// The lines of an amend, each checked at its own fields.
import type { ComponentProps } from 'preact';
import { useState } from 'preact/hooks';
import type { DeskView } from './api.js';
import type { Form } from './pieces.js';
import { copies } from './words.js';

type Line = DeskView['coming']['lines'][number];

/** A line as it is being typed. */
interface Draft {
  isbn: string;
  quantity: string;
  grades: string;
  sns: string[];
}

const draftOf = ({ isbn, quantity, grades, sns }: Line): Draft => ({
  isbn,
  quantity: String(quantity),
  grades: grades.join(', '),
  sns,
});

export const splitNames = (text: string) => text.split(',').flatMap((name) => name.trim() || []);

/** With a problem, the browser keeps the form from being sent, and points at the field. */
function Checked({ label, problem, ...input }: { label: string; problem?: string | false } & ComponentProps<'input'>) {
  const [wasSent, setSent] = useState(false);
  const isShown = Boolean(problem) && wasSent;
  return (
    <div>
      <label>
        {label}
        <input
          {...input}
          autocomplete="off"
          aria-invalid={isShown}
          ref={(it) => it?.setCustomValidity(problem || '')}
          onInvalid={() => setSent(true)}
        />
      </label>
      {isShown && (
        <small class="wrong" role="alert">
          {problem}
        </small>
      )}
    </div>
  );
}

export function LinesField({ lines }: { lines: Line[] }) {
  const [drafts, setDrafts] = useState(lines.map(draftOf));
  function row(draft: Draft, index: number) {
    const { isbn, sns } = draft;
    const [quantity, named] = [Number(draft.quantity), lines[index]?.sns ?? []];
    const edit = (changes: Partial<Draft>) =>
      setDrafts((all) => all.with(index, { ...(all[index] ?? draft), ...changes }));
    const bound = (name: 'isbn' | 'quantity' | 'grades') => ({
      value: draft[name],
      onInput: ({ currentTarget }: Event) => edit({ [name]: (currentTarget as HTMLInputElement).value }),
    });
    const toggle = (sn: string) => edit({ sns: named.filter((it) => sns.includes(it) !== (it === sn)) });
    const excess =
      quantity > 0 && sns.length > quantity && `It names ${copies(sns.length)}. Untick ${sns.length - quantity}.`;
    return (
      <>
        <div class="fields line">
          <Checked
            label="ISBN"
            readonly={index < lines.length}
            problem={quantity > 0 && !isbn.trim() && 'Give an ISBN, or a quantity of 0.'}
            {...bound('isbn')}
          />
          <Checked label="Quantity" type="number" min={0} required problem={excess} {...bound('quantity')} />
          <Checked label="Grades" placeholder="any" {...bound('grades')} />
        </div>
        {named.length > 0 && (
          <div class="words" role="group" aria-label={`Copies of ${isbn} that must be among them`}>
            {named.map((sn) => (
              <label class="check">
                <input type="checkbox" checked={sns.includes(sn)} onChange={() => toggle(sn)} />
                <bdi class="id">{sn}</bdi>
              </label>
            ))}
          </div>
        )}
      </>
    );
  }
  const edited = drafts
    .map(({ isbn, quantity, sns, grades }) => ({
      isbn: isbn.trim(),
      quantity: Number(quantity),
      sns,
      grades: splitNames(grades),
    }))
    .filter(({ quantity }) => quantity > 0);
  return (
    <fieldset>
      <legend>
        Lines <small>a quantity of 0 removes one</small>
      </legend>
      {drafts.map(row)}
      <input type="hidden" name="lines" value={JSON.stringify(edited)} />
      <button type="button" onClick={() => setDrafts([...drafts, { isbn: '', quantity: '1', grades: '', sns: [] }])}>
        Add a line
      </button>
    </fieldset>
  );
}

/** Undefined if nothing was edited. */
export function editedLines(form: Form, before: Line[]): Line[] | undefined {
  const lines = JSON.parse(form.get('lines') ?? '[]') as Line[];
  return JSON.stringify(lines.map(draftOf)) === JSON.stringify(before.map(draftOf)) ? undefined : lines;
}
