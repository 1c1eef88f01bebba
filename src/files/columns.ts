import { excerpt } from '../input/bad-input.js';
import { BadFile } from './bad-file.js';

export type Cell = string | Date;

/** Rows are numbered from 1, as a spreadsheet shows them. */
export interface Row {
  row: number;
  cells: Cell[];
}

/** The header is looked for in this many rows, below titles and export details. */
export const HEADER_ROWS = 50;

/** Folded column names, in ranks. A column of an earlier rank is preferred, and two of the same rank compete. */
const NAMES = {
  // One rank, since any of them may also head a column that only numbers the rows.
  sn: ['sn serialnumber serialno serialnum serialnr serial sn码 sn号 序列号 唯一码'],
  isbn: ['isbn', 'isbn13', 'isbn10', 'isbnnumber isbnno isbncode isbn号 isbn码', '书号 国际标准书号', 'ean ean13'],
  condition: [
    'condition cond conditioncode conditiongrade physicalcondition quality 品相 品质 成色 质量状态',
    'status 状态',
  ],
  warehouse: ['warehouse warehouseid warehousecode 仓库 仓库编码', 'warehousename 仓库名称'],
  receivedAt: [
    'receivedat receivedon received receiveddate datereceived receiptdate 入库时间 入库日期',
    'receivedtime 收货时间 收货日期',
    'date 日期',
  ],
  supplier: [
    'supplier supplierid suppliercode vendor vendorid 供应商 供应商编码 供货商',
    'suppliername vendorname 供应商名称',
  ],
  quantity: [
    'quantity qty copies count units pcs 数量 册数',
    'quantityreceived qtyreceived receivedquantity receivedqty 入库数量 收货数量',
    'quantityonhand qtyonhand onhand stockquantity stockqty 库存数量',
  ],
};

/** "Book Condition" is the condition, but "Book Date" is not when the copy was received. */
const SUBJECT = /^(?:book|copy|item|product|unit(?!s$)|图书|书籍|商品)(?!date$|日期$)/;

export type Field = keyof typeof NAMES;

const FIELDS = Object.keys(NAMES) as Field[];

/** Without case, width, spacing and punctuation. */
export const fold = (text: string) =>
  text
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');

/** A remark in brackets, as in "Received (UTC)", is no part of the name. */
const foldName = (cell: Cell) => fold(String(cell).replace(/(?<!^)[(（][^()（）]*[)）]\s*$/, '')).replace(SUBJECT, '');

/** The indexes of the columns that have the best claim to a field. */
function claimsTo(field: Field, names: string[]): number[] {
  for (const rank of NAMES[field]) {
    const known = rank.split(' ');
    const indexes = names.flatMap((name, index) => (known.includes(name) ? index : []));
    if (indexes.length > 0) return indexes;
  }
  return [];
}

export function isHeader(cells: Cell[]): boolean {
  const names = cells.map(foldName);
  return claimsTo('sn', names).length > 0 && claimsTo('isbn', names).length > 0;
}

export const noHeader = () =>
  new BadFile(
    `no header with the columns sn and isbn is in the first ${HEADER_ROWS} rows: add one, or rename the columns`,
  );

export interface Columns {
  indexOf: Partial<Record<Field, number>>;
  /** Up to the last column that has a name. */
  width: number;
  ignored: string[];
}

export function readColumns({ row, cells }: Row): Columns {
  const names = cells.map(foldName);
  const titles = cells.map((cell) => String(cell).trim());
  const column = (index: number) => `${index + 1} (${excerpt(titles[index] ?? '')})`;
  const indexOf: Columns['indexOf'] = {};
  for (const field of FIELDS) {
    const [first, second] = claimsTo(field, names);
    if (first === undefined) continue;
    if (second !== undefined) {
      throw new BadFile(
        `columns ${column(first)} and ${column(second)} could both be ${field}: rename or remove one`,
        row,
      );
    }
    indexOf[field] = first;
  }
  const used = Object.values(indexOf);
  return {
    indexOf,
    width: titles.findLastIndex((title) => title !== '') + 1,
    ignored: titles.filter((title, index) => title !== '' && !used.includes(index)),
  };
}
