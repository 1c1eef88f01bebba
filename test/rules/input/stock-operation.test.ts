import { expect } from 'chai';
import fc from 'fast-check';
import { parseStockOperation, toStockOperationRecord } from '../../../src/input/stock-operation.js';
import { attempt, BOOK, damaged, refusal, SEEDED } from './support.js';

const copy = (changes = {}) => ({ sn: '007', isbn: '0306406152', ...changes });

describe('parseStockOperation', () => {
  it('leaves absent fields null', () => {
    expect(parseStockOperation(copy())).to.eql({
      kind: 'StockOperation',
      operation: 'receive',
      operationId: null,
      sn: '007',
      isbn: BOOK,
      condition: null,
      warehouse: null,
      grade: null,
      receivedAt: null,
      supplier: null,
      requestId: null,
      recordVersion: null,
      ifStatus: null,
      reason: null,
    });
  });

  it('reads a restock', () => {
    const restock = { operation: 'restock', operationId: 'o1', requestId: 'r1', condition: 'defective' };
    expect(parseStockOperation(copy(restock))).to.include(restock);
  });

  for (const [receivedAt, iso] of [
    ['2024-02-29', '2024-02-29T00:00:00Z'],
    ['2024-03-31T09:30', '2024-03-31T09:30:00Z'],
    ['2024-03-01T01:30:05.123456+08:00', '2024-02-29T17:30:05.123Z'],
    ['2024-03-31 09:30:00-0330', '2024-03-31T13:00:00Z'],
    [0, '1970-01-01T00:00:00Z'],
  ]) {
    it(`reads the time ${receivedAt}`, () => {
      expect(parseStockOperation(copy({ receivedAt })).receivedAt).to.equal(Date.parse(iso));
    });
  }

  for (const [changes, message] of [
    [{ operation: 'write-off' }, 'operationId is required'],
    [{ operation: 'move', operationId: 'o1' }, 'warehouse is required'],
    [{ operation: 'regrade', operationId: 'o1' }, 'grade is required'],
    [
      { operation: 'write-off', operationId: 'o1', supplier: 's' },
      'supplier is for receive, correct, not for write-off',
    ],
    [{ received_at: 0 }, 'did you mean "receivedAt"?'],
    [{ sn: 7 }, 'sn must be text, not a number'],
    [{ sn: 'x'.repeat(65) }, 'sn has more than 64 bytes'],
    [{ condition: 'fair' }, 'condition must be one of good, defective'],
    [{ receivedAt: '2023-02-29' }, '"2023-02-29" must be an ISO 8601 date'],
    [{ receivedAt: '01/02/2024' }, '"01/02/2024" must be an ISO 8601 date'],
    [{ receivedAt: -1 }, 'receivedAt must be in the years 1970 to 2200'],
    [{ receivedAt: '2201-01-01' }, '"2201-01-01" must be in the years 1970 to 2200'],
  ]) {
    it(`refuses: ${message}`, () => expect(refusal(() => parseStockOperation(copy(changes)))).to.include(message));
  }

  it('gives BadInput or an operation that survives its public record, whatever the value', () => {
    const sample = copy({
      operation: 'receive',
      operationId: 'o1',
      warehouse: 'w',
      receivedAt: 5,
      supplier: 's',
      reason: 'r',
    });
    const property = fc.property(damaged(sample), (value) => {
      const operation = attempt(() => parseStockOperation(value));
      if (operation) expect(parseStockOperation(toStockOperationRecord(operation))).to.eql(operation);
    });
    fc.assert(property, SEEDED);
  });
});
