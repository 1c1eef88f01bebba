import { expect } from 'chai';
import { BookCache } from '../../processors/matching/book-cache.js';
import { Loader } from '../../processors/matching/loader.js';
import { listingOf, snOf } from '../../processors/matching/records.js';
import { Book, emptyBook } from '../../processors/matching/rules/book.js';
import { Stock } from '../../processors/matching/rules/stock.js';
import { range } from '../../src/collections.js';

const POOL = { warehouse: 'main', condition: 'good', grade: null };
const PAGE_SIZE = 10;

/** A stored book of 1,000 copies, the oldest first. */
function bestSeller(supplierOf = () => null) {
  const book = new Book(emptyBook('isbn', 0), true, []);
  const receive = (number) =>
    book.add(POOL, listingOf({ _id: `${number}`, receivedAt: number, supplier: supplierOf(number) }));
  range(1_000).forEach(receive);
  const stored = new Map();
  const save = () => book.toRecords(PAGE_SIZE).pages.forEach((page) => stored.set(page._id, page));
  save();

  async function sell(quantity, supplier = null) {
    const stock = new Stock({ grades: [] }, new Set());
    stock.books.set('isbn', book);
    let read = 0;
    const state = { find: async (_, ids) => ((read += ids.length), ids.map((id) => stored.get(id))) };
    const lines = [{ isbn: 'isbn', quantity, sns: [], grades: [] }];
    const message = { kind: 'Match', round: 1, ...POOL, warehouses: [], supplier, lines };
    await new Loader(stock, new BookCache({ grades: [] }, false), { state }, null).load([{ partition: 0, message }]);
    const sns = book.take(book.pool(POOL), quantity, supplier, new Set()).map(snOf).map(Number);
    save();
    return { sns, read, opened: stock.others.length };
  }
  return { receive, sell };
}

describe('a book with pages', () => {
  it('opens one page at a time, oldest first, while new copies keep coming', async () => {
    const { receive, sell } = bestSeller();
    for (const number of range(500)) {
      if (number % 4 === 0) receive(1_000 + number);
      const { sns, read } = await sell(1);
      expect(sns).to.eql([number]);
      expect(read).to.be.at.most(1);
    }
  });

  it("opens only the pages that have a supplier's oldest copies", async () => {
    const { sell } = bestSeller((number) => (number % 300 === 5 ? 'rare' : 'usual'));
    expect(await sell(1, 'usual')).to.eql({ sns: [0], read: 0, opened: 0 });
    expect(await sell(3, 'rare'))
      .to.include({ opened: 2 })
      .and.deep.include({ sns: [5, 305, 605] });
    expect(await sell(1, 'nobody')).to.include({ opened: 0 });
  });
});
