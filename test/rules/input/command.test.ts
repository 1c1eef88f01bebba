import { expect } from 'chai';
import fc from 'fast-check';
import { LIMITS } from '../../../src/contract/limits.js';
import { identifyCommand, parseCommand, toCommandRecord } from '../../../src/input/command.js';
import { attempt, BOOK, damaged, OTHER_BOOK, refusal, reserve, SEEDED } from './support.js';

const NO_DETAILS = {
  line2: null,
  district: null,
  city: null,
  region: null,
  postalCode: null,
  country: null,
  phone: null,
};
const line = (fields) => reserve({ lines: [{ isbn: BOOK, ...fields }] });
const address = (fields) => reserve({ address: { ...reserve().address, ...fields } });
const names = (count, prefix = 's') => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

describe('parseCommand', () => {
  it('fills in the defaults of a reserve', () => {
    expect(parseCommand(reserve())).to.eql({
      kind: 'Reserve',
      requestId: 'r1',
      commandId: null,
      source: null,
      actor: null,
      traceparent: null,
      businessType: 'purchase',
      address: { recipient: 'Ada', line1: '1 Quay Street', ...NO_DETAILS },
      shipping: null,
      lines: [{ isbn: BOOK, quantity: 1, sns: [], grades: [] }],
      fill: 'all',
      shipAvailable: false,
      autoConfirm: false,
      warehouse: null,
      warehouses: null,
      split: true,
      holdUntil: null,
      express: false,
      supplier: null,
      metadata: [],
    });
  });

  it('reads the other commands', () => {
    const target = { requestId: 'r1', commandId: 'c1', source: 'shop', actor: 'desk', traceparent: null, attempt: 2 };
    expect(parseCommand({ command: 'confirm', ...target })).to.eql({ kind: 'Confirm', ...target });
    expect(parseCommand({ command: 'cancel', ...target, reason: 'late' })).to.eql({
      kind: 'Cancel',
      ...target,
      reason: 'late',
      everyAttempt: false,
      dropWaiting: false,
    });
    expect(parseCommand({ command: 'reoutbound', ...target })).to.eql({
      kind: 'Reoutbound',
      ...target,
      address: null,
      warehouses: null,
    });
  });

  it('sums a book that is named twice, at its first mention', () => {
    const lines = [
      { isbn: '080442957X', quantity: 2, sns: ['a'] },
      { isbn: BOOK, quantity: 1 },
      { isbn: OTHER_BOOK, sns: ['b', 'c'] },
    ];
    expect(parseCommand(reserve({ lines })).lines).to.eql([
      { isbn: OTHER_BOOK, quantity: 4, sns: ['a', 'b', 'c'], grades: [] },
      { isbn: BOOK, quantity: 1, sns: [], grades: [] },
    ]);
  });

  it('gives one form to the same content', () => {
    const one = { ...address({ line2: ' ' }), metadata: { b: '2', a: '' }, supplier: 'Mu\u0308ller' };
    const other = reserve({ metadata: { a: '', b: '2', c: null }, supplier: 'Müller', fill: 'all', attempt: null });
    expect(JSON.stringify(parseCommand(one))).to.equal(JSON.stringify(parseCommand(other)));
  });

  it('keeps line breaks in an address', () => {
    expect(parseCommand(address({ line1: 'a\r\nb' })).address.line1).to.equal('a\r\nb');
  });

  it('accepts a request at every limit', () => {
    const lines = names(LIMITS.linesPerRequest).map((name) => ({
      isbn: BOOK,
      quantity: 10,
      sns: [`${name}a`, `${name}b`],
    }));
    const [book] = parseCommand(reserve({ requestId: 'x'.repeat(LIMITS.idBytes), lines })).lines;
    expect([book.quantity, book.sns.length]).to.eql([LIMITS.copiesPerRequest, LIMITS.namedSnsPerRequest]);
  });

  for (const [value, message] of [
    [[], 'invalid-field: the command must be an object, not a list'],
    [
      reserve({ autoconfirm: true }),
      'unknown-field: the command has an unknown field "autoconfirm": did you mean "autoConfirm"?',
    ],
    [
      reserve({ command: 'ship' }),
      'command must be one of reserve, confirm, cancel, reoutbound, amend, pause, resume, erase, not "ship"',
    ],
    [
      reserve({ attempt: 1 }),
      'attempt is for confirm, cancel, reoutbound, amend, pause, resume, erase, not for reserve',
    ],
    [reserve({ command: 'confirm', attempt: 1 }), 'businessType is for reserve, not for confirm'],
    [{ command: 'cancel', requestId: 'r1' }, 'missing-field: attempt is required'],
    [{ command: 'cancel', requestId: 'r1', attempt: 1001 }, 'limit-exceeded: attempt must be at most 1000'],
    [reserve({ requestId: { $ne: null } }), 'requestId must be text, not an object'],
    [reserve({ requestId: '' }), 'requestId must not be empty'],
    [reserve({ requestId: 'r1 ' }), 'requestId must not start or end with a space'],
    [reserve({ requestId: 'r\n1' }), 'requestId must not contain a control character'],
    [reserve({ requestId: 'r\ud800' }), 'requestId is not well-formed Unicode'],
    [reserve({ requestId: '书'.repeat(43) }), 'limit-exceeded: requestId has more than 128 bytes'],
    [reserve({ fill: 'a\n\u202e' }), 'fill must be one of all, partial, backorder, not "a\\n\\u{202e}"'],
    [reserve({ autoConfirm: 'false' }), 'autoConfirm must be true or false, not text'],
    [reserve({ metadata: JSON.parse('{"__proto__":"x"}') }), 'metadata must not have the key "__proto__"'],
    [reserve({ metadata: { a: {} } }), 'metadata "a" must be text'],
    [reserve({ metadata: new Map([['a', 'b']]) }), 'metadata must be a plain object'],
    [reserve({ metadata: Object.fromEntries(names(33).map((key) => [key, ''])) }), 'metadata has more than 32 entries'],
    [address({ recipient: ' ' }), 'address.recipient is required'],
    [address({ zip: '1' }), 'address has an unknown field "zip"'],
    [reserve({ lines: [] }), 'lines must not be empty'],
    [reserve({ lines: new Array(1e9) }), 'lines has more than 5000 entries'],
    [line({ qty: 1 }), 'lines[0]: the line has an unknown field "qty"'],
    [
      line({ isbn: '9780306406158', quantity: 1 }),
      'invalid-isbn: lines[0]: isbn "9780306406158" has a wrong check digit',
    ],
    [line({ sns: [] }), 'lines[0]: quantity is required'],
    [line({ quantity: 0 }), 'quantity must be a whole number from 1, not 0'],
    [line({ quantity: 1.5 }), 'quantity must be a whole number from 1, not 1.5'],
    [line({ quantity: 1, sns: ['a', 'b'] }), 'sns names 2 copies, but quantity is 1'],
    [
      reserve({ lines: [BOOK, OTHER_BOOK].map((isbn) => ({ isbn, sns: ['a'] })) }),
      'lines[1]: sns[0] names "a" a second time',
    ],
    [reserve({ lines: [BOOK, BOOK].map((isbn) => ({ isbn, quantity: 25_001 })) }), 'more than 50000 copies'],
    [
      reserve({ lines: ['a', 'b'].map((prefix) => ({ isbn: BOOK, sns: names(5001, prefix) })) }),
      'more than 10000 named SNs',
    ],
  ]) {
    it(`refuses: ${message}`, () => expect(refusal(() => parseCommand(value))).to.include(message));
  }

  it('never quotes an address', () => {
    for (const value of [
      reserve({ address: 'Quay' }),
      ...['Quay\0', 'Quay'.repeat(200), ['Quay']].map((line1) => address({ line1 })),
    ]) {
      expect(refusal(() => parseCommand(value)))
        .to.include('address')
        .and.not.include('Quay');
    }
  });

  it('gives BadInput or a command that survives its public record, whatever the value', () => {
    const samples = [
      {
        ...line({ quantity: 2, sns: ['a'] }),
        metadata: { a: 'b' },
        fill: 'partial',
        autoConfirm: true,
        warehouse: 'w',
        supplier: 's',
      },
      { command: 'cancel', requestId: 'r1', commandId: 'c1', source: 'shop', attempt: 1, reason: 'late' },
      { command: 'reoutbound', requestId: 'r1', attempt: 1, address: reserve().address },
    ];
    let accepted = 0;
    const property = fc.property(fc.oneof(...samples.map(damaged)), (value) => {
      const identity = identifyCommand(value);
      const command = attempt(() => parseCommand(value));
      if (command === null) return;
      accepted++;
      expect(identity.requestId).to.equal(command.requestId);
      expect(parseCommand(toCommandRecord(command))).to.eql(command);
    });
    fc.assert(property, SEEDED);
    expect(accepted).to.be.above(50);
  });
});

describe('identifyCommand', () => {
  it('keeps the ids that are valid', () => {
    const identity = identifyCommand({ requestId: 'r1', commandId: { $gt: '' }, source: 'shop', lines: 7 });
    expect(identity).to.eql({ requestId: 'r1', commandId: null, source: 'shop', command: 'reserve' });
  });

  it('gives null without a valid request id', () => {
    for (const value of [null, 'r1', {}, { requestId: 7 }, { requestId: 'x'.repeat(129) }]) {
      expect(identifyCommand(value)).to.equal(null);
    }
  });
});
