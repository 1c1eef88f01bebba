import { expect } from 'chai';
import { judge, judgeNews } from './judge.js';
import { isCleanAudit } from './verdict.js';

/** `kept` ships copy 1. `again` is cancelled once it has an order for copy 2, and ships that copy at attempt 2. */
function soundRun() {
  const reserve = (requestId) => ({
    requestId,
    businessType: 'purchase',
    autoConfirm: true,
    address: { recipient: 'Ann' },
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
    exchanges: [],
  });
  const row = (sn, sequence, movement, status, requestId = null, attempt = null) => {
    return { logId: `${sn}/${sequence}`, sn, sequence, movement, status, requestId, attempt };
  };
  const order = (packageId, status, sn, requestId, attempt) => ({
    packageId,
    status,
    recipient: 'Ann',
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
    copies: ['1', '2'].map((sn) => ({ sn, isbn: 'book' })),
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

/** Copy 3 leaves in place of the copy 1 that `kept` had, which is on sale again. */
function substitute(run) {
  const [received, reserved, shipped] = run.log;
  run.copies.push({ sn: '3', isbn: 'book' });
  run.orders[0].shipments = [{ sns: ['3'] }];
  run.events[1].lines[0].sns = ['3'];
  run.events[1].exchanges = [{ sn: '1', by: '3' }];
  run.log.push(...[received, reserved, shipped].map((row) => ({ ...row, sn: '3' })));
  Object.assign(shipped, { movement: 'released', status: 'available' });
  return run;
}

/** `kept` is sent these changes before it ships, and each is answered with an event of this type. */
function change(run, type, ...commands) {
  const last = run.events[1];
  for (const command of commands) {
    const commandId = `change-${last.version}`;
    run.commands.push({ ...command, requestId: 'kept', commandId });
    run.events.push({ ...run.events[0], version: last.version++, type, commandId });
  }
  return run;
}

/** `kept` ends paused, with its copy and no order. */
function park(run) {
  Object.assign(run.events[1], { type: 'reserved', state: 'reserved', paused: { since: 0 }, packages: [] });
  run.orders[0] = { ...run.orders[0], status: 'cancelled', shipments: [] };
  run.log.splice(2, 1);
  return run;
}

const [PAUSE, RESUME] = [{ command: 'pause' }, { command: 'resume' }];
const TO_BOB = { command: 'amend', address: { recipient: 'Bob' } };
const CANCEL_ALL = { command: 'cancel', requestId: 'kept', everyAttempt: true };
const endAs = (event, state, reason = null) => Object.assign(event, { type: state, state, reason });
const cancelOf = (requestId, attempt) => ({ command: 'cancel', requestId, attempt });

const DOCTORINGS = [
  ['sold-twice', /1 left in a and a/, (run) => run.orders.push(run.orders[0])],
  ['sold-twice', /reserved for again\/2 while again\/1/, (run) => run.log.splice(5, 1)],
  ['sold-twice', /2 went to kept and again/, (run) => (run.events[1].lines[0].sns = ['2'])],
  ['still-on-sale', /3 has left, and is available/, (run) => substitute(run).log.splice(-2)],
  ['records-disagree', /1 is quarantined/, (run) => (substitute(run).log[2].status = 'quarantined')],
  ['wrong-copies', /told that 1 left for it/, (run) => (substitute(run).events[1].lines[0].sns = ['1'])],
  ['wrong-copies', /kept lost 1, and was not told/, (run) => (substitute(run).events[1].exchanges = [])],
  ['wrong-copies', /asked for good and got 1/, (run) => (run.commands[0].lines[0].grades = ['good'])],
  ['wrong-copies', /asked for 0 of book/, (run) => change(run, 'reserved', { command: 'amend', lines: [] })],
  ['wrong-address', /went to Ann, not to Bob/, (run) => change(run, 'reserved', TO_BOB)],
  ['lost', /change-2 of kept got no answer/, (run) => change(run, 'command-deferred', PAUSE)],
  ['wrong-end', /it was paused/, (run) => change(run, 'reserved', PAUSE, RESUME, PAUSE)],
  ['stuck', /kept is reserved/, (run) => change(park(run), 'reserved', PAUSE, RESUME)],
  ['wrong-end', /it was cancelled/, (run) => change(park(run), 'reserved', PAUSE).commands.push(CANCEL_ALL)],
  ['wrong-end', /kept is shipped.*cancel got no answer/, (run) => run.commands.push(CANCEL_ALL)],
  ['false-shortage', /an amend of kept/, (run) => (change(run, 'amend-failed', TO_BOB).events[6].reason = 'contended')],
  ['lost', /new was acknowledged/, (run) => run.commands.push({ ...run.commands[0], requestId: 'new' })],
  ['lost', /lacks some of its events/, (run) => run.events.splice(3, 1)],
  ['lost', /3 was acknowledged/, (run) => run.copies.push({ sn: '3', isbn: 'book' })],
  ['stuck', /again is reserved/, (run) => run.events.pop()],
  ['stuck', /1 is held/, (run) => (run.orders.shift(), run.log.splice(2, 1))],
  ['stuck', /order of b is open/, (run) => (run.orders[1].status = 'open')],
  ['wrong-end', /re-outbound never started/, (run) => run.events.splice(4)],
  ['wrong-end', /nobody asked/, (run) => run.commands.pop()],
  ['wrong-end', /nobody cancelled it/, (run) => endAs(run.events[5], 'cancelled', 'requested')],
  ['wrong-end', /cancel got no answer/, (run) => run.commands.push(cancelOf('kept', 1))],
  ['wrong-end', /never confirmed/, (run) => (run.commands[0].autoConfirm = false)],
  ['wrong-end', /no part was cancelled/, (run) => endAs(run.events[1], 'partially-shipped')],
  ['wrong-end', /time had not run out/, (run) => endAs(run.events[1], 'expired', 'hold-expired')],
  ['wrong-copies', /told that \[\] left, and \[book\] did/, (run) => (run.events[1].lines = [])],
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

  it('accepts an exchange, changes that were undone or refused, and a request that stays paused', () => {
    expect(judge(substitute(soundRun()))).to.eql([]);
    expect(judge(change(soundRun(), 'reserved', PAUSE, RESUME))).to.eql([]);
    expect(judge(change(soundRun(), 'command-refused', PAUSE, TO_BOB))).to.eql([]);
    expect(judge(change(park(soundRun()), 'reserved', PAUSE, RESUME, PAUSE))).to.eql([]);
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

describe('the judge of outcomes and webhooks', () => {
  const end = { requestId: 'r', attempt: 1, state: 'shipped' };
  const events = [{ ...end, eventId: 'e', type: 'shipped', lines: [{ sns: ['a'] }] }];
  const checksFor = (rows, heard) => judgeNews({ events }, rows, new Set(heard)).map(({ check }) => check);

  it('objects to a lost row, a wrong count and a lost webhook', () => {
    expect(checksFor([{ ...end, shipped: 1 }], ['e'])).to.eql([]);
    for (const rows of [[], [{ ...end, shipped: 0 }]]) expect(checksFor(rows, ['e'])).to.eql(['records-disagree']);
    expect(checksFor([{ ...end, shipped: 1 }], [])).to.eql(['lost']);
  });
});
