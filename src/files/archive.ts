import { SaxesParser } from 'saxes';
import { type Entry, openPromise, type ZipFile } from 'yauzl';
import { excerpt } from '../input/bad-input.js';
import { BadFile } from './bad-file.js';

const MAX_UNPACKED_BYTES = 500_000_000;
/** A sheet packs about ten to one, and a very monotonous one a hundred to one. */
const MAX_RATIO = 250;
/** Longer than any field, so only a text that is not read is cut. */
const MAX_TEXT = 400;
export const tooLarge = (how: string) => new BadFile(`the workbook ${how}: save its sheet as CSV, which has no limit`);
const unescaped = (_: string, hex: string) => String.fromCharCode(parseInt(hex, 16));

/** Told of each element at its end. Names have no prefix. `text` is all that the present cell or string says. */
export type Visit = (name: string, attributes: Record<string, string>, text: string, parent?: string) => void;
export type ReadPart = (name: string, visit: Visit) => Promise<void>;

/** Lets `work` stream the XML parts of a zip archive. */
export async function withArchive<Result>(path: string, work: (read: ReadPart) => Promise<Result>): Promise<Result> {
  let opened: ZipFile | undefined;
  try {
    const zip = (opened = await openPromise(path, { autoClose: false }));
    const parts = new Map<string, Entry>();
    // The directory states each size, and yauzl stops at a part that outgrows it.
    const limit = Math.min(MAX_UNPACKED_BYTES, MAX_RATIO * zip.fileSize);
    let unpacked = 0;
    for await (const entry of zip.eachEntry()) parts.set(`/${entry.fileName.toLowerCase()}`, entry);
    return await work(async (name, visit) => {
      const part = parts.get(name.toLowerCase());
      if (!part) throw new Error(`it lacks ${name}`);
      if ((unpacked += part.uncompressedSize) > limit) throw tooLarge(`unpacks to more than ${limit} bytes`);
      await readXml((await zip.openReadStreamPromise(part)).setEncoding('utf8'), visit);
    });
  } catch (error) {
    if (error instanceof BadFile) throw error;
    const cause = excerpt(error instanceof Error ? error.message : String(error), 80);
    throw new BadFile(`the file is a damaged workbook or another kind of archive (${cause}): save it as xlsx or CSV`);
  } finally {
    opened?.close();
  }
}

async function readXml(pieces: AsyncIterable<string>, visit: Visit): Promise<void> {
  const parser = new SaxesParser();
  const open: string[] = [];
  let text = '';
  parser.on('opentag', ({ name }) => {
    open.push((name = name.slice(name.indexOf(':') + 1)));
    if (name === 'c' || name === 'si') text = '';
  });
  // A phonetic guide, rPh, is no part of the text.
  const isText = () => open.at(-1) === 'v' || (open.at(-1) === 't' && open.at(-2) !== 'rPh');
  const add = (more: string) => (text = (text + more.replace(/_x([\da-f]{4})_/gi, unescaped)).slice(0, MAX_TEXT));
  for (const event of ['text', 'cdata'] as const) parser.on(event, (more) => isText() && add(more));
  parser.on('closetag', ({ attributes }) => visit(open.pop() ?? '', attributes, text, open.at(-1)));
  for await (const piece of pieces) parser.write(piece);
  parser.close();
}
