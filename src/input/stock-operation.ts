import type { Condition, StockOperation, StockOperationRecord } from '../contract/types.js';
import {
  optional,
  readChoice,
  readId,
  readName,
  readObject,
  readSn,
  readTextOrNull,
  refuseMisplaced,
  refuseUnknown,
} from './fields.js';
import { parseIsbn } from './isbn.js';
import { readTime } from './time.js';

interface CopyInput {
  sn: string;
  isbn: string;
  reason?: string | null;
}

interface PoolInput {
  condition?: Condition | null;
  warehouse?: string | null;
}

export interface ReceiveInput extends CopyInput, PoolInput {
  operation?: 'receive';
  operationId?: string | null;
  /** ISO 8601 text or milliseconds since 1970. Matching takes the oldest copy first. */
  receivedAt?: string | number | Date | null;
  supplier?: string | null;
}

export type StockOperationInput =
  | ReceiveInput
  | (CopyInput & PoolInput & { operation: 'restock'; operationId: string; requestId: string })
  | (CopyInput & PoolInput & { operation: 'restore'; operationId: string })
  | (CopyInput & { operation: 'mark-defective' | 'write-off'; operationId: string });

const OPERATIONS = ['receive', 'restock', 'mark-defective', 'write-off', 'restore'] as const;
const CONDITIONS: readonly Condition[] = ['good', 'defective'];

const USED_BY = {
  condition: ['receive', 'restock', 'restore'],
  warehouse: ['receive', 'restock', 'restore'],
  receivedAt: ['receive'],
  supplier: ['receive'],
  requestId: ['restock'],
} as const;
const FIELDS = new Set(['operation', 'operationId', 'sn', 'isbn', ...Object.keys(USED_BY), 'reason']);

const readCondition = (value: unknown, field: string) => readChoice(value, field, CONDITIONS);

/** Checks a stock operation. What it leaves out stays null, since the defaults depend on the copy and the settings. */
export function parseStockOperation(value: unknown): StockOperation {
  const fields = readObject(value, 'the stock operation');
  refuseUnknown(fields, 'the stock operation', FIELDS);
  const operation = readChoice(fields.operation ?? 'receive', 'operation', OPERATIONS);
  refuseMisplaced(fields, operation, USED_BY);
  return {
    kind: 'StockOperation',
    operation,
    operationId:
      operation === 'receive'
        ? optional(fields.operationId, 'operationId', readId)
        : readId(fields.operationId, 'operationId'),
    sn: readSn(fields.sn, 'sn'),
    isbn: parseIsbn(fields.isbn),
    condition: optional(fields.condition, 'condition', readCondition),
    warehouse: optional(fields.warehouse, 'warehouse', readName),
    receivedAt: optional(fields.receivedAt, 'receivedAt', readTime),
    supplier: optional(fields.supplier, 'supplier', readName),
    requestId: operation === 'restock' ? readId(fields.requestId, 'requestId') : null,
    reason: readTextOrNull(fields.reason, 'reason'),
  };
}

/** The public record that `parseStockOperation` reads back as this operation. */
export function toStockOperationRecord({ kind, ...record }: StockOperation): StockOperationRecord {
  return record;
}
