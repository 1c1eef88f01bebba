// A repeat is known by its digest, and digests are stored. These are what commit 680aa58 computes, and must never change.
import { expect } from 'chai';
import { digestOfCallback } from '../../processors/dispatch/rules/context.js';
import { digestOfOperation, operationKey } from '../../processors/matching/rules/operations.js';
import { digestOfCommand } from '../../processors/requests/rules/answers.js';
import { parseCallback } from '../../src/input/callback.js';
import { parseCommand } from '../../src/input/command.js';
import { parseStockOperation } from '../../src/input/stock-operation.js';

const ADDRESS = { recipient: 'Example Reader', line1: '1 Example Street' };
const FULL_ADDRESS = {
  recipient: '示例 Réader',
  line1: '1 Example Street',
  line2: 'Flat 2',
  city: 'Sample',
  region: 'Sampleshire',
  postalCode: 'ab1 2cd',
  country: 'GB',
  phone: '+44 (20) 7946-0000',
};
const BOOK = '9780306406157';
const RESERVE = { requestId: 'r1', businessType: 'purchase', address: ADDRESS, lines: [{ isbn: BOOK, quantity: 1 }] };
const CHANGE = { requestId: 'r1', commandId: 'c1', source: 'shop', attempt: 2 };
const COPY = { operationId: 'o1', sn: 'SN-1', isbn: BOOK };
const PLACE = { condition: 'defective', warehouse: 'north' };
const CALLBACK = { callbackId: 'c1', packageId: 'p1', orderId: 'PO-1' };

const COMMANDS = {
  'the plainest reserve': ['de366ad73e476192946a3c45', RESERVE],
  'a backorder': ['68f26f3e7920867dd4bf0b88', { ...RESERVE, fill: 'backorder' }],
  'a reserve with every field': [
    'ca45ce964d7d57216a8bf6c3',
    {
      ...RESERVE,
      commandId: 'c1',
      source: 'shop',
      businessType: 'defective-return',
      address: FULL_ADDRESS,
      lines: [
        { isbn: '978-0-14-143951-8', quantity: 3, sns: ['SN-2', 'SN-1'] },
        { isbn: '0306406152', quantity: 1 },
        { isbn: BOOK, quantity: 2 },
      ],
      fill: 'partial',
      autoConfirm: true,
      warehouse: 'north',
      supplier: 'Example Press',
      metadata: { note: '礼物', cart: '42' },
    },
  ],
  'a confirm': ['fded4fbe7ed9a77be5af2ec9', { ...CHANGE, command: 'confirm' }],
  'a cancel': ['44cf72a1b41823e1ccf655ce', { ...CHANGE, command: 'cancel', reason: 'Mistake' }],
  'a re-outbound': ['585a3e24b756de34ef3f5716', { ...CHANGE, command: 'reoutbound' }],
  'a re-outbound to a new address': [
    'd4914337eed1bfd0f529497a',
    { ...CHANGE, command: 'reoutbound', address: FULL_ADDRESS },
  ],
};

const OPERATIONS = {
  'the plainest receipt': ['4011b0297008ee06a76ee669', COPY],
  'a receipt with every field': [
    '758c624446562e9d17171ba3',
    { ...COPY, ...PLACE, receivedAt: '2024-03-01T09:00:00Z', supplier: 'Example Press' },
  ],
  'a restock': ['d44b772f22d4c51236416df2', { ...COPY, operation: 'restock', requestId: 'r1' }],
  'a restock to another place': [
    '5f06486819dcc1d69dfc4222',
    { ...COPY, ...PLACE, operation: 'restock', requestId: 'r1' },
  ],
  'a mark-defective': ['9a3c3dfff199cf5eed3ca6fe', { ...COPY, operation: 'mark-defective' }],
  'a write-off': ['64fb9b591f39c756b628d258', { ...COPY, operation: 'write-off', reason: 'Water damage' }],
  'a restore': ['65992353ae543f1e36670dac', { ...COPY, operation: 'restore' }],
  'a restore to another place': ['ce1349dce41cf511052022dc', { ...COPY, ...PLACE, operation: 'restore' }],
};

const CALLBACKS = {
  'a final shipment': [
    '2ae1e5e51c4ff4f0c5eb39db',
    { ...CALLBACK, type: 'shipped', trackingNumber: 'TRK-1', sns: ['SN-2', 'SN-1'] },
  ],
  'a first shipment': ['1083ee99e17f642a1c89c867', { ...CALLBACK, type: 'shipped', sns: ['SN-1'], final: false }],
  'a cancellation': ['1afdf0e068f14d530a237393', { ...CALLBACK, type: 'cancelled', reason: 'requested' }],
};

describe("the last release's digests", () => {
  for (const [samples, digestOf] of [
    [COMMANDS, (input) => digestOfCommand(parseCommand(input))],
    [OPERATIONS, (input) => digestOfOperation(parseStockOperation(input))],
    [CALLBACKS, (input) => digestOfCallback(parseCallback(input))],
  ] as const) {
    for (const [name, [digest, input]] of Object.entries(samples)) {
      it(`hold for ${name}`, () => void expect(digestOf(input)).to.equal(digest));
    }
  }

  it('hold for the key under which an operation is remembered', () => {
    expect(operationKey(parseStockOperation(COPY))).to.equal('f3c777f3fce5977a5cfbe8eb');
  });
});
