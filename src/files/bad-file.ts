import { BadInput } from '../input/bad-input.js';

/** A fault that puts the whole file in doubt, so that skipping a row does not help. */
export class BadFile extends BadInput {
  constructor(
    message: string,
    /** Where reading stopped. */
    readonly row = 1,
  ) {
    super('invalid-file', message);
  }
}
