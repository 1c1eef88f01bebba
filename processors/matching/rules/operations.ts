// The operations of stock.received.
import type { StockEvent, StockOperation } from '../../../src/contract/types.js';
import { digestOf } from '../../../src/digest.js';
import { excerpt } from '../../../src/input/bad-input.js';
import { isSamePool, listingOf, type Copy, type CopyStatus, type Movement } from '../records.js';
import type { StockContext } from './context.js';
import type { Stock } from './stock.js';

type Outcome = Pick<StockEvent, 'outcome' | 'reason' | 'detail' | 'holder'>;

const APPLIED: Outcome = { outcome: 'applied', reason: null, detail: null, holder: null };
const UNCHANGED: Outcome = { ...APPLIED, outcome: 'unchanged' };
const ID_REUSED = refused('operation-id-reused', 'This operation id was used for another operation on the copy.');

function refused(reason: string, detail: string, holder: string | null = null): Outcome {
  return { outcome: 'refused', reason, detail, holder };
}

/** An operation id need only be unique among the operations on one SN. */
export function operationKey({ sn, operationId }: StockOperation): string {
  return digestOf([sn, operationId]);
}

export function digestOfOperation(operation: StockOperation): string {
  const { isbn, condition, warehouse, receivedAt, supplier, requestId } = operation;
  return digestOf([operation.operation, isbn, condition, warehouse, receivedAt, supplier, requestId], {
    grade: operation.grade,
    recordVersion: operation.recordVersion,
  });
}

/** A fingerprint of all that a correction can change. The letter keeps a spreadsheet from reading it as a number. */
export function recordVersionOf(
  copy: Pick<StockOperation, 'condition' | 'warehouse' | 'supplier' | 'receivedAt'> & Pick<Copy, 'grade'>,
): string {
  return `v${digestOf([copy.condition, copy.grade, copy.warehouse, copy.supplier, copy.receivedAt]).slice(0, 12)}`;
}

/** The copy as it will be if the operation is applied. */
function copyAfter(stock: Stock, operation: StockOperation, copy: Copy | null, now: number): Copy {
  const { operation: name, sn, isbn, operationId, supplier } = operation;
  const warehouse = operation.warehouse ?? copy?.warehouse ?? stock.settings.defaultWarehouse;
  const condition = name === 'mark-defective' ? 'defective' : (operation.condition ?? copy?.condition ?? 'good');
  const grade = condition === 'good' ? (operation.grade ?? copy?.grade ?? null) : null;
  const receivedAt = operation.receivedAt ?? copy?.receivedAt ?? now;
  if (copy)
    return {
      ...copy,
      warehouse,
      condition,
      grade,
      receivedAt,
      supplier: supplier ?? copy.supplier,
      writtenOff: name === 'write-off',
    };
  const receipt = { operationId, digest: '', at: now, warehouse, condition, ...(grade && { grade }) };
  return { _id: sn, isbn, warehouse, condition, grade, supplier, receivedAt, writtenOff: false, receipt };
}

function objectionToGrade({ settings: { grades } }: Stock, { grade }: StockOperation, after: Copy): Outcome | null {
  if (grade === null) return null;
  if (!grades.includes(grade))
    return refused('unknown-grade', `There is no grade ${excerpt(grade)}. There are: ${grades.join(', ')}.`);
  return after.condition === 'good' ? null : refused('defective', 'A defective copy has no grade.');
}

export function onStockOperation(context: StockContext, operation: StockOperation): void {
  const digest = digestOfOperation(operation);
  const event =
    operation.operation === 'receive' ? receive(context, operation, digest) : change(context, operation, digest);
  context.out.push({ to: 'stockEvents', key: operation.isbn, value: event });
}

function eventFor(
  context: StockContext,
  operation: StockOperation,
  digest: string,
  outcome: Outcome,
  at = context.now,
): StockEvent {
  const { operationId, sn, isbn } = operation;
  const eventId = digestOf([sn, operationId ?? context.nextNumber(), digest]);
  return { eventId, operationId, operation: operation.operation, sn, isbn, at, ...outcome };
}

function receive(context: StockContext, operation: StockOperation, digest: string): StockEvent {
  const { stock } = context;
  const answer = (outcome: Outcome, at?: number) => eventFor(context, operation, digest, outcome, at);
  const known = stock.copy(operation.sn);
  if (known) {
    const { receipt } = known;
    if (known.isbn !== operation.isbn) return answer(otherIsbn(known));
    if (operation.operationId === null || operation.operationId !== receipt.operationId) return answer(UNCHANGED);
    return receipt.digest === digest ? answer(APPLIED, receipt.at) : answer(ID_REUSED);
  }
  const copy = copyAfter(stock, operation, null, context.now);
  const objection = objectionToGrade(stock, operation, copy);
  if (objection) return answer(objection);
  copy.receipt.digest = digest;
  stock.saveCopy(copy);
  stock.list(copy);
  context.log('received', 'available', copy, null, { operationId: operation.operationId });
  return answer(APPLIED);
}

