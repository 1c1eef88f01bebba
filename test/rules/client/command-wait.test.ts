import { expect } from 'chai';
import { CommandWait } from '../../../apps/operations/queries/command-wait.js';
import { viewOf } from '../../../processors/requests/index.js';
import { parseCommand, withId } from '../../../src/input/command.js';
import { BOOK, given, MOVED } from '../requests/given.js';

/** Sends a command. `hear` gives its wait the events of the story's last message. */
function send(story, command, fields, until = null) {
  const wait = new CommandWait(withId(parseCommand({ command, requestId: 'r', ...fields })), until);
  const hear = () => story.events.forEach((event) => wait.add(event));
  const outcome = (view = viewOf(story.request)) => {
    if (!wait.evidence.isAnswered || !wait.mayBeOver || !wait.isOverAt(view)) return 'waits';
    return wait.refusalAt(view)?.reason ?? (wait.isDeferredAt(view) ? 'deferred' : view.state);
  };
  story.when(wait.command);
  hear();
  return { wait, hear, outcome };
}

describe('a wait that is answered with the request', () => {
  it('lasts until the request is at rest, or has reached the goal', () => {
    const story = given.reserved();
    const { hear, outcome } = send(story, 'confirm', { attempt: 1 });
    expect(outcome()).to.equal('waits');
    story.part('Packed').part('Ordered').ship().matching();
    hear();
    expect(outcome()).to.equal('shipped');
    expect(send(given.reserved(), 'confirm', { attempt: 1 }, 'applied').outcome()).to.equal('pending-merge');
  });

  it('tells a confirm that is remembered from one that is early', () => {
    expect(send(given.backordered(), 'confirm', { attempt: 1 }).outcome()).to.equal('backordered');
    expect(send(given.backordered(), 'confirm', { attempt: 2 }).outcome()).to.equal('deferred');
    expect(send(given.backordered(), 'confirm', { attempt: 2 }, 'backordered').outcome()).to.equal('waits');
  });

  it('ends at a goal that was reached before the command', () => {
    expect(send(given.paused(), 'confirm', { attempt: 1 }, 'reserved').outcome()).to.equal('reserved');
    expect(send(given.shipped(), 'erase', {}, 'shipped').outcome()).to.equal('shipped');
  });

  it('finds a refusal in the view before its event has come', () => {
    const story = given.reserved();
    const { outcome } = send(story, 'reoutbound', { attempt: 1 });
    story.change('cancel', { everyAttempt: true }).matching();
    expect(outcome()).to.equal('attempt-ended');
  });

  it("does not take an older refusal of its id's reuse for its own", () => {
    const story = given.reserved().command('pause', 1, { commandId: 'one' }).command('resume', 1, { commandId: 'one' });
    story.command('pause', null, { commandId: 'one' });
    expect(story.events[0].reason).to.equal('command-id-reused');
    expect(send(story, 'pause', { attempt: 1, commandId: 'one' }).outcome()).to.equal('reserved');
  });

  it('is not answered with a view from before the event that ends it', () => {
    const story = given.reserved().command('confirm');
    const before = viewOf(story.request);
    const { outcome } = send(story, 'amend', { commandId: 'hurry', express: true });
    expect([outcome(before), outcome()]).to.eql(['waits', 'pending-merge']);
  });

  it('lasts until the copies that an amend dropped are free, also when the request moves on', () => {
    const story = given.reserved();
    const { outcome } = send(story, 'amend', { commandId: 'less', lines: [{ isbn: BOOK, quantity: 2 }] });
    expect(outcome()).to.equal('waits');
    story.command('confirm');
    expect(outcome()).to.equal('waits');
    story.matching();
    expect(outcome()).to.equal('pending-merge');
  });

  it('is the failure of a change that was under way', () => {
    const story = given.ordered();
    const { hear, outcome } = send(story, 'amend', { commandId: 'move', address: MOVED });
    expect(outcome()).to.equal('waits');
    story.part('CancelRefused', { detail: 'picked' });
    hear();
    expect(outcome()).to.equal('cancel-refused');
  });
});
