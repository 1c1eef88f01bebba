// The operations of stock.received.
import { required } from '../../../src/collections.js';
import { LIMITS } from '../../../src/contract/limits.js';
import type { StockEvent, StockOperation } from '../../../src/contract/types.js';
import { digestOf } from '../../../src/digest.js';
import { excerpt } from '../../../src/input/bad-input.js';
import { BLOCKS } from '../../../src/obstacles.js';
import { isSamePool, listingOf, type Copy, type CopyStatus, type Movement } from '../records.js';
import type { StockContext } from './context.js';
import type { Stock } from './stock.js';

type Outcome = Pick<StockEvent, 'outcome' | 'reason' | 'detail' | 'holder'>;

const APPLIED: Outcome = { outcome: 'applied', reason: null, detail: null, holder: null };
const UNCHANGED: Outcome = { ...APPLIED, outcome: 'unchanged' };
const WITHDRAWN = 'copy-withdrawn';
const ID_REUSED = refused('operation-id-reused', 'This operation id was used for another operation on the copy.');

function refused(reason: string, detail: string, holder: string | null = null): Outcome {
  return { outcome: 'refused', reason, detail, holder };
}

/** An operation id need only be unique among the operations on one SN, or on one book as a whole. */
export function operationKey({ sn, isbn, operationId }: StockOperation): string {
  return digestOf(sn ? [sn, operationId] : [sn, operationId, isbn]);
}

