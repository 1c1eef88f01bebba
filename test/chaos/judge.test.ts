import { expect } from 'chai';
import { judge } from './judge.js';
import { isCleanAudit } from './verdict.js';

/** `kept` ships copy 1. `again` is cancelled once it has an order for copy 2, and ships that copy at attempt 2. */
function soundRun() {
  const reserve = (requestId) => ({
    requestId,
    businessType: 'purchase',
    autoConfirm: true,
    lines: [{ isbn: 'book', quantity: 1 }],
  });
  const event = (requestId, version, attempt, state, sn?, packageId?) => ({
    requestId,
    version,
    attempt,
    type: state,
    state,
    lines: sn ? [{ isbn: 'book', sns: [sn], shortage: null }] : [],
    packages: packageId ? [{ packageId }] : [],
  });
  const row = (sn, sequence, movement, status, requestId = null, attempt = null) => {
    return { logId: `${sn}/${sequence}`, sn, sequence, movement, status, requestId, attempt };
  };
  const order = (packageId, status, sn, requestId, attempt) => ({
    packageId,
    status,
    items: [{ sn, isbn: 'book', requestId, attempt }],
    shipments: status === 'shipped' ? [{ sns: [sn] }] : [],
  });
  return {
    commands: [
      reserve('kept'),
      reserve('again'),
      { command: 'cancel', requestId: 'again', attempt: 1 },
      { command: 'reoutbound', requestId: 'again', attempt: 1 },
    ],
    copies: [{ sn: '1' }, { sn: '2' }],
    scarceBooks: [],
    events: [
      event('kept', 1, 1, 'reserved', '1'),
      event('kept', 2, 1, 'shipped', '1', 'a'),
      event('again', 1, 1, 'reserved', '2'),
      event('again', 2, 1, 'cancelled'),
      event('again', 3, 2, 'reserved', '2'),
      event('again', 4, 2, 'shipped', '2', 'c'),
    ],
    log: [
      row('1', 1, 'received', 'available'),
      row('1', 2, 'reserved', 'held', 'kept', 1),
      row('1', 3, 'shipped', 'shipped', 'kept', 1),
      row('2', 1, 'received', 'available'),
      row('2', 2, 'reserved', 'held', 'again', 1),
      row('2', 3, 'released', 'available', 'again', 1),
      row('2', 4, 'reserved', 'held', 'again', 2),
      row('2', 5, 'shipped', 'shipped', 'again', 2),
    ],
    deadLetters: [],
    orders: [
      order('a', 'shipped', '1', 'kept', 1),
      order('b', 'cancelled', '2', 'again', 1),
      order('c', 'shipped', '2', 'again', 2),
    ],
  };
}

const endAs = (event, state, reason = null) => Object.assign(event, { type: state, state, reason });
const cancelOf = (requestId, attempt) => ({ command: 'cancel', requestId, attempt });

const DOCTORINGS = [
  ['sold-twice', /left for kept and kept/, (run) => run.orders.push(run.orders[0])],
  ['sold-twice', /reserved for again\/2 while again\/1/, (run) => run.log.splice(5, 1)],
  ['lost', /new was acknowledged/, (run) => run.commands.push({ ...run.commands[0], requestId: 'new' })],
  ['lost', /lacks some of its events/, (run) => run.events.splice(3, 1)],
  ['lost', /3 was acknowledged/, (run) => run.copies.push({ sn: '3' })],
  ['stuck', /again is reserved/, (run) => run.events.pop()],
  ['stuck', /2 is held/, (run) => run.log.pop()],
  ['stuck', /order of b is open/, (run) => (run.orders[1].status = 'open')],
  ['wrong-end', /re-outbound never started/, (run) => run.events.splice(4)],
  ['wrong-end', /nobody asked/, (run) => run.commands.pop()],
  ['wrong-end', /nobody cancelled it/, (run) => endAs(run.events[5], 'cancelled', 'requested')],
  ['wrong-end', /cancel got no answer/, (run) => run.commands.push(cancelOf('kept', 1))],
  ['wrong-end', /never confirmed/, (run) => (run.commands[0].autoConfirm = false)],
  ['wrong-end', /no part was cancelled/, (run) => endAs(run.events[1], 'partially-shipped')],
  ['wrong-end', /time had not run out/, (run) => endAs(run.events[1], 'expired', 'hold-expired')],
  ['wrong-copies', /told that \[2 of book\] left/, (run) => (run.events[1].lines[0].sns = ['2'])],
  ['wrong-copies', /asked for 2 of book and got 1/, (run) => (run.commands[0].lines[0].quantity = 2)],
  ['false-shortage', /short of book/, (run) => (run.events[0].lines[0].shortage = { missing: 1 })],
  ['false-shortage', /no scarce book/, (run) => endAs(run.events[1], 'rejected')],
  ['orphan-order', /shipped order for b/, (run) => (run.orders[1].status = 'shipped')],
  ['orphan-order', /order for z/, (run) => run.orders.push({ ...run.orders[0], packageId: 'z' })],
  ['records-disagree', /released by kept\/1/, (run) => (run.log[5].requestId = 'kept')],
  ['records-disagree', /left for nobody/, (run) => run.orders.shift()],
  ['records-disagree', /version 1 of kept/, (run) => run.events.push({ ...run.events[0], type: 'rejected' })],
  ['dead-letter', /invalid-avro/, (run) => run.deadLetters.push({ topic: 'commands', reason: 'invalid-avro' })],
] as const;

describe('the judge of a chaos run', () => {
  it('accepts a sound run, also with late repeats', () => {
    const run = soundRun();
    expect(judge(run)).to.eql([]);
    run.events.push(...run.events.slice(0, 4));
    run.log.push(...run.log.slice(0, 6));
    expect(judge(run)).to.eql([]);
  });

  for (const [check, detail, doctor] of DOCTORINGS) {
    it(`finds ${check}: ${detail.source.replaceAll('\\', '')}`, () => {
      const run = soundRun();
      doctor(run);
      const found = judge(run).filter((violation) => violation.check === check);
      expect(found.map((violation) => violation.detail).join('\n')).to.match(detail);
    });
  }
});

describe('the audit of a chaos run', () => {
  it('is clean only if it found nothing and left nothing out', () => {
    expect(isCleanAudit(0, { notes: [] })).to.equal(true);
    expect(isCleanAudit(1, { notes: [] })).to.equal(false);
    expect(isCleanAudit(0, { notes: ['Stock levels wait in the outbox, so they were not checked.'] })).to.equal(false);
    expect(isCleanAudit(0, {})).to.equal(false);
  });
});
