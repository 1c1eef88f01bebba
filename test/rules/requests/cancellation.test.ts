import { expect } from 'chai';
import { INTENT_LIMIT } from '../../../processors/requests/rules/commands.js';
import { BOOK, OTHER_BOOK, given, inTwoPackages, Story } from './given.js';

const saga = (story) =>
  story.request.compensations.map(({ action, cause, outcome }) => `${action} ${cause} ${outcome}`);

describe('cancelling', () => {
  it('while matching releases in every partition, also those that have not answered', () => {
    const story = given.matching().command('cancel');
    expect(story.kinds).to.deep.equal(['Release', 'Release', 'Decided', 'Decided']);
    expect(story.matching().types).to.deep.equal(['cancelled']);
  });

  it('in an open package releases only once packing has taken the part out', () => {
    const story = given['pending-merge']().command('cancel');
    expect(story.kinds).to.deep.equal(['Withdraw']);
    expect(story.part('Withdrawn').kinds).to.deep.equal(['Release', 'Release']);
    expect(story.matching().state).to.equal('cancelled');
    expect(saga(story)).to.deep.equal(['withdraw-from-package requested done', 'release-copies requested done']);
  });

  it('follows a package that was sealed first to dispatch', () => {
    const story = given['pending-merge']().command('cancel').part('Packed');
    expect(story.kinds).to.deep.equal(['CancelOrder']);
    expect(story.part('Ordered').out).to.deep.equal([]);
    expect(story.part('OrderCancelled').matching().state).to.equal('cancelled');
    expect(saga(story)[0]).to.equal('withdraw-from-package requested overtaken');
  });

  it('goes back to ordered, with its copies, when the platform refuses', () => {
    const story = given.cancelling().part('CancelRefused', { detail: 'picking-started' });
    expect(story.types).to.deep.equal(['cancel-failed', 'ordered']);
    expect(story.events[0]).to.include({
      reason: 'cancel-refused',
      detail: 'picking-started',
      commandId: 'first cancel',
    });
    expect(story.kinds).to.deep.equal([]);
    expect(story.ship().matching().types).to.deep.equal(['shipped']);
  });

  it('tells every cancel that it failed, also one that came second', () => {
    const story = given.cancelling().command('cancel', 1, { commandId: 'second' }).ship().matching();
    const failures = story.events.filter((event) => event.type === 'cancel-failed');
    expect(failures.map((event) => event.commandId)).to.deep.equal(['first cancel', 'second']);
  });

  it('says so when the copies of a cancelled request are in quarantine rather than in stock', () => {
    const [event] = given.cancelling().ship([]).matching().events;
    expect(event).to.include({ type: 'cancelled', reason: 'short-shipment', commandId: 'first cancel' });
  });

  it('tells matching how much each release can weigh', () => {
    const releases = given.matching().command('cancel').asked;
    expect(releases.map((release) => release.atMost)).to.deep.equal([2, 1]);
  });

  it('ends shipped when the platform ships first', () => {
    const story = given.cancelling().ship().matching();
    expect(story.types).to.deep.equal(['cancel-failed', 'shipped']);
    expect(story.events[0].reason).to.equal('already-shipped');
  });

  it('of a split request can end partially shipped, and says which copies left', () => {
    const story = inTwoPackages()
      .command('cancel')
      .part('OrderCancelled', {}, 0)
      .ship([`${OTHER_BOOK}-1`], 1)
      .matching();
    expect(story.types).to.deep.equal(['cancel-failed', 'partially-shipped']);
    expect(story.events[0]).to.deep.include({ reason: 'partly-cancelled', cancelledSns: [`${BOOK}-1`, `${BOOK}-2`] });
    expect(story.events[1].lines.map((line) => line.sns)).to.deep.equal([[], [`${OTHER_BOOK}-1`]]);
  });

  it("for another request's sake repacks this one with the same SNs", () => {
    const story = given.ordered().part('OrderCancelled');
    expect(story.events[0]).to.include({ type: 'pending-merge', reason: 'package-cancelled' });
    expect(story.kinds).to.deep.equal(['Pack']);
    expect(story.sent('packing')[0].content).to.deep.include({
      round: 2,
      copies: [
        { isbn: BOOK, sns: [`${BOOK}-1`, `${BOOK}-2`] },
        { isbn: OTHER_BOOK, sns: [`${OTHER_BOOK}-1`] },
      ],
    });
  });

  it('while being repacked ignores the old package and withdraws from the new one', () => {
    const story = given.ordered().part('OrderCancelled').command('cancel');
    expect(story.sent('packing')[0]).to.include({ kind: 'Withdraw', round: 2 });
    expect(story.part('OrderCancelled', { round: 1 }).out).to.deep.equal([]);
    expect(story.part('Withdrawn').matching().state).to.equal('cancelled');
  });

  for (const [cause, reason] of [
    ['platformRefused', 'platform-refused'],
    ['platformCancelled', 'platform-cancelled'],
  ]) {
    it(`by the platform (${reason}) undoes the other packages too`, () => {
      const story = inTwoPackages().part('OrderCancelled', { cause }, 0);
      expect(story.kinds).to.deep.equal(['Release', 'CancelOrder']);
      expect(story.part('OrderCancelled', {}, 1).matching().events[0]).to.include({ type: 'cancelled', reason });
    });
  }

  it('quarantines what a shipment lacks, and never releases it', () => {
    const story = given.ordered().ship([`${BOOK}-2`]);
    expect(story.sent('matching').map(({ kind, missing }) => [kind, missing])).to.deep.equal([
      ['Ship', [`${BOOK}-1`]],
      ['Ship', [`${OTHER_BOOK}-1`]],
    ]);
    expect(story.matching().events[0]).to.include({ type: 'matching', reason: 'short-shipment' });
  });
});

