import { expect } from 'chai';
import { parse } from 'csv-parse/sync';
import { printerFor } from '../../apps/cli/print-log.js';

const toCsv = printerFor('log', 'csv');
const cellsFor = (sn) => parse(toCsv([{ logId: 'id', sn, isbn: 'isbn', sequence: 12, at: 0, reason: null }]))[0];

describe('the log as CSV', () => {
  const GUARDED = [
    '=1+1',
    '+1',
    '-1',
    '@SUM(A1)',
    ' =1',
    '＝1',
    '007',
    '12345678901234567890',
    '1E5',
    '3/4',
    '.5',
    'MAR-1',
    'true',
    "'a",
  ];
  for (const text of GUARDED) {
    it(`guards ${text}`, () => expect(cellsFor(text)[1]).to.equal(`'${text}`));
  }

  it('guards a formula that another separator would set free', () => {
    expect(cellsFor('a;=1+1')[1]).to.equal("a;'=1+1");
    expect(cellsFor('a\t=1\r\n=2')[1]).to.equal('a\\u0009=1\\u000d\\u000a=2');
  });

  it('leaves other text, numbers and times as they are', () => {
    for (const text of ['SN007', 'marked-defective', 'a, "b"', '仓库-1']) expect(cellsFor(text)[1]).to.equal(text);
    expect(cellsFor('a').slice(3, 6)).to.deep.equal(['12', '1970-01-01T00:00:00.000Z', '']);
  });
});