export function digestOfOperation(operation: StockOperation): string {
  const { isbn, condition, warehouse, receivedAt, supplier, requestId } = operation;
  return digestOf([operation.operation, isbn, condition, warehouse, receivedAt, supplier, requestId], {
    grade: operation.grade,
    recordVersion: operation.recordVersion,
    ifStatus: operation.ifStatus,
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
  const asked = operation.warehouse ?? (copy ? null : stock.settings.defaultWarehouse);
  const warehouse = asked === null ? required(copy, 'copy').warehouse : stock.warehouses.known.spell(asked);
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

function objectionToPlace(stock: Stock, { grade, warehouse }: StockOperation, after: Copy): Outcome | null {
  const [{ grades }, { known }] = [stock.settings, stock.warehouses];
  if (warehouse !== null && known.stored.length >= LIMITS.warehouses && !known.find(warehouse))
    return refused('too-many-warehouses', `${known.describeUnknown(warehouse)} No more can be added.`);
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
    return receipt.digest === digest ? answer(outcomeOf(known), receipt.at) : answer(ID_REUSED);
  }
  const copy = copyAfter(stock, operation, null, context.now);
  const objection = objectionToPlace(stock, operation, copy);
  if (objection) return answer(objection);
  copy.receipt.digest = digest;
  stock.saveCopy(copy);
  context.log('received', 'available', copy, null, { operationId: operation.operationId });
  stock.addWarehouse(copy.warehouse);
  const departure = stock.departures.get(copy._id);
  if (departure) {
    const { packageId } = departure;
    Object.assign(copy, { writtenOff: true, receipt: { ...copy.receipt, leftIn: packageId } });
    if (packageId === null) copy.byFeed = ['write-off'];
    context.logMoved('written-off', copy, null, {
      packageId,
      reason: packageId ? 'shipped-by-mistake' : 'left-already',
    });
  } else stock.list(copy);
  if (isFromPlatform(operation)) noteCause(copy, operation);
  return answer(outcomeOf(copy));
}

function outcomeOf({ receipt: { leftIn } }: Copy): Outcome {
  if (leftIn === undefined) return APPLIED;
  const what = leftIn ? `This SN left in ${leftIn}` : 'Its platform has reported this SN gone';
  return {
    ...APPLIED,
    reason: 'left-already',
    detail: `${what}, so the copy is written off. Restore it if it is back.`,
  };
}

/** For an operation that follows from a feed, whose sequences tell its repeats. It may take a copy from its holder. */
export function applyFromFeed(context: StockContext, operation: StockOperation): Outcome {
  const digest = digestOfOperation(operation);
  const event =
    operation.operation === 'receive'
      ? receive(context, operation, digest)
      : eventFor(context, operation, digest, changeCopy(context, operation, true));
  context.out.push({ to: 'stockEvents', key: operation.isbn, value: event });
  return event;
}

/** Refusals are remembered too, so that a repeat cannot succeed when the copy has moved on. */
function change(context: StockContext, operation: StockOperation, digest: string): StockEvent {
  const { stock } = context;
  const key = operationKey(operation);
  const earlier = stock.operations.get(key);
  if (earlier) return earlier.digest === digest ? earlier.event : eventFor(context, operation, digest, ID_REUSED);
  const outcome = operation.sn ? changeCopy(context, operation) : changeBook(stock, operation);
  const event = eventFor(context, operation, digest, outcome);
  stock.saveOperation({ _id: key, digest, event });
  return event;
}

function changeCopy(context: StockContext, operation: StockOperation, isFed = false): Outcome {
  const { stock } = context;
  const copy = stock.copy(operation.sn);
  const outcome = judge(stock, operation, copy, isFed);
  if (copy && !isFromPlatform(operation) && outcome.outcome !== 'refused') stock.overrule(copy);
  if (!copy || outcome !== APPLIED) return outcome;
  move(context, operation, copy);
  if (isFromPlatform(operation)) noteCause(copy, operation);
  if (operation.warehouse !== null) stock.addWarehouse(copy.warehouse);
  return APPLIED;
}

const isFromPlatform = ({ operationId }: StockOperation) => /^(feed:|sync-)/.test(operationId ?? '');

function noteCause(copy: Copy, { operation, condition }: StockOperation): void {
  const causes = new Set(copy.byFeed);
  if (operation === 'write-off') causes.add(operation);
  if (operation === 'mark-defective' || condition === 'defective') causes.add('mark-defective');
  if (!copy.writtenOff) causes.delete('write-off');
  if (copy.condition === 'good') causes.delete('mark-defective');
  if (causes.size > 0) copy.byFeed = [...causes];
  else delete copy.byFeed;
}

function changeBook(stock: Stock, { operation, isbn }: StockOperation): Outcome {
  const book = stock.book(isbn);
  if (book.isBlocked === (operation === 'block')) return UNCHANGED;
  Object.assign(book, { isBlocked: !book.isBlocked, save: 'now', changed: [...book.pools] });
  stock.restocked.add(book);
  stock.others.push(
    book.isBlocked
      ? { kind: 'insert', collection: BLOCKS, document: { _id: isbn } }
      : { kind: 'delete', collection: BLOCKS, id: isbn },
  );
  return APPLIED;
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
  'write-off': {
    movement: 'written-off',
    from: ['available', 'held', 'quarantined'],
    isSoAlready: (copy) => copy.writtenOff,
  },
  'mark-defective': {
    movement: 'marked-defective',
    from: ['available', 'held'],
    isSoAlready: (copy, status) => (status === 'available' || status === 'held') && copy.condition === 'defective',
  },
};

function judge(stock: Stock, operation: StockOperation, copy: Copy | null, isFed: boolean): Outcome {
  const rule = CHANGES[operation.operation];
  if (!rule) return refused('unknown-operation', 'This release does not know the operation.');
  if (!copy) return refused('unknown-sn', 'No copy has this SN.');
  if (copy.isbn !== operation.isbn) return otherIsbn(copy);
  if (operation.operationId === copy.receipt.operationId) return ID_REUSED;
  const status = stock.statusOf(copy);
  const holder = stock.holding(copy._id)?.hold.requestId ?? null;
  if (operation.ifStatus && operation.ifStatus !== status)
    return refused(status, `The copy is ${status}, not ${operation.ifStatus}.`, holder);
  const after = copyAfter(stock, operation, copy, 0);
  const objection = objectionToPlace(stock, operation, after);
  if (objection) return objection;
  if (rule.isSoAlready(copy, status, after)) {
    if (isSamePool(after, copy)) return UNCHANGED;
    return refused(status, 'The copy is free. Use move, regrade or correct to change it.');
  }
  if (!rule.from.includes(isFed && status === 'held' ? 'available' : status)) {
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
  let holding = stock.holding(copy._id);
  if (holding) stock.unhold(holding.hold, [holding.copy]);
  else if (!copy.writtenOff) stock.unlist(copy);
  if (holding?.copy.status === 'held') {
    const { requestId, attempt } = holding.hold;
    const swaps = [{ isbn: copy.isbn, sn: copy._id, by: null, left: false }];
    context.logMoved('released', copy, holding, { reason: WITHDRAWN });
    context.reply({ kind: 'Exchanged', requestId, attempt, part: null, swaps, reason: WITHDRAWN });
    holding = null;
  }

  stock.saveCopy(Object.assign(copy, copyAfter(stock, operation, copy, context.now)));
  const { operationId, reason } = operation;
  context.logMoved((CHANGES[operation.operation] as Change).movement, copy, holding, { operationId }, reason);
  if (!copy.writtenOff) stock.list(copy);
  if (!holding) return;
  const { requestId, attempt } = holding.hold;
  context.reply({ kind: 'Operated', requestId, attempt, sn: copy._id, operation: operation.operation });
}
