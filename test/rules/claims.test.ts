import { expect } from 'chai';
import { Book, emptyBook } from '../../processors/matching/rules/book.js';
import { decide } from '../../processors/matching/rules/decide.js';
import { Stock } from '../../processors/matching/rules/stock.js';
import { Warehouses } from '../../src/warehouses.js';

describe('a copy that the queue gives to a backorder', () => {
  const TERMS = {
    attempt: 1,
    round: 1,
    startedAt: 0,
    warehouse: 'main',
    warehouses: [],
    avoid: [],
    condition: 'good',
    supplier: null,
  };
  const lines = [{ isbn: 'isbn', quantity: 1, sns: [], grades: [] }];

  it('is not gone for a rival until that backorder has decided', () => {
    const stock = new Stock({ defaultWarehouse: 'main', grades: [] }, new Set(), { known: new Warehouses([], 'main') });
    stock.books.set('isbn', new Book(emptyBook('isbn', 0), false, []));
    stock.copies.set('sn', null);
    const send = (message) => decide(stock, message, { now: 1, partition: 0, nextNumber: () => 1 }).out;
    const match = (requestId, fill) => send({ kind: 'Match', ...TERMS, requestId, fill, tentative: true, lines });
    const reasonForRival = () => match('rival', 'all')[0].value.lines[0].shortage.reason;

    match('waiting', 'backorder');
    expect(reasonForRival()).to.equal('out-of-stock');
    send({
      kind: 'StockOperation',
      operation: 'receive',
      sn: 'sn',
      isbn: 'isbn',
      supplier: null,
      grade: null,
      warehouse: null,
    });
    expect(reasonForRival()).to.equal('contended');
    send({ kind: 'Decided', requestId: 'waiting', isbns: ['isbn'] });
    expect(reasonForRival()).to.equal('out-of-stock');
  });
});
