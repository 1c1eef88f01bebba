import { BadInput } from '../input/bad-input.js';

/** A record without the right key has no order among the other records about the same thing. */
export function checkRecordKey(recordKey: string | null, field: string, matches: (key: string) => boolean): void {
  if (!recordKey) throw new BadInput('missing-key', `The record has no key. Its key must be its ${field}.`);
  if (!matches(recordKey)) throw new BadInput('wrong-key', `The key of the record is not its ${field}.`);
}
