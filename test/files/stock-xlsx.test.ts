import { randomBytes } from 'node:crypto';
import { expect } from 'chai';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { writeXlsx } from 'hucre/xlsx';
import { BOOK, copies, flags, rejection, stockRows, useFiles } from './support.js';

const formatted = (value, numFmt) => ({ value, style: { numFmt } });

describe('a stock workbook', () => {
  const save = useFiles();
  const workbook = async (...sheets) =>
    save(await writeXlsx({ sheets: sheets.map((sheet, at) => ({ name: `S${at + 1}`, ...sheet })) }));
  const table = (sn) => ({
    rows: [
      ['sn', 'isbn'],
      [sn, BOOK],
    ],
  });

  it('reads text, numbers and dates below a title', async () => {
    const received = new Date('2024-03-25T09:30:00Z');
    const path = await workbook({
      rows: [
        ['库存'],
        [],
        ['SN', 'ISBN', 'Received At', '供应商'],
        ['007', 306406152, null, '中华书局'],
        [],
        [8, null, '25 Mar 2024'],
      ],
      cells: new Map([
        ['3,2', formatted(received, 'yyyy-mm-dd hh:mm')],
        ['5,1', formatted(Number(BOOK), '0.00E+00')],
      ]),
    });
    const common = { isbn: BOOK, condition: 'good', grade: null, warehouse: null };
    expect((await stockRows(path)).map(({ row, copy }) => ({ row, copy }))).to.eql([
      { row: 4, copy: { sn: '007', ...common, receivedAt: received.getTime(), supplier: '中华书局' } },
      { row: 6, copy: { sn: '8', ...common, receivedAt: Date.UTC(2024, 2, 25), supplier: null } },
    ]);
  });

  for (const [format, sn] of [
    ['000000', '000123'],
    ['"SN"00000', 'SN00123'],
    ['000\\-000', '000-123'],
    ['#,##0.00', '123'],
    ['000000_ ', '000123'],
    ['_(000000_);[Red]\\(000000\\);0;@', '000123'],
    ['[Blue][>999]0;"A-"00000', 'A-00123'],
    ['"BK-"General', 'BK-123'],
    ['"10"0000', '100123'],
    ['"$"#,##0_)', '123'],
    ['0.00E+00', '123'],
    [';;;', '123'],
    ['"12."0000', '12.0123'],
    ['000,000', '000,123'],
    ['0000;(#,##0.00)', '0123'],
    ['[$USD] #,##0.00', '123'],
    ['[$€-407]0', '123'],
    ['#,##0.00 "kr"', '123'],
    ['0.0,"K"', '123'],
    ['0%', '123'],
  ]) {
    it(`reads the SN 123 in the format ${format} as ${sn}`, async () => {
      const [copy] = await copies(
        await workbook({ ...table(null), cells: new Map([['1,0', formatted(123, format)]]) }),
      );
      expect(copy.sn).to.equal(sn);
    });
  }

  for (const [cell, message] of [
    [{ value: 1234567890123450000 }, 'was rounded by a spreadsheet'],
    [formatted(new Date(0), 'd-mmm'), 'was turned into a date'],
    [{ formula: 'C1&D1' }, 'is a formula without a result'],
  ]) {
    it(`refuses an SN that ${message}`, async () => {
      expect((await copies(await workbook({ ...table(null), cells: new Map([['1,0', cell]]) })))[0]).to.include(
        message,
      );
    });
  }

  it('reads text as its format shows it', async () => {
    const path = await workbook({ ...table(null), cells: new Map([['1,0', formatted('007', '"BK-"@')]]) });
    expect((await copies(path))[0].sn).to.equal('BK-007');
  });

  /** A workbook of two copies, as another program would write it. `edit` gets and gives a part's name and XML. */
  async function rewritten(edit, extra = {}) {
    const rows = [
      ['sn', 'isbn', 'supplier'],
      ['BK-1', BOOK, 'Acme'],
      ['BK-2', BOOK, 'Gone'],
    ];
    const parts = Object.entries(unzipSync(await writeXlsx({ sheets: [{ name: 'S1', rows }] })));
    const before = parts.map(([name, bytes]) => [name, strFromU8(bytes)]);
    const after = before.map(([name, xml]) => edit(name, xml));
    expect(after).to.not.eql(before);
    const all = [...after, ...Object.entries(extra)].map(([name, xml]) => [name, strToU8(xml)]);
    const read = await copies(save(zipSync(Object.fromEntries(all))));
    return read.map((copy) => (copy.sn ? `${copy.sn} ${copy.supplier}` : copy));
  }
  const inXml = (pattern, replacement) => (name, xml) => [name, xml.replace(pattern, replacement)];
  const lastCell = (xml) => inXml(/<c r="C3".*?<\/c>/, xml);
  const styled = '<t>BK-</t><r><rPr><b/></rPr><t>2</t></r>';

  for (const [kind, edit, second = 'BK-2 Gone'] of [
    ['plain text before a styled run', inXml('<t>BK-2</t>', styled)],
    ['the same in the cell itself', inXml(/<c r="A3".*?<\/c>/, `<c r="A3" t="inlineStr"><is>${styled}</is></c>`)],
    ['a phonetic guide', inXml('<t>BK-2</t>', '<t>BK-2</t><rPh sb="0" eb="1"><t>bi</t></rPh>')],
    [
      'a phonetic guide in the cell itself',
      lastCell('<c r="C3" t="inlineStr"><is><t>東京</t><rPh sb="0" eb="2"><t>トウキョウ</t></rPh></is></c>'),
      'BK-2 東京',
    ],
    ['prefixed element names', inXml(/<(\/?)(?=(?:sheetData|row|c|v|si|t)[ >])/g, '<$1x:')],
    ['an empty string index', lastCell('<c r="C3" t="s"><v/></c>'), 'BK-2 null'],
    ['no string index', lastCell('<c r="C3" t="s"/>'), 'BK-2 null'],
    ['a far formatted cell', inXml('</sheetData>', '<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>')],
    ['cells without a place', inXml(/<c r="\w+"/g, '<c')],
    ['backslashes in part names', (name, xml) => [name.replaceAll('/', '\\'), xml]],
    ['part names in another case', (name, xml) => [name.replace('sharedStrings', 'SharedStrings'), xml]],
    [
      'a string index that leads nowhere',
      lastCell('<c r="C3" t="s"><v>99</v></c>'),
      'supplier points to a text that the workbook lacks: enter it again',
    ],
  ]) {
    it(`reads a workbook with ${kind}`, async () => expect(await rewritten(edit)).to.eql(['BK-1 Acme', second]));
  }

  it('passes over a chart tab', async () => {
    const type = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships/chartsheet';
    const edit = (name, xml) => [
      name,
      xml
        .replace('<sheets>', '<sheets><sheet name="Chart" sheetId="9" r:id="rId99"/>')
        .replace(
          /(?=<Relationship [^>]*worksheets)/,
          `<Relationship Id="rId99" Type="${type}" Target="chartsheets/c.xml"/>`,
        ),
    ];
    expect(await rewritten(edit, { 'xl/chartsheets/c.xml': '<chartsheet/>' })).to.eql(['BK-1 Acme', 'BK-2 Gone']);
  });

  it('reads a header of two rows', async () => {
    const rows = [
      ['序列号', '书号', '入库信息', null, '备注'],
      [null, null, '仓库', '品相'],
      ['a', BOOK, 'north', '残次'],
    ];
    const merges = [0, 1, 4].map((column) => ({ startRow: 0, endRow: 1, startCol: column, endCol: column }));
    const all = await copies(await workbook({ rows, merges }));
    expect(all.map(({ sn, warehouse, condition }) => [sn, warehouse, condition])).to.eql([['a', 'north', 'defective']]);
  });

  it('reads a date cell in the time zone that is given', async () => {
    const cells = new Map([['1,2', formatted(new Date('2024-03-25T09:30:00Z'), 'yyyy-mm-dd hh:mm')]]);
    const path = await workbook({
      rows: [
        ['sn', 'isbn', 'received'],
        ['a', BOOK, null],
      ],
      cells,
    });
    const [copy] = await copies(path, flags('--timezone', 'Asia/Shanghai'));
    expect(copy.receivedAt).to.equal(Date.parse('2024-03-25T01:30:00Z'));
  });

  it('gives a merged cell to each of its rows', async () => {
    const rows = [
      ['sn', 'isbn', 'condition'],
      ['a', BOOK, 'defective'],
      ['b', BOOK],
      ['c', BOOK],
    ];
    const path = await workbook({ rows, merges: [{ startRow: 1, endRow: 2, startCol: 2, endCol: 2 }] });
    expect((await copies(path)).map((copy) => copy.condition)).to.eql(['defective', 'defective', 'good']);
  });

  it('finds the visible sheet that lists copies', async () => {
    const path = await workbook({ rows: [['Notes']] }, { ...table('old'), hidden: true }, table('a'));
    expect((await copies(path))[0].sn).to.equal('a');
  });

  it('asks which sheet is meant when two list copies', async () => {
    const path = await workbook(table('a'), table('b'));
    expect(await rejection(copies(path))).to.equal('the sheets "S1", "S2" each list copies: choose one with --sheet');
    expect((await copies(path, { sheet: 'S2' }))[0].sn).to.equal('b');
    expect(await rejection(copies(path, { sheet: 'S3' }))).to.include('no sheet "S3"');
  });

  it('counts dates from 1904 in a workbook that says so', async () => {
    const rows = [
      ['sn', 'isbn', 'received'],
      ['a', BOOK, null],
    ];
    const cells = new Map([['1,2', formatted(new Date('2024-03-25'), 'yyyy-mm-dd')]]);
    const path = save(await writeXlsx({ sheets: [{ name: 'S1', rows, cells }], dateSystem: '1904' }));
    expect((await copies(path))[0].receivedAt).to.equal(Date.UTC(2024, 2, 25));
  });

  it('refuses a damaged workbook', async () => {
    const bytes = await writeXlsx({ sheets: [{ name: 'S1', ...table('a') }] });
    expect(await rejection(copies(save(bytes.subarray(0, 500))))).to.include('damaged workbook');
  });

  describe('of a large size', () => {
    const SHEET = 'xl/worksheets/sheet1.xml';
    /** A workbook of one copy, with more rows below it and perhaps other parts. */
    async function withRows(xml, others = {}) {
      const parts = unzipSync(await writeXlsx({ sheets: [{ name: 'S1', ...table('a') }] }));
      const sheet = strToU8(strFromU8(parts[SHEET]).replace('</sheetData>', `${xml}</sheetData>`));
      return Buffer.from(zipSync({ ...parts, ...others, [SHEET]: sheet }, { level: 1 }));
    }
    /** Sets the unpacked size that the archive's directory states for the sheet. */
    const stating = (size, bytes) => (bytes.writeUInt32LE(size, bytes.lastIndexOf(SHEET) - 22), bytes);
    const picture = () => ({ 'xl/media/image1.png': [randomBytes(6_000_000), { level: 0 }] });

    it('is read to its last row', async () => {
      const row = (_, at) => `<row><c><v>${at}</v></c><c><v>${BOOK}</v></c></row>`;
      const all = await copies(save(await withRows(Array.from({ length: 20_000 }, row).join(''), picture())));
      expect([all.length, all.at(-1).sn]).to.eql([20_001, '19999']);
    });

    it('is refused by its directory, before the sheet is unpacked', async () => {
      const path = save(stating(500_000_000, await withRows('', picture())));
      expect(await rejection(copies(path))).to.include('more than 500000000 bytes: save its sheet as CSV');
    });

    it('is refused when a small file unpacks to a huge one, also if its directory hides that', async () => {
      const bytes = await withRows(' '.repeat(20_000_000));
      expect(await rejection(copies(save(bytes)))).to.include('unpacks to more than');
      expect(await rejection(copies(save(stating(1_000, bytes))))).to.include('damaged workbook');
    });

    it('is refused when few cells stand for a huge table', async () => {
      const row = (_, at) => `<row><c r="XFD${at + 3}"><v>1</v></c></row>`;
      const path = save(await withRows(Array.from({ length: 5_000 }, row).join('')));
      expect(await rejection(copies(path))).to.include('characters in a sheet');
    });
  });
});
