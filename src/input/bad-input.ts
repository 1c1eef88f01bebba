export type BadInputReason =
  | 'empty-record'
  | 'missing-key'
  | 'wrong-key'
  | 'invalid-json'
  | 'invalid-avro'
  | 'unknown-schema'
  | 'incompatible-schema'
  | 'invalid-file'
  | 'limit-exceeded'
  | 'missing-field'
  | 'unknown-field'
  | 'invalid-field'
  | 'invalid-isbn';

/** Input that no retry can make good. The message is safe to log and to send back. */
export class BadInput extends Error {
  override readonly name = 'BadInput';

  constructor(
    readonly reason: BadInputReason,
    message: string,
  ) {
    super(message);
  }
}

/** The start of a user's text, in quotes, with everything escaped that could break or disguise a line. */
export function excerpt(text: string, length = 40): string {
  const start = text.length > length ? `${text.slice(0, length)}…` : text;
  return JSON.stringify(start).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (char) => {
    return `\\u{${char.codePointAt(0)?.toString(16)}}`;
  });
}

/** Null for input that the reader refuses. */
export function unlessBad<Value>(read: () => Value): Value | null {
  try {
    return read();
  } catch (error) {
    if (error instanceof BadInput) return null;
    throw error;
  }
}

export const invalid = (field: string, cause: string) => new BadInput('invalid-field', `${field} ${cause}`.trim());
export const missing = (field: string) => new BadInput('missing-field', `${field} is required`.trim());
export const overLimit = (field: string, limit: number, unit: string) =>
  new BadInput('limit-exceeded', `${field} has more than ${limit} ${unit}`.trim());
