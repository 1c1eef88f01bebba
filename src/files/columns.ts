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

/** Folded column names. When a file has two for one field, the earlier in its list is used. */
const NAMES = {
  sn: 'sn serialnumber serialno serialnum serialnr serial sn码 sn号 序列号 唯一码',
  isbn: 'isbn isbn13 isbn10 isbnnumber isbnno isbncode isbn号 isbn码 书号 国际标准书号 ean ean13',
  condition: 'condition quality 品相 品质 成色 质量状态 status 状态',
  warehouse: 'warehouse warehouseid warehousecode warehousename 仓库 仓库编码 仓库名称',
  receivedAt:
    'receivedat receivedon received receiveddate datereceived receivedtime receiptdate 入库时间 入库日期 收货时间 收货日期 date 日期',
  supplier:
    'supplier supplierid suppliercode suppliername vendor vendorid vendorname 供应商 供应商编码 供应商名称 供货商',
};

export type Field = keyof typeof NAMES;

const FIELDS = Object.keys(NAMES) as Field[];

/** Without case, width, spacing and punctuation. */
export const fold = (text: string) =>
  text
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');

/** A remark in brackets, as in "Received (UTC)", is no part of the name. */
const foldName = (cell: Cell) => fold(String(cell).replace(/(?<!^)[(（][^()（）]*[)）]\s*$/, ''));

const findName = (field: Field, names: string[]) => NAMES[field].split(' ').find((name) => names.includes(name));

export function isHeader(cells: Cell[]): boolean {
  const names = cells.map(foldName);
  return findName('sn', names) !== undefined && findName('isbn', names) !== undefined;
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
  const indexOf: Columns['indexOf'] = {};
  for (const field of FIELDS) {
    const name = findName(field, names);
    if (name === undefined) continue;
    const [first, last] = [names.indexOf(name), names.lastIndexOf(name)];
    if (first !== last) {
      throw new BadFile(
        `columns ${first + 1} and ${last + 1} are both named ${excerpt(name)}: rename or remove one`,
        row,
      );
    }
    indexOf[field] = first;
  }
  const titles = cells.map((cell) => String(cell).trim());
  const used = Object.values(indexOf);
  return {
    indexOf,
    width: titles.findLastIndex((title) => title !== '') + 1,
    ignored: titles.filter((title, index) => title !== '' && !used.includes(index)),
  };
}
