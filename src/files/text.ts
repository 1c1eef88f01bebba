import { isUtf8 } from 'node:buffer';
import iconv from 'iconv-lite';
import { LIMITS } from '../contract/limits.js';
import { excerpt } from '../input/bad-input.js';
import { BadFile } from './bad-file.js';
import { type Bytes, firstChunk } from './bytes.js';
import type { FileOptions } from './options.js';

/** The text of a file in pieces, from its start at each call. */
export type Text = () => AsyncGenerator<string>;

export const LINE_END = /\r\n|\n|\r/;
const UTF_8 = /^utf-?8$/i;
const BYTE_ORDER_MARKS = { efbbbf: 'utf-8', fffe0000: 'utf-32le', fffe: 'utf-16le', feff: 'utf-16be' };
/** The bytes of a run of GBK characters, with an ASCII letter that touches it. */
const GBK_WORD = /[a-zA-Z]?(?:[\x81-\xfe].)+[a-zA-Z]?/g;
/** The punctuation and the 3,755 first-level characters of GB 2312. */
const COMMON_CHINESE = /[\xa1-\xa3\xb0-\xd7][\xa1-\xfe]/;
/** A broken byte, or a phonetic sign, a lone accent or an archaic letter, which stock files hardly have. */
const ODD_IN_UTF_8 = /[\u0328-\u036f\u0591-\u05c7\u01b1-\u02ff\u03cf-\u03ff\u0460-\u048f\uFFFD]/;

/** Checks all of the file against its encoding. */
export async function openText(bytes: Bytes, { encoding = null, onNotice }: FileOptions): Promise<Text> {
  if (encoding !== null && !iconv.encodingExists(encoding)) {
    throw new BadFile(`--encoding ${excerpt(encoding)} is not a known encoding`);
  }
  const head = await firstChunk(bytes);
  const marked = Object.entries(BYTE_ORDER_MARKS).find(([hex]) => head.toString('hex', 0, 4).startsWith(hex))?.[1];
  const known = marked ?? encoding ?? unmarkedUtf16(head);
  const row = await firstBrokenRow(bytes, known ?? 'utf-8');
  if (row !== null && (known !== null || !(await readsAsChinese(bytes)))) {
    const fix = marked ? 'as --encoding cannot overrule a byte order mark' : 'or name the encoding with --encoding';
    throw new BadFile(`row ${row} has bytes that are not ${known ?? 'utf-8'} text: correct it, ${fix}`, row);
  }
  const used = known ?? (row === null ? 'utf-8' : 'gb18030');
  if (!UTF_8.test(used)) onNotice?.(`Reading the file as ${known ?? 'GBK. If that is wrong, give --encoding'}.`);
  return () => decode(bytes, used);
}

async function* decode(bytes: Bytes, encoding: string): AsyncGenerator<string> {
  const decoder = iconv.getDecoder(encoding);
  for await (const chunk of bytes()) yield decoder.write(chunk);
  yield decoder.end() ?? '';
}

/** Our files are mostly ASCII, so in UTF-16 most of every second byte is zero. */
function unmarkedUtf16(head: Buffer): string | null {
  const zerosAt = (parity: number) => head.filter((byte, index) => byte === 0 && index % 2 === parity).length;
  if (zerosAt(1) > head.length / 4) return 'utf-16le';
  return zerosAt(0) > head.length / 4 ? 'utf-16be' : null;
}

async function firstBrokenRow(bytes: Bytes, encoding: string): Promise<number | null> {
  // UTF-8 can hold the replacement character itself, so its lines are judged as bytes.
  const asBytes = UTF_8.test(encoding);
  const isBroken = (text: string) => (asBytes ? !isUtf8(Buffer.from(text, 'latin1')) : text.includes('\uFFFD'));
  let row = 1;
  for await (const lines of splitLines(decode(bytes, asBytes ? 'latin1' : encoding))) {
    const at = lines.findIndex((line) => line.length <= LIMITS.recordBytes && isBroken(line));
    if (at >= 0) return row + at;
    row += lines.length;
  }
  return null;
}

/** "Müller" in Windows-1252 is valid GBK too, but gives a rare character. Chinese consists mostly of common ones. */
async function readsAsChinese(bytes: Bytes): Promise<boolean> {
  let balance = 0;
  for await (const lines of splitLines(decode(bytes, 'latin1'))) {
    for (const word of lines.join('\n').match(GBK_WORD) ?? []) {
      const score = word.match(/[\x81-\xfe]./g)?.reduce((sum, it) => sum + (COMMON_CHINESE.test(it) ? 1 : -2), 0) ?? 0;
      const asUtf8: string[] = String(Buffer.from(word, 'latin1')).match(/\P{ASCII}/gu) ?? [];
      const odd = asUtf8.filter((char) => ODD_IN_UTF_8.test(char)).length;
      // What is mostly UTF-8 speaks against GBK. Chinese may be so by chance, as 小说 is, but then has odd letters.
      if (asUtf8.includes('\uFFFD') ? odd * 2 < asUtf8.length : /[a-z]/i.test(word)) balance -= 2;
      else balance += odd > 0 ? score : Math.min(score, 0);
    }
  }
  return balance >= 0 && (await firstBrokenRow(bytes, 'gb18030')) === null;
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
