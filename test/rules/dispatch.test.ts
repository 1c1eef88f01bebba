import { expect } from 'chai';
import { decide } from '../../processors/dispatch/rules/decide.js';
import { ADDRESS } from '../support/books.js';

const policy = { platforms: [{ name: 'default', address: 'here', warehouses: [] }], timeoutMs: 10_000, pollMs: 30_000 };
const ref = (requestId) => ({ requestId, attempt: 1, part: 0, round: 1 });
const partOf = (requestId, sns) => ({ ...ref(requestId), copies: [{ isbn: 'x', sns }] });
const order = (status = 'open', sns = []) => ({
  outcome: 'order',
  order: {
    packageId: 'P',
    orderId: 'O',
    status,
    items: [],
    shipments: sns.length ? [{ trackingNumber: 'T', sns }] : [],
  },
});
const TIMEOUT = { outcome: 'unknown', cause: 'timeout', retryAfterMs: null };

/** A package of request a (copies 1 and 2) and request b (copy 3). */
class Parcel {
  now = 0;
  parcel = null;
  calls = [];
  flags = [];
  told = [];

  constructor(parts = [partOf('a', ['1', '2']), partOf('b', ['3'])]) {
    this.when({ kind: 'Sealed', packageId: 'P', warehouse: 'main', businessType: 'purchase', address: ADDRESS, parts });
  }

  when(message) {
    const {
      state: parcel,
      out,
      writes,
    } = decide(this.parcel, message, { now: this.now, partition: 0, layout: { partitions: 4 } }, policy);
    if (parcel?.calls > this.parcel?.calls) this.calls.push(parcel.callInFlight);
    this.parcel = parcel;
    this.told = out.map((outgoing) => outgoing.value);
    this.flags.push(...writes.flatMap(({ document }) => document.reason ?? []));
    return this;
  }

  get news() {
    return this.told.map(({ kind, requestId, cause }) => [kind, requestId, cause].filter(Boolean).join(' '));
  }

  timer() {
    this.now = Math.max(this.now, this.parcel.dueAt);
    return this.when({ kind: 'Due', id: 'P' });
  }

  answer(answer, call = this.parcel.calls) {
    return this.when({ kind: 'Answered', packageId: 'P', call, answer });
  }

  cancel(requestId = 'a') {
    return this.when({ kind: 'CancelOrder', packageId: 'P', ...ref(requestId) });
  }

  callback(callbackId, fields) {
    const defaults = {
      packageId: 'P',
      orderId: 'O',
      type: 'shipped',
      trackingNumber: callbackId,
      sns: [],
      final: false,
      reason: null,
    };
    return this.when({ kind: 'Callback', callbackId, ...defaults, ...fields });
  }
}

const ordered = () => new Parcel().timer().answer(order());
const CANCELLED = ['OrderCancelled a requested', 'OrderCancelled b requested'];

