import { isUtf8 } from 'node:buffer';
import { pipeline } from 'node:stream';
import iconv from 'iconv-lite';
import { LIMITS } from '../contract/limits.js';
import { excerpt } from '../input/bad-input.js';
import { BadFile } from './bad-file.js';
import type { Bytes } from './bytes.js';
import type { FileOptions } from './options.js';

export const LINE_END = /\r\n|\n|\r/;
const BYTE_ORDER_MARKS = { efbbbf: 'utf-8', fffe0000: 'utf-32le', fffe: 'utf-16le', feff: 'utf-16be' };

/** Checks all of a file against its encoding. The result gives its text in pieces, from the start at each call. */
export async function openText({ head, read }: Bytes, { encoding = null }: FileOptions) {
  if (encoding !== null && !iconv.encodingExists(encoding))
    throw new BadFile(`--encoding ${excerpt(encoding)} is not a known encoding`);
  const decode = (name: string) => pipeline(read(), iconv.decodeStream(name), () => {}) as AsyncIterable<string>;
  const marked = Object.entries(BYTE_ORDER_MARKS).find(([hex]) => head.startsWith(hex))?.[1];
  const used = marked ?? encoding ?? 'utf-8';
  // UTF-8 can hold the replacement character itself, so its lines are judged as bytes. No text has spaced zeros.
  const asBytes = /^utf-?8$/i.test(used);
  const isBroken = (line: string) =>
    /\w\0\w\0/.test(line) || (asBytes ? !isUtf8(Buffer.from(line, 'latin1')) : line.includes('\uFFFD'));
  let row = 0;
  for await (const lines of splitLines(decode(asBytes ? 'latin1' : used))) {
    if (!lines.some((line) => ++row && line.length <= LIMITS.recordBytes && isBroken(line))) continue;
    const fix = marked ? 'as --encoding cannot overrule a byte order mark' : 'or name the encoding with --encoding';
    throw new BadFile(`row ${row} has bytes that are not ${used} text: correct it, ${fix}`, row);
  }
  return () => decode(used);
}

/** Lines in batches. Unlike node:readline, keeps no more of an endless line than shows that it is too long. */
export async function* splitLines(pieces: AsyncIterable<string>): AsyncGenerator<string[]> {
  let open = '';
  let afterReturn = false;
  for await (const piece of pieces) {
    const [rest = '', ...others] = (afterReturn && piece.startsWith('\n') ? piece.slice(1) : piece).split(LINE_END);
    afterReturn = piece.endsWith('\r');
    const lines = [open.length <= LIMITS.recordBytes ? open + rest : open, ...others];
    open = lines.pop() ?? '';
    yield lines;
  }
  yield [open];
}
