import iconv from 'iconv-lite';
import { excerpt } from '../input/bad-input.js';
import { BadFile } from './bad-file.js';
import { type Bytes, firstChunk } from './bytes.js';

export interface TextOptions {
  /** Any name that iconv-lite knows. Needed only for what is not UTF-8, UTF-16 or GBK. A byte order mark overrules it. */
  encoding?: string | null;
}

export const LINE_END = /\r\n|\n|\r/;

const REPLACEMENT = '\uFFFD';
const BYTE_ORDER_MARKS = [
  ['efbbbf', 'utf-8'],
  ['fffe0000', 'utf-32le'],
  ['fffe', 'utf-16le'],
  ['feff', 'utf-16be'],
] as const;

/** The text of a file, in pieces. All of it is checked against its encoding before the first piece. */
export async function* readText(bytes: Bytes, { encoding = null }: TextOptions): AsyncGenerator<string> {
  if (encoding !== null && !iconv.encodingExists(encoding)) {
    throw new BadFile(`--encoding ${excerpt(encoding)} is not a known encoding`);
  }
  const head = await firstChunk(bytes);
  const mark = head.toString('hex', 0, 4);
  const known = BYTE_ORDER_MARKS.find(([hex]) => mark.startsWith(hex))?.[1] ?? encoding ?? unmarkedUtf16(head);
  if (known !== null && !(await isValid(bytes, known))) {
    throw new BadFile(`the file has bytes that are not ${known} text: save it again as UTF-8`);
  }
  yield* decode(bytes, known ?? (await utf8OrGbk(bytes)));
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

async function utf8OrGbk(bytes: Bytes): Promise<string> {
  if (await isValid(bytes, 'utf-8')) return 'utf-8';
  if (await readsAsChinese(bytes)) return 'gb18030';
  throw new BadFile(
    'the file is not UTF-8, UTF-16 or plainly GBK text: save it as UTF-8, or name its encoding, as in --encoding windows-1252',
  );
}

async function isValid(bytes: Bytes, encoding: string): Promise<boolean> {
  if (!/^utf-?8$/i.test(encoding)) {
    for await (const text of decode(bytes, encoding)) if (text.includes(REPLACEMENT)) return false;
    return true;
  }
  // UTF-8 can hold the replacement character itself.
  const decoder = new TextDecoder('utf-8', { fatal: true });
  try {
    for await (const chunk of bytes()) decoder.decode(chunk, { stream: true });
    decoder.decode();
    return true;
  } catch (error) {
    if (error instanceof TypeError) return false;
    throw error;
  }
}

/** "Müller" in Windows-1252 is valid GBK too, but gives a rare character. Chinese consists mostly of common ones. */
async function readsAsChinese(bytes: Bytes): Promise<boolean> {
  const common = commonChinese();
  let balance = 0;
  for await (const text of decode(bytes, 'gb18030')) {
    if (text.includes(REPLACEMENT)) return false;
    for (const char of text.match(/\P{ASCII}/gu) ?? []) balance += common.has(char) ? 1 : -2;
  }
  return balance >= 0;
}

/** The punctuation and the 3,755 first-level characters of GB 2312. */
function commonChinese(): Set<string> {
  const codes: number[] = [];
  for (let lead = 0xa1; lead <= 0xd7; lead++) {
    if (lead > 0xa3 && lead < 0xb0) continue;
    for (let trail = 0xa1; trail <= 0xfe; trail++) codes.push(lead, trail);
  }
  return new Set(iconv.decode(Buffer.from(codes), 'gb18030'));
}
