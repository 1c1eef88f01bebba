import { BadInput } from '../input/bad-input.js';

/** A fault that puts the whole file in doubt, so that skipping a row does not help. `row` is where reading stopped. */
export class BadFile extends BadInput {
  constructor(
    message: string,
    readonly row = 1,
  ) {
    super('invalid-file', message);
  }
}

/** A flag that can be pasted into a shell, whatever text of the file it holds. */
export const flag = (name: 'column' | 'value', text: string) =>
  `--${name} ${/^[\p{L}\p{N}:=.,/+-]+$/u.test(text) ? text : `'${text.slice(0, 200).replaceAll("'", "'\\''")}'`}`;
