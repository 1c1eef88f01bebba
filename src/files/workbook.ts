import { posix } from 'node:path';
import { format, isDateFormat } from 'numfmt';
import { excerpt } from '../input/bad-input.js';
import type { ReadPart, Visit } from './archive.js';
import { type Cell, ENTER_AS_TEXT } from './cell.js';
import { fromSerial } from './dates.js';

/** A spreadsheet keeps 15 digits of a number. */
const FIRST_ROUNDED = 1e15;
/** The ids of the built-in number formats that are dates. The others show no number as a code. */
const DATE_IDS = /^(?:1[4-9]|2[0-27-9]|3[0-6]|4[5-7]|5[0-8])$/;
/** In a number format: its text, spacers and brackets other than a currency's, and all after the first section. */
const LITERALS = /"[^"]*"|[\\_*].|\[(?!\$\p{Sc})[^\]]*\]|;.*/gu;
/** A format that does not pad, and has grouping, decimals, a scale, an exponent or a currency. */
const AMOUNT = /^(?![^#.]*00[^%]*$).*(?:[.,%/]|e[+-]|# #|\p{Sc})/iu;
const AS_DATE = `was turned into a date by a spreadsheet: ${ENTER_AS_TEXT}`;

/** The sheets of a workbook, and what their cells mean. */
export async function readWorkbook(read: ReadPart) {
  const main = (await linksOf(read, '/')).get('officeDocument') ?? 'a workbook';
  const links = await linksOf(read, main);
  const sheets: { name: string; part: string; isHidden: boolean }[] = [];
  const [strings, patterns] = [[] as string[], new Map<string, string>()];
  const styles: { pattern: string; isDate: boolean; isCode: boolean }[] = [];
  let daysAfter1900 = 0;
  const visit: Visit = (element, attributes, text, parent) => {
    const { name = '', state = 'visible', numFmtId = '', formatCode = '', date1904 = '' } = attributes;
    // A copy, since a slice would keep all the XML around it in memory.
    if (element === 'si') strings.push(Buffer.from(text).toString());
    else if (element === 'workbookPr' && /1|true/.test(date1904)) daysAfter1900 = 1462;
    else if (parent === 'numFmts') patterns.set(numFmtId, formatCode);
    else if (parent === 'cellXfs') {
      const pattern = patterns.get(numFmtId) ?? (DATE_IDS.test(numFmtId) ? 'd' : 'General');
      const isCode = pattern !== 'General' && !AMOUNT.test(pattern.replace(LITERALS, ''));
      styles.push({ pattern, isCode, isDate: isDateFormat(pattern) });
    } else if (parent === 'sheets') {
      const [, id = ''] = Object.entries(attributes).find(([key]) => key.endsWith(':id')) ?? [];
      sheets.push({ name, part: links.get(id) ?? name, isHidden: state !== 'visible' });
    }
  };
  for (const part of [main, links.get('styles'), links.get('sharedStrings')]) if (part) await read(part, visit);

  /** A cell as the user sees it, except that a number keeps all its digits and is not dressed as an amount. */
  function cellOf({ t: type = 'n', s = '0' }: Record<string, string>, stored: string): Cell {
    const { pattern = '', isDate, isCode } = styles[Number(s)] ?? {};
    const text = type === 's' ? strings[Number(stored)] : type === 'b' ? String(/1|true/.test(stored)) : stored;
    if (text === undefined) return { fault: 'points to a text that the workbook lacks: enter it again' };
    const number = type === 'n' ? Number(text) : NaN;
    if (Number.isNaN(number)) return text && pattern !== '@' && pattern.includes('@') ? shown(pattern, text) : text;
    if (isDate) return { fault: AS_DATE, date: new Date(fromSerial(number + daysAfter1900)).toJSON()?.slice(0, -1) };
    if (number >= FIRST_ROUNDED) return number.toExponential();
    return isCode && Number.isInteger(number) ? shown(pattern, number) : String(number);
  }
  return { sheets, cellOf };
}

/** The parts that one refers to, by id and by type. */
async function linksOf(read: ReadPart, owner: string) {
  const [{ dir, base }, links] = [posix.parse(owner), new Map<string, string>()];
  await read(posix.join(dir, '_rels', `${base}.rels`), (_, { Id = '', Type = '', Target = '' }) => {
    for (const key of [Id, posix.basename(Type)]) links.set(key, posix.resolve(dir, Target.replaceAll('\\', '/')));
  });
  return links;
}

function shown(pattern: string, value: string | number): Cell {
  const text = format(pattern, value, { nbsp: false, throws: false, invalid: '\0' }).trim();
  if (text !== '\0') return text || String(value);
  return /00|"/.test(pattern) ? { fault: `has the unknown format ${excerpt(pattern)}: make it text` } : String(value);
}
