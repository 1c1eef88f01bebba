import { expect } from 'chai';
import { writeXlsx } from 'hucre/xlsx';
import { BOOK, copies, rejection, stockRows, useFiles } from './support.js';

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
    const common = { isbn: BOOK, condition: 'good', warehouse: null };
    expect(await stockRows(path)).to.eql([
      { row: 4, copy: { sn: '007', ...common, receivedAt: received.getTime(), supplier: '中华书局' } },
      { row: 6, copy: { sn: '8', ...common, receivedAt: Date.UTC(2024, 2, 25), supplier: null } },
    ]);
  });

  for (const [format, sn] of [
    ['000000', '000123'],
    ['"SN"00000', 'SN00123'],
    ['000\\-000', '000-123'],
    ['#,##0.00', '123'],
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

  it('refuses a damaged or an oversized workbook', async () => {
    const bytes = await writeXlsx({ sheets: [{ name: 'S1', ...table('a') }] });
    expect(await rejection(copies(save(bytes.subarray(0, 500))))).to.include('damaged workbook');
    expect(await rejection(copies(save(Buffer.concat([bytes], 5_000_001))))).to.include('save its sheet as CSV');
  });
});
