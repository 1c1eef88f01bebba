import { expect } from 'chai';
import fc from 'fast-check';
import { parseIsbn } from '../../../src/input/isbn.js';
import { attempt, BOOK, OTHER_BOOK, refusal, SEEDED } from './support.js';

describe('parseIsbn', () => {
  for (const [kind, text, isbn = BOOK] of [
    ['an ISBN-13', BOOK],
    ['a JSON number', Number(BOOK)],
    ['an ISBN-10', '0306406152'],
    ['a lower-case x', '0-8044-2957-x', OTHER_BOOK],
    ['an ISBN-10 with check digit 0', '1000000060', '9781000000061'],
    ['an ISBN-10 that starts with 979', '9790000006', '9789790000001'],
    ['a 979 prefix', '979-10-90636-07-1', '9791090636071'],
    ['a label and en dashes', 'ISBN 978–0–306–40615–7'],
    ['a numbered label', 'isbn-10: 0 306 40615 2'],
    ['a label that touches the digits', 'ISBN1000000060', '9781000000061'],
    ['full-width digits', '９７８０３０６４０６１５７'],
    ['a pasted direction mark', '\u200e 978-0306406157\u00a0'],
    ['a five-digit add-on', `${BOOK}51995`],
    ['a two-digit add-on', `${BOOK} 07`],
    ['a GTIN-14', `0${BOOK}`],
    ['a classification suffix', `${BOOK}/TP·104`],
    ['a binding', '0306406152 (pbk.)'],
    ['brackets', '[0306406152]'],
    ['a binding with punctuation', '0306406152 (pbk. : alk. paper) :'],
    ['a bare binding', '0-306-40615-2 pbk.'],
    ['a volume', `${BOOK} (v. 2)`],
    ['a price', `${BOOK} : $12.95`],
    ['a bare price', `${BOOK} 12.95`],
    ['a Chinese binding and price', '978-0-306-40615-7（精装）：CNY39.00'],
    ['a closing mark', '080442957X ;', OTHER_BOOK],
    ['subfield codes', '$a0306406152$q(hbk.)'],
    ['both numbers of one book', `[0306406152, ${BOOK}]`],
    ['both with only a space between', `${BOOK} 0306406152`],
    ['a text guard', `="${BOOK}"`],
    ['a lost leading zero', '306406152'],
    ['a number with decimals', `${BOOK}.00`],
    ['scientific notation with every digit', '9.780306406157E+12'],
  ]) {
    it(`reads ${kind}`, () => expect(parseIsbn(text)).to.equal(isbn));
  }

  for (const [text, cause] of [
    ['9.78031E+12', 'rounded by a spreadsheet'],
    ['9,78030640616e+12', 'rounded by a spreadsheet'],
    ['9780306406158', 'wrong check digit'],
    ['0306406153', 'wrong check digit'],
    ['306406153', 'too short'],
    ['306-40615-2', 'has 9 digits'],
    ['4006381333931', 'not a book'],
    ['9790260000438', 'printed music'],
    ['0000000000', 'not an ISBN'],
    [`${BOOK}/${OTHER_BOOK}`, 'not an ISBN'],
    [`${BOOK} (v. 1) ; ${OTHER_BOOK} (v. 2)`, 'names two books'],
    [`${BOOK}/ISBN ${OTHER_BOOK}`, 'names two books'],
    [`${BOOK} ; 978080442957`, 'not an ISBN'],
    ['0306406153 (v. 1)', 'wrong check digit'],
    ['978 0 306406 15 (v. 1)', 'not an ISBN'],
    [`replaces ${BOOK}`, 'not an ISBN'],
    ['9'.repeat(1000), 'too long'],
    [{ $ne: null }, 'must be text'],
    [null, 'is required'],
  ]) {
    it(`refuses ${JSON.stringify(text).slice(0, 30)}: ${cause}`, () => {
      expect(refusal(() => parseIsbn(text))).to.include(cause);
    });
  }

  it('refuses every ISBN-13 with one wrong digit', () => {
    for (let at = 0; at < 13; at++) {
      const typos = [...'0123456789'].map((digit) => BOOK.slice(0, at) + digit + BOOK.slice(at + 1));
      expect(typos.filter((typo) => attempt(() => parseIsbn(typo)))).to.eql([BOOK]);
    }
  });

  it('gives a canonical ISBN or BadInput for any text', () => {
    const texts = fc.oneof(fc.stringMatching(/^(ISBN )?(978)?[\d.Xe+-]{6,12}$/), fc.string({ unit: 'binary' }));
    const property = fc.property(texts, (text) => {
      const isbn = attempt(() => parseIsbn(text));
      return isbn === null || (/^97[89]\d{10}$/.test(isbn) && parseIsbn(isbn) === isbn);
    });
    fc.assert(property, SEEDED);
  });
});
