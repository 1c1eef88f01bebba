// Every stock operation, with its fields and their checks.
import { z } from 'zod';
import type { StockOperation, StockOperationRecord } from '../contract/types.js';
import { absentFields, id, isbn, name, optional, optionalText, readerOfKinds, sn, time } from './fields.js';
import { refuseShopEan, type IsbnSettings } from './isbn.js';

const COMMON = { operationId: id, sn, isbn, reason: optionalText };
const PLACE = { condition: optional(z.enum(['good', 'defective'])), warehouse: optional(name), grade: optional(name) };
const ORIGIN = {
  /** ISO 8601 text or milliseconds since 1970. Matching takes the oldest copy first. */
  receivedAt: optional(time),
  supplier: optional(name),
};

const IF_STATUS = { ifStatus: optional(z.enum(['available', 'held', 'quarantined', 'written-off'])) };

/** The public record needs an SN, so it has an empty one. */
const OF_BOOK = { ...COMMON, sn: optional(z.string().max(0, 'must be left out: this is for a whole book'), '') };

const OPERATIONS = {
  receive: { ...COMMON, ...PLACE, ...ORIGIN, operationId: optional(id) },
  restock: { ...COMMON, ...PLACE, requestId: optional(id) },
  'mark-defective': COMMON,
  'write-off': { ...COMMON, ...IF_STATUS },
  restore: { ...COMMON, ...PLACE, ...IF_STATUS },
  move: { ...COMMON, warehouse: name },
  regrade: { ...COMMON, grade: name },
  correct: { ...COMMON, ...PLACE, ...ORIGIN, recordVersion: optional(id) },
  block: OF_BOOK,
  unblock: OF_BOOK,
};

type Name = keyof typeof OPERATIONS;
type FieldsOf<Operation extends Name> = z.input<z.ZodObject<(typeof OPERATIONS)[Operation]>>;
export type StockOperationInput =
  | ({ operation?: 'receive' } & FieldsOf<'receive'>)
  | { [Operation in Name]: { operation: Operation } & FieldsOf<Operation> }[Name];

const readOperation = readerOfKinds('the stock operation', 'operation', OPERATIONS);
const ABSENT = absentFields(OPERATIONS);

/** Checks a stock operation. What it leaves out stays null, since the defaults depend on the copy and the settings. */
export function parseStockOperation(value: unknown, settings: IsbnSettings = {}): StockOperation {
  const { kind: operation, fields } = readOperation(value);
  refuseShopEan(fields.isbn as string, settings);
  return { kind: 'StockOperation', operation, ...ABSENT, ...fields } as StockOperation;
}

/** The public record that `parseStockOperation` reads back as this operation. */
export function toStockOperationRecord({ kind, ...record }: StockOperation): StockOperationRecord {
  return record;
}
