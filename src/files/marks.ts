// A column that is not read may still say that a row is not one copy for sale. Then the user must say what it means.
import { excerpt, invalid } from '../input/bad-input.js';
import { flag } from './bad-file.js';
import { type Cell, NO_VALUE, shownText } from './cell.js';
import { columnFlag, type Columns } from './columns.js';
import { stateOf } from './condition.js';
import { foldName, ONE } from './names.js';

const GONE =
  'sold(?: ?out)?|out ?of ?stock|lost|missing|withdrawn|discarded|damaged?|defect(?:ive)?|on ?loan|checked ?out|' +
  'disposed|reserved|unavailable|not ?(?:for ?(?:sale|loan)|available)|已?(?:售出|售罄|下架|借出)|已售|缺货|[遗丢]失|剔[除旧]|破损|残次';
const [GONE_NAME, GONE_CELL] = [new RegExp(GONE), new RegExp(`(?<![a-z])(?:${GONE})(?![a-z])`, 'i')];
const ON_SALE = /availab|(?:stock|inventory)(?:level|count)?$|onhand|forsale|remaining|^active$|库存$|[在可]售/;
const NO = /^(?:0+(?:[.,]0+)?|no?|false|none|否|无)$/i;

/** Which texts of a column raise a doubt, by its name and by all the `words` in it. */
function doubtUnder(name: string, words: string[], hasQuantity: boolean): (text: string) => boolean {
  if (GONE_NAME.test(name)) return (text) => !NO.test(text) && !/^not \w+$/i.test(text);
  if (/(?<!tax)status$|状态$/.test(name)) return (text) => !/good|available/.test(stateOf(text) ?? '');
  const counts = !hasQuantity && /qty|quantit|copies$|(?:数|存)量/.test(name);
  const isNotOne = (text: string) => NO.test(text) || (/^-?[\d.,]+$/.test(text) && !ONE.test(text));
  if (counts || ON_SALE.test(name)) return (text) => isNotOne(text) || GONE_CELL.test(text);
  // Counts or flags, in any language. Any of them may be the one that means gone.
  const areCodes = words.length < 100 && words.every((word) => /^-?\d+$/.test(word));
  if (areCodes && words.includes('0') && words.length > 1) return () => true;
  // A book may well be called "Lost".
  return (text) => !/tit(?:le|el|re|ulo)|name|handle|[书题品]名|名称/.test(name) && GONE_CELL.test(text);
}

/** The result throws for a row with a doubt, and tells whether the user has said that its text means defective. */
export function marksReader({ titles, unread, indexOf, values }: Columns, wordsAt: (at: number) => string[]) {
  const doubts = unread.map((at) => doubtUnder(foldName(titles[at] ?? ''), wordsAt(at), 'quantity' in indexOf));
  const isDefective = (text: string, at: number, index: number) => {
    if (values.some((it) => it.at === at && it.meaning === text)) return text === 'defective';
    if (NO_VALUE.test(text) || !doubts[index]?.(text)) return false;
    const meaning = `${flag('value', `${titles[at]}:${text}=MEANING`)} with skip, defective or available`;
    const fix = `give ${meaning}, or ${columnFlag('ignore', at, titles)}`;
    throw invalid(`column ${titles[at]}`, `is ${excerpt(text)}, so the row may not be one copy for sale: ${fix}`);
  };
  return (cells: Cell[]) => unread.filter((at, index) => isDefective(shownText(cells[at]), at, index)).length > 0;
}
