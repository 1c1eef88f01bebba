import { expect } from 'chai';
import { BOOK, copies, flags, useFiles } from './support.js';

describe('a column that is not read', () => {
  const save = useFiles();
  const file = (titles, ...cells) =>
    save([`sn,isbn,${titles}`, ...cells.map((cell, at) => `s${at},${BOOK},${cell}`)].join('\n'));
  /** The condition of each row's copy, or what else became of the row. */
  const fates = async (path, ...args) =>
    (await copies(path, flags(...args))).map((row) => row.condition ?? (/^skipped/.test(row) ? 'skipped' : 'error'));

  for (const [title, harmless, ...doubtful] of [
    ['Variant Inventory Qty', '1', '0', '3', '-1'],
    ['库存', '1', '0', '3'],
    ['Quantité', '1', '2'],
    ['In stock', 'yes', 'no', 'FALSE'],
    ['Availability', 'In stock', 'Sold out'],
    ['itemlost', '0', '1', '2'],
    ['withdrawn_on', '', '2024-03-25'],
    ['Damaged?', 'N', 'Y', 'x'],
    ['Lost status', 'Not lost', 'Long overdue'],
    ['Listing status', 'Active', 'Ended'],
    ['Notes', 'Undamaged soldier', 'SOLD', 'withdrawn 2021', '已售', 'Sold on eBay', 'water damaged'],
    ['Active', 'TRUE', 'FALSE'],
    ['Grade', 'A', 'Sold', 'Lost'],
    ['conditon', 'good', 'defective'],
  ]) {
    it(`keeps a row off sale that has ${doubtful.join(' or ')} under ${title}`, async () =>
      expect(await fates(file(title, harmless, ...doubtful))).to.eql(['good', ...doubtful.map(() => 'error')]));
  }

  it('keeps every row off sale when it has counts or flags under an unknown name', async () => {
    const path = file('Bestand', '1', '0', '3');
    expect(await fates(path)).to.eql(['error', 'error', 'error']);
    expect(await fates(file('Menge', '0', '2'))).to.eql(['error', 'error']);
    const meanings = ['--value', 'Bestand:1=available', '--value', 'Bestand:0=skip'];
    expect(await fates(path, ...meanings)).to.eql(['good', 'skipped', 'error']);
  });

  it('does not hinder the usual columns of a book list', async () => {
    const titles = 'No.,Title,Price,Edition,Pages,Signed,Tax status,Shelf';
    const path = file(titles, '1,Lost,0,1,320,yes,taxable,1', '2,Sold,4.50,2,88,no,none,3');
    expect(await fates(path)).to.eql(['good', 'good']);
  });

  it('leaves the number of copies to a quantity column that is read', async () =>
    expect(await fates(file('quantity,pending-quantity', '1,0'))).to.eql(['good']));

  it('still looks at what remains of that quantity', async () =>
    expect(await fates(file('Qty,Qty remaining', '1,1', '1,0'))).to.eql(['good', 'error']));

  it('still sees a damaged copy in a condition column that is set aside', async () =>
    expect(await fates(file('condition,grade', 'Fine,good', 'Damaged,'), '--column', 'condition=')).to.eql([
      'good',
      'error',
    ]));

  it('names the flags that settle it, and chooses no meaning', async () =>
    expect((await copies(file('On loan', 'yes')))[0]).to.equal(
      `column On loan is "yes", so the row may not be one copy for sale: give --value 'On loan:yes=MEANING' with ` +
        `skip, defective or available, or --column 'ignore=On loan'`,
    ));

  it('means what the user says, and one mark does not excuse another', async () => {
    const path = file('grade,damaged,itemlost,withdrawn', 'Fine,0,0,0', 'Fine,1,0,0', ',1,1,0', ',1,0,1');
    const meanings = ['--value', 'damaged:1=defective', '--value', 'itemlost:1=skip'];
    expect(await fates(path, ...meanings)).to.eql(['good', 'defective', 'skipped', 'error']);
    expect((await copies(path, flags(...meanings)))[1].grade).to.equal(null);
    expect((await fates(path, ...meanings, '--column', 'ignore=withdrawn'))[3]).to.equal('defective');
  });

  it('counts beside a status that says the book is on sale', async () =>
    expect(await fates(file('库存,状态', '1,出售中', '0,出售中'))).to.eql(['good', 'error']));
});