/** Refusals are remembered too, so that a repeat cannot succeed when the copy has moved on. */
function change(context: StockContext, operation: StockOperation, digest: string): StockEvent {
  const { stock } = context;
  const key = operationKey(operation);
  const earlier = stock.operations.get(key);
  if (earlier) return earlier.digest === digest ? earlier.event : eventFor(context, operation, digest, ID_REUSED);
  const copy = stock.copy(operation.sn);
  const outcome = judge(stock, operation, copy);
  if (copy && outcome === APPLIED) move(context, operation, copy);
  const event = eventFor(context, operation, digest, outcome);
  stock.saveOperation({ _id: key, digest, event });
  return event;
}

interface Change {
  movement: Movement['movement'];
  from: CopyStatus[];
  isSoAlready: (copy: Copy, status: CopyStatus, after: Copy) => boolean;
}

const edit = (movement: Change['movement']): Change => ({
  movement,
  from: ['available'],
  isSoAlready: (copy, status, after) =>
    status === 'available' && isSamePool(after, copy) && listingOf(after) === listingOf(copy),
});

const CHANGES: Record<string, Change> = {
  move: edit('moved'),
  regrade: edit('regraded'),
  correct: edit('corrected'),
  restock: { movement: 'restocked', from: ['shipped'], isSoAlready: () => false },
  restore: {
    movement: 'restored',
    from: ['quarantined', 'written-off'],
    isSoAlready: (_, status) => status === 'available',
  },
  'write-off': { movement: 'written-off', from: ['available', 'quarantined'], isSoAlready: (copy) => copy.writtenOff },
  'mark-defective': {
    movement: 'marked-defective',
    from: ['available'],
    isSoAlready: (copy, status) => status === 'available' && copy.condition === 'defective',
  },
};

function judge(stock: Stock, operation: StockOperation, copy: Copy | null): Outcome {
  const rule = CHANGES[operation.operation];
  if (!rule) return refused('unknown-operation', 'This release does not know the operation.');
  if (!copy) return refused('unknown-sn', 'No copy has this SN.');
  if (copy.isbn !== operation.isbn) return otherIsbn(copy);
  if (operation.operationId === copy.receipt.operationId) return ID_REUSED;
  const status = stock.statusOf(copy);
  const holder = stock.holding(copy._id)?.hold.requestId ?? null;
  const after = copyAfter(stock, operation, copy, 0);
  const objection = objectionToGrade(stock, operation, after);
  if (objection) return objection;
  if (rule.isSoAlready(copy, status, after)) {
    if (isSamePool(after, copy)) return UNCHANGED;
    return refused(status, 'The copy is free. Use move, regrade or correct to change it.');
  }
  if (!rule.from.includes(status)) {
    return refused(status, `The copy is ${status}${holder === null ? '' : `, for request ${holder}`}.`, holder);
  }
  if (operation.recordVersion && operation.recordVersion !== recordVersionOf(copy))
    return refused('outdated', 'The copy was changed after this version of it was read.');
  if (status === 'shipped' && holder !== (operation.requestId ?? holder)) {
    return refused('other-request', `The copy was shipped for request ${holder}.`, holder);
  }
  return APPLIED;
}

function otherIsbn(copy: Copy): Outcome {
  return refused('other-isbn', `This SN belongs to ISBN ${copy.isbn}.`);
}

function move(context: StockContext, operation: StockOperation, copy: Copy): void {
  const { stock } = context;
  const holding = stock.holding(copy._id);
  if (holding) stock.unhold(holding.hold, [holding.copy]);
  else if (!copy.writtenOff) stock.unlist(copy);

  stock.saveCopy(Object.assign(copy, copyAfter(stock, operation, copy, context.now)));
  const { operationId, reason } = operation;
  context.logMoved((CHANGES[operation.operation] as Change).movement, copy, holding, { operationId }, reason);
  if (!copy.writtenOff) stock.list(copy);
  if (!holding) return;
  const { requestId, attempt } = holding.hold;
  context.reply({ kind: 'Operated', requestId, attempt, sn: copy._id, operation: operation.operation });
}
