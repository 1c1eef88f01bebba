import { isUtf8 } from 'node:buffer';
import { BadInput } from './bad-input.js';

/** Far deeper than any record of ours, and far below what overflows the stack of a recursive reader. */
export const MAX_DEPTH = 32;

export const tooDeep = () => new BadInput('limit-exceeded', `the record is nested more than ${MAX_DEPTH} levels deep`);

export const protoKey = () => new BadInput('invalid-field', 'the record must not have the key "__proto__"');

/** Parses text, or UTF-8 with an optional byte order mark, into a value that is safe to walk and to copy. */
export function parseJson(source: string | Buffer): unknown {
  if (typeof source !== 'string' && !isUtf8(source)) throw new BadInput('invalid-json', 'the record is not UTF-8 text');
  const text = source.toString();
  let value: unknown;
  try {
    value = JSON.parse(text.startsWith('\uFEFF') ? text.slice(1) : text);
  } catch (error) {
    // The parser's own message quotes the text, which may be an address.
    const place = / at position \d+/.exec(String(error))?.[0] ?? '';
    throw new BadInput('invalid-json', `the record is not valid JSON${place}`);
  }
  checkNesting(value, 1);
  return value;
}

function checkNesting(value: unknown, depth: number): void {
  if (typeof value !== 'object' || value === null) return;
  if (depth > MAX_DEPTH) throw tooDeep();
  if (Object.hasOwn(value, '__proto__')) throw protoKey();
  for (const child of Array.isArray(value) ? value : Object.values(value)) checkNesting(child, depth + 1);
}