describe('dispatch', () => {
  it('asks the platform when a callback lists every named copy and one more', () => {
    const story = ordered().callback('c', { sns: ['1', '2', '3', 'other'], final: true });
    expect([story.parcel.state, story.timer().calls]).to.deep.equal(['ordered', ['create', 'query']]);
    story.answer(order('shipped', ['1', '2', '3']));
    expect([story.parcel.state, story.flags]).to.deep.equal(['shipped', ['foreign-sn']]);
  });

  it('records that the order may exist in the decision that makes the call', () => {
    const story = new Parcel();
    expect([story.news, story.calls]).to.deep.equal([['Packed a', 'Packed b'], []]);
    expect([story.timer().parcel.state, story.calls]).to.deep.equal(['creating', ['create']]);
    expect(story.answer(order()).news).to.deep.equal(['Ordered a', 'Ordered b']);
  });

  it('cancels a package that was never sent without a call', () => {
    const story = new Parcel().cancel();
    expect([story.news, story.calls, story.parcel.dueAt]).to.deep.equal([CANCELLED, [], null]);
  });

  it('repeats a create of unknown outcome until it is answered, and only then cancels', () => {
    const story = new Parcel().timer().cancel().answer(TIMEOUT).timer().answer(order()).timer();
    expect(story.calls).to.deep.equal(['create', 'create', 'cancel']);
    expect(story.answer(order('cancelled')).news).to.deep.equal(CANCELLED);
  });

  it('never takes a 404 for cancelled', () => {
    const story = ordered().cancel().timer().answer({ outcome: 'not-found' });
    expect(story.news).to.deep.equal([]);
    expect(story.timer().answer(order()).timer().calls).to.deep.equal(['create', 'cancel', 'create', 'cancel']);
  });

  it('calls again when an answer is lost, and ignores the failure of the earlier call', () => {
    const story = new Parcel().timer().timer();
    const { parcel } = story;
    expect(story.calls).to.deep.equal(['create', 'create']);
    expect(story.answer(TIMEOUT, 1).parcel).to.equal(parcel);
  });

  it('backs off up to 30 s through hours of outage', () => {
    const story = new Parcel();
    const waits = [];
    while (story.now < 3 * 3_600_000) waits.push(story.timer().answer(TIMEOUT).parcel.dueAt - story.now);
    expect(waits[0]).to.be.within(125, 250);
    for (const wait of waits.slice(7)) expect(wait).to.be.within(15_000, 30_000);
    expect(story.timer().answer(order()).parcel).to.include({ state: 'ordered', failures: 0 });
  });

  it('honours Retry-After, even for a cancel', () => {
    const story = new Parcel()
      .timer()
      .answer({ ...TIMEOUT, retryAfterMs: 120_000 })
      .cancel();
    expect(story.parcel.dueAt).to.equal(120_000);
  });

  it('tells every request of a permanent refusal, and only the asker of a refused cancel', () => {
    const refused = { outcome: 'refused', reason: 'no' };
    expect(new Parcel().timer().answer(refused).news).to.deep.equal([
      'OrderCancelled a platformRefused',
      'OrderCancelled b platformRefused',
    ]);
    expect(ordered().cancel('b').timer().answer(refused).news).to.deep.equal(['CancelRefused b']);
  });

  it('ships on a callback that came before the create returned', () => {
    const story = new Parcel().timer().callback('c', { sns: ['1', '2', '3'], final: true });
    expect(story.news).to.deep.equal([]);
    expect(story.answer(order()).news).to.deep.equal(['Ordered a', 'Ordered b', 'OrderShipped a', 'OrderShipped b']);
  });

  it('asks before it believes the refusal of an order that has had a callback', () => {
    const refusedLate = () =>
      new Parcel()
        .timer()
        .answer(TIMEOUT)
        .callback('c', { sns: ['1', '2', '3'] })
        .timer()
        .answer({ outcome: 'refused', reason: 'duplicate' });
    expect([refusedLate().news, refusedLate().timer().calls.at(-1)]).to.deep.equal([[], 'query']);
    expect(
      refusedLate()
        .timer()
        .answer(order('shipped', ['1', '2', '3'])).parcel.state,
    ).to.equal('shipped');
    expect(refusedLate().timer().answer({ outcome: 'not-found' }).news[0]).to.equal('OrderCancelled a platformRefused');
  });

  it('joins shipments that come twice and out of order', () => {
    const last = { sns: ['2', '3'], final: true };
    const story = ordered().callback('last', last);
    const parcels = () => story.told.map(({ shipments, final }) => [shipments.flatMap(({ sns }) => sns), final]);
    expect(parcels()).to.deep.equal([
      [['2'], false],
      [['3'], false],
    ]);
    expect(story.callback('last', last).news).to.deep.equal([]);
    story.callback('first', { sns: ['1'] });
    expect(parcels()).to.deep.equal([
      [['1'], true],
      [[], true],
    ]);
    expect(story.flags).to.deep.equal([]);
  });

  it('asks the platform at once before it believes a short shipment or a cancellation', () => {
    const short = ordered()
      .callback('c', { sns: ['1'], final: true })
      .timer();
    expect([short.now, short.calls.at(-1)]).to.deep.equal([0, 'query']);
    expect(short.answer(order('shipped', ['1'])).told.map((news) => news.final)).to.deep.equal([true, true]);
    const dropped = ordered().callback('c', { type: 'cancelled' }).timer();
    expect(dropped.answer(order('cancelled')).news[0]).to.equal('OrderCancelled a platformCancelled');
  });

  it('gives each request the substitutes of its own grades', () => {
    const wanting = (id, ...grades) => ({ ...partOf(id, [id]), graded: grades.length ? [{ sns: [id], grades }] : [] });
    const story = new Parcel([wanting('any'), wanting('either', 'new', 'good'), wanting('new', 'new')]).timer();
    const books = new Map(['new', 'good', 'worn'].map((grade) => [`${grade} copy`, { isbn: 'x', grade }]));
    story.when({ kind: 'Answered', packageId: 'P', call: 1, answer: order('shipped', [...books.keys()]), books });
    const shares = story.told.flatMap(({ requestId, shipments = [] }) =>
      shipments.map(({ sns }) => [requestId, ...sns]),
    );
    expect(shares).to.deep.equal([
      ['any', 'worn copy'],
      ['either', 'good copy'],
      ['new', 'new copy'],
    ]);
  });

  it('asks the platform when no callback comes', () => {
    const story = ordered().timer();
    expect([story.now, story.calls.at(-1)]).to.deep.equal([policy.pollMs, 'query']);
    expect(story.answer(order('shipped', ['1', '2', '3'])).parcel).to.include({ state: 'shipped', dueAt: null });
  });

  it('lets shipped beat cancelled', () => {
    const story = ordered()
      .callback('c', { sns: ['3'] })
      .cancel()
      .timer()
      .answer(order('cancelled'));
    expect(story.news).to.deep.equal(['OrderShipped a', 'OrderShipped b']);
  });

  it('flags what does not fit, and acts on none of it', () => {
    const story = ordered()
      .callback('1', { orderId: 'other', sns: ['1', '2', '3'] })
      .callback('2', { sns: ['1', 'foreign'] })
      .callback('2', { sns: ['2', '3'] });
    expect(story.parcel.shipments).to.deep.equal([{ trackingNumber: '2', carrier: null, sns: ['1'] }]);
    story
      .callback('3', { sns: ['2', '3'] })
      .timer()
      .answer(order('shipped', ['1', '2', '3']))
      .callback('4', { type: 'cancelled' });
    expect([story.parcel.state, story.news]).to.deep.equal(['shipped', []]);
    story.parcel = null;
    expect(story.callback('5', {}).flags).to.deep.equal([
      'unknown-order',
      'callback-id-reused',
      'foreign-sn',
      'contradicts-order',
      'unknown-order',
    ]);
  });
});

describe('a package of an erased request', () => {
  it('keeps its address until it is closed', () => {
    const story = new Parcel().when({ kind: 'ErasePackage', packageId: 'P' });
    expect(story.parcel.address).to.deep.equal(ADDRESS);
    story.when({ kind: 'CancelOrder', packageId: 'P', ...ref('b') });
    expect(JSON.stringify(story.parcel)).not.to.include(ADDRESS.line1);
  });
});
