import { expect } from 'chai';
import { RowReport } from '../../apps/cli/row-report.js';

describe('a report of rows', () => {
  it('has one message for each cause, with a count, the first rows and the other values', () => {
    const report = new RowReport();
    for (let row = 2; row < 602; row++) {
      const word = row % 2 ? 'Foxed' : 'Torn';
      report.add(row, `condition "${word}" is not known: give --value condition:${word}=defective`);
    }
    report.add(700, 'isbn is required');
    expect(report.lines()).to.eql([
      '600 rows (2, 3, 4, 5, 6, …) are like row 2: condition "Torn" is not known (also "Foxed"): give --value condition:Torn=defective',
      'row 700: isbn is required',
    ]);
  });
});
