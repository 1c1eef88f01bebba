import { tmpdir } from 'node:os';
import { expect } from 'chai';
import fc from 'fast-check';
import iconv from 'iconv-lite';
import { BadInput } from '../../src/input/bad-input.js';
import { BOOK, copies, notices, OTHER_BOOK, rejection, SEEDED, stockRows, useFiles } from './support.js';

const HEADER = 'sn,isbn,condition,warehouse,receivedAt,supplier';
const CLEAN = `${HEADER}\n007,${BOOK},good,上海仓,2024-03-25,复旦出版社\nA-8,${OTHER_BOOK},defective,,,\n`;
const COPIES = [
  {
    sn: '007',
    isbn: BOOK,
    condition: 'good',
    grade: null,
    warehouse: '上海仓',
    receivedAt: Date.UTC(2024, 2, 25),
    supplier: '复旦出版社',
  },
  {
    sn: 'A-8',
    isbn: OTHER_BOOK,
    condition: 'defective',
    grade: null,
    warehouse: null,
    receivedAt: null,
    supplier: null,
  },
];
const quoted = CLEAN.replace(/[^,\n]+/g, '"$&"');

describe('a delimited stock file', () => {
  const save = useFiles();

  for (const [kind, content] of Object.entries({
    'no quirks': CLEAN,
    ...Object.fromEntries(
      [';', '\t', '|', '，'].map((mark) => [`the separator ${JSON.stringify(mark)}`, CLEAN.replaceAll(',', mark)]),
    ),
    'a sep line': `sep=;\n${CLEAN.replaceAll(',', ';')}`,
    'mixed line ends': CLEAN.replace('\n', '\r').replace('\n', '\r\n').trimEnd(),
    'quotes with spaces around them': quoted.replaceAll(',', ' , '),
    'a UTF-8 byte order mark': `\uFEFF${quoted}`,
    'UTF-16LE': iconv.encode(`\uFEFF${CLEAN}`, 'utf-16le'),
    'UTF-16BE': iconv.encode(`\uFEFF${CLEAN}`, 'utf-16be'),
    'headers in words': CLEAN.replace(HEADER, 'Serial No.,ISBN-13, QUALITY ,Warehouse Code,"Received\n(UTC)",Vendor'),
    'Chinese headers': CLEAN.replace(HEADER, '序列号,书号,品相,仓库,入库时间,供应商').replace('good', '良品'),
    'titles with a stray quote': `"Stock, March\nExported;today\n\n${CLEAN}`,
    'empty rows': CLEAN.replaceAll('\n', '\n\n  \n,,,,,\n'),
    'trailing separators': CLEAN.replaceAll('\n', ',\n'),
    'a row that ends after its warehouse': CLEAN.replace(',,,', ','),
    'headers that name their subject': CLEAN.replace(
      HEADER,
      'Copy SN,Book ISBN,Item Condition,仓库,Received,商品供应商',
    ),
    'words for no value': CLEAN.replace(',,,', ',NULL,n/a,-'),
    'text guards': CLEAN.replace('007', '="007"').replace('A-8', "'A-8"),
    'invisible padding': CLEAN.replace('007', '\u200b007 ').replace('A-8', 'A-8\0\0'),
    'a second copy of itself': CLEAN + CLEAN.replace(BOOK, '0306406152'),
  })) {
    it(`reads the same with ${kind}`, async () => expect(await copies(save(content))).to.eql(COPIES));
  }

  it('reports the columns that it ignores', async () => {
    const path = save(`title,isbn10,isbn13,sn,shelf\n"A 7"" disc,\nboxed",,${BOOK},a,A7`);
    const [copy] = await copies(path);
    expect(copy).to.include({ sn: 'a', isbn: BOOK });
    expect(await notices(path)).to.eql(['Not reading title, shelf: --column FIELD=HEADER reads a column.']);
  });

  for (const [names, values, expected] of [
    ['status,Book Condition', 'ok,damaged', { condition: 'defective' }],
    ['Item Condition', 'defective', { condition: 'defective' }],
    ['图书品相,状态', '残次,ok', { condition: 'defective' }],
    ['Warehouse Name,Warehouse Code', 'North Hall,north', { warehouse: 'north' }],
    ['Book Date', '1999-01-01', { receivedAt: null }],
  ]) {
    it(`reads the columns ${names}`, async () =>
      expect((await copies(save(`sn,isbn,${names}\na,${BOOK},${values}`)))[0]).to.include(expected));
  }

  for (const name of ['Qty', 'Item Quantity', 'Units', '数量']) {
    it(`takes only 1 under ${name}`, async () => {
      const rows = ['1', '1.0', '', '3', '0', '1,000'].map((quantity, sn) => `${sn};${BOOK};${quantity}`);
      const all = await copies(save([`sn;isbn;${name}`, ...rows].join('\n')));
      expect(all.map((copy) => copy.sn ?? copy.split(':')[0])).to.eql([
        ...['0', '1', '2'],
        ...['3', '0', '1,000'].map((quantity) => `quantity must be 1, not "${quantity}"`),
      ]);
    });
  }

  for (const mark of ['\t', ',']) {
    it(`reads a cell that only starts with a quotation, between ${JSON.stringify(mark)}`, async () => {
      const rows = ['title,sn,isbn,supplier', `"Surely" You Jest,a,${BOOK},"A" and "B"`, `Plain,b,${BOOK},`];
      const all = await copies(save(rows.join('\n').replaceAll(',', mark)));
      expect(all.map(({ sn, supplier }) => [sn, supplier])).to.eql([
        ['a', '"A" and "B"'],
        ['b', null],
      ]);
    });
  }

  it('numbers rows as a spreadsheet does, and goes on after a bad one', async () => {
    const rows = await stockRows(save(`Stock\r\n\r\nsn,isbn,note\r\na,${BOOK},"x\r\ny"\r\n\r\nb,12\r\nc,${BOOK}`));
    expect(rows.map(({ row, copy }) => [row, copy?.sn])).to.eql([
      [4, 'a'],
      [6, undefined],
      [7, 'c'],
    ]);
  });

  for (const [row, message] of [
    [`,${BOOK}`, 'sn is required'],
    [`1.23457E+15,${BOOK}`, 'sn "1.23457E+15" was rounded by a spreadsheet'],
    [`#N/A,${BOOK}`, 'sn is a formula without a result'],
    ['a,9.78031E+12', 'isbn "9.78031E+12" was rounded by a spreadsheet'],
    [`a,${BOOK}`, 'condition is missing, since the row ends before that column'],
    [`a,${BOOK},good`, 'warehouse is missing, since the row ends before that column'],
    [`a,${BOOK},torn`, 'condition "torn" is not good or defective'],
    [`a,${BOOK},,,01/02/2024`, 'receivedAt "01/02/2024" can be read as more than one date: give --date-order'],
    [`a,${BOOK},,,1899-12-30`, 'receivedAt must be in the years 1970 to 2200'],
    [`a,${BOOK},,,,Smith, Jones`, 'column 7 has a value but no name'],
  ]) {
    it(`refuses a row: ${message}`, async () =>
      expect((await copies(save(`${HEADER}\n${row}`)))[0]).to.include(message));
  }

  it('takes the order of dates from an option', async () => {
    const [copy] = await copies(save(`${HEADER}\na,${BOOK},,,01/02/2024`), { dateOrder: 'dmy' });
    expect(copy.receivedAt).to.equal(Date.UTC(2024, 1, 1));
  });

  it('finds each SN that comes again with other content', async () => {
    const rows = (condition) => Array.from({ length: 5000 }, (_, sn) => `${sn},${BOOK},${condition}\n`).join('');
    const all = await copies(save(`sn,isbn,condition\n${rows('good')}${rows('')}${rows('defective')}`));
    expect(all.slice(5000)).to.eql(
      all.slice(0, 5000).map(({ sn }, at) => `sn "${sn}" is also in row ${at + 2}, with other content`),
    );
  });

  for (const [content, message] of [
    ['', 'the file is empty'],
    [`a,${BOOK}\n`, 'no header with the columns sn and isbn'],
    ['sn,isbn,SN\n', 'columns 1 ("sn") and 3 ("SN") could both be sn'],
    [`Serial No,Copy SN,isbn\n1,X-77,${BOOK}`, 'columns 1 ("Serial No") and 2 ("Copy SN") could both be sn'],
    ['sn,isbn,Quality,Book Condition\n', 'could both be condition'],
    [`sn,isbn,note\na,${BOOK},"big\nb,${BOOK},7" disc\n`, 'row 2 opens a quote that does not close'],
    [`sn,isbn\na,${BOOK}\n"b,${BOOK}\nc,${BOOK}\n`, 'row 3 opens a quote'],
    [`sn,isbn,note\na,${BOOK},"big\nb,${BOOK},\nc,${BOOK},7"\n`, 'row 2 opens a quote'],
    [`sn,isbn,note,shelf\na,${BOOK},"big,1\nb,${BOOK},7",2\n`, 'row 2 opens a quote that'],
    [`sn,isbn\n${'x'.repeat(1_100_000)}`, 'row 2 has more than 1000000 bytes'],
    [`sn,isbn\na,${BOOK}\nisbn,sn\n`, 'row 3 starts a table with other columns'],
    [Buffer.concat([Buffer.from(`\uFEFF${CLEAN}`), Buffer.from([0xff])]), 'bytes that are not utf-8'],
    [Buffer.from('d0cf11e0a1b11ae1', 'hex'), 'old .xls workbook'],
  ]) {
    it(`refuses a file: ${message}`, async () => expect(await rejection(copies(save(content)))).to.include(message));
  }

  it('names a path or an encoding that it cannot use', async () => {
    expect(await rejection(copies(`${save('')}.missing`))).to.include('there is no such file');
    expect(await rejection(copies(tmpdir()))).to.include('it is a folder');
    expect(await rejection(copies('-'))).to.include('a pipe can be read only once');
    expect(await rejection(copies(save(CLEAN), { encoding: 'klingon' }))).to.include('not a known encoding');
  });

  it('gives rows or BadInput for a damaged file', async () => {
    const insert = fc.oneof(
      fc.constantFrom('"', ',', '\n', '\r', '" ', '\0').map((mark) => Buffer.from(mark)),
      fc.uint8Array({ maxLength: 3 }),
    );
    const property = fc.asyncProperty(fc.array(fc.tuple(fc.nat(150), insert), { maxLength: 4 }), async (edits) => {
      const bytes = [...Buffer.from(CLEAN)];
      for (const [at, added] of edits) bytes.splice(at, 1, ...added);
      const result = await copies(save(Buffer.from(bytes))).catch((error) => error);
      return Array.isArray(result) || result instanceof BadInput;
    });
    await fc.assert(property, { ...SEEDED, numRuns: 300 });
  });
});