describe('commands out of order', () => {
  it('a cancel that overtakes its reserve wins, while Kafka keeps commands, and no copy is taken', () => {
    const story = new Story().command('cancel');
    expect(story.request.dueAt).to.equal(story.now + 14 * 86_400_000);
    story.now = story.request.dueAt - 1;
    story.when({ kind: 'Due', id: 'r' }).reserve({ autoConfirm: true });
    expect([story.state, story.kinds]).to.deep.equal(['cancelled', []]);
  });

  it('a cancel whose reserve never comes is refused then, takes its reason along, and spares a later order', () => {
    const story = new Story().command('cancel', 1, { reason: 'Example Reader asked' }).timer();
    expect(story.events[0]).to.include({ type: 'command-refused', command: 'cancel', reason: 'waited-too-long' });
    expect(JSON.stringify(story.request)).not.to.contain('Example Reader');
    expect(story.reserve().matching().state).to.equal('reserved');
  });

  it('a cancel of an attempt that never starts lapses too', () => {
    const story = given.cancelled().command('cancel', 2).timer();
    expect(story.command('reoutbound').matching().request).to.include({ state: 'reserved', attempt: 2 });
  });

  it("another team's early cancel does not touch the request", () => {
    const story = new Story().command('cancel', 1, { source: 'other team' }).reserve();
    expect(story.events[1]).to.include({ reason: 'other-source', source: 'other team' });
    expect(story.matching().state).to.equal('reserved');
  });

  it("another team's early commands leave room for the owner's", () => {
    const story = new Story();
    for (let attempt = 1; attempt <= INTENT_LIMIT + 1; attempt++)
      story.command('cancel', attempt, { source: 'other team' });
    expect(story.command('confirm').reserve().matching().state).to.equal('pending-merge');
  });

  it('no flood of commands, from anyone, has an old one applied again', () => {
    const story = given.reserved();
    const pause = () => story.command('pause', 1, { commandId: 'old' });
    pause().command('resume', 1, { commandId: 'new' });
    for (let index = 0; index < 1_100; index++) {
      story.command('confirm', 1, { commandId: `theirs ${index}`, source: 'other team' });
      story.command('resume', 1, { commandId: `stale ${index}`, ifVersion: 1 });
    }
    for (let index = 0; index < 1_100; index++) story.command('resume', 1, { commandId: `idle ${index}` });
    expect(story.events[0].reason).to.equal('too-many-commands');
    expect(pause().request.paused).to.equal(null);
    expect(story.command('cancel').matching().state).to.equal('cancelled');
  });

  it('a confirm that overtakes its reserve applies once the copies are reserved', () => {
    expect(new Story().command('confirm').reserve().matching().state).to.equal('pending-merge');
  });

  it('a reoutbound that overtakes its cancel waits, and then goes to its new address', () => {
    const address = { recipient: 'New Reader', line1: '2 Other Street' };
    const story = given.reserved().command('reoutbound', 1, { address }).command('cancel').matching();
    expect(story.types).to.deep.equal(['cancelled', 'matching']);
    expect(story.matching().command('confirm', 2).sent('packing')[0].address).to.include(address);
  });

  it('a reoutbound waits behind a cancel for as long as that takes, and is refused if the attempt ships', () => {
    const story = given.cancelling().command('reoutbound');
    expect(story.request.dueAt).to.equal(null);
    expect(story.ship().matching().events.at(-1)).to.include({ command: 'reoutbound', reason: 'already-shipped' });
  });

  it('a refused command stays refused under its id, when it would now succeed', () => {
    const story = given.ordered().command('reoutbound', 1, { commandId: 'early' }).timer();
    const [refusal] = story.events;
    expect(refusal.reason).to.equal('waited-too-long');
    story.command('cancel').part('OrderCancelled').matching().command('reoutbound', 1, { commandId: 'early' });
    expect([story.state, story.events]).to.deep.equal(['cancelled', [refusal]]);
    expect(story.command('reoutbound', 1, { commandId: 'new' }).state).to.equal('matching');
  });

  it('a command id with other content is refused', () => {
    const story = given.reserved().command('confirm', 1, { commandId: 'c' }).command('cancel', 1, { commandId: 'c' });
    expect([story.state, story.events[0].reason]).to.deep.equal(['pending-merge', 'command-id-reused']);
  });

  it('only so many commands wait', () => {
    const story = given.reserved();
    for (let attempt = 2; attempt <= INTENT_LIMIT + 2; attempt++) story.command('cancel', attempt);
    expect(story.events[0].reason).to.equal('too-many-early-commands');
    expect(story.request.intents).to.have.length(INTENT_LIMIT);
  });
});

