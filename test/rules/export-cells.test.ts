import { expect } from 'chai';
import { cellFor } from '../../apps/cli/stock-export.js';
import { textOf } from '../../src/files/cell.js';

const PIECES = ["'", ';', '=', '-', '"', '7', 'a', ' ', '#N/A', 'null'];
const longer = (texts) => texts.flatMap((text) => PIECES.map((piece) => text + piece));
const TEXTS = longer(longer(longer(longer(['']).concat('')).concat('')).concat('')).filter(
  (text) => text === text.trim(),
);

describe('a cell of an export', () => {
  it('is read back as its text, for every short mix of awkward characters', () => {
    expect(TEXTS.filter((text) => textOf(cellFor(text), 'sn') !== text)).to.eql([]);
  });

  it('starts no formula and no number, also after a semicolon', () => {
    expect(TEXTS.map(cellFor).filter((cell) => /(^|;)[\s"]*[=-]|^\d/.test(cell))).to.eql([]);
  });

  it('leaves plain text alone, and an import leaves alone what is in single quotes', () => {
    expect([cellFor("O'Brien"), textOf("'123'", 'sn')]).to.eql(["O'Brien", "'123'"]);
  });
});