describe('the past cannot undo the present', () => {
  const atSecondAttempt = () => given.cancelled().command('reoutbound').matching().command('confirm', 2).part('Packed');
  const ref = { requestId: 'r', attempt: 1, part: 0, round: 1 };

  for (const message of [
    { kind: 'Matched', ...ref, lines: [{ isbn: BOOK, sns: ['old'], shortage: null }] },
    { kind: 'Allocated', ...ref, isbn: BOOK, sns: ['old'] },
    { kind: 'Settled', ...ref, released: 2 },
    { kind: 'Withdrawn', ...ref },
    { kind: 'Packed', ...ref, packageId: 'old' },
    { kind: 'Ordered', ...ref, orderId: 'old' },
    { kind: 'CancelRefused', ...ref, detail: 'old' },
    { kind: 'OrderCancelled', ...ref, cause: 'platformCancelled', detail: null },
    { kind: 'OrderShipped', ...ref, shipments: [] },
    { kind: 'Due', id: 'r' },
  ]) {
    it(`a late ${message.kind} changes nothing, though attempt 2 holds the same SNs`, () => {
      const story = atSecondAttempt();
      const { request } = story;
      expect(story.when(message).out).to.deep.equal([]);
      expect(story.request).to.equal(request);
    });
  }

  for (const command of ['confirm', 'cancel', 'reoutbound']) {
    it(`a late ${command} is refused`, () => {
      const other = command === 'reoutbound' && { address: { recipient: 'R', line1: 'Elsewhere' } };
      const story = atSecondAttempt().command(command, 1, { commandId: 'late', ...other });
      expect(story.out).to.have.length(1);
      expect(story.events[0]).to.include({ reason: 'stale-attempt', state: 'packed', attempt: 2 });
    });
  }

  it('the reoutbound that began the attempt is answered with the state, also under a new id', () => {
    const story = atSecondAttempt().command('reoutbound', 1, { commandId: 'late' });
    expect(story.out).to.have.length(1);
    expect(story.events[0]).to.include({ type: 'packed', attempt: 2, inReplyTo: 'late' });
  });
});
