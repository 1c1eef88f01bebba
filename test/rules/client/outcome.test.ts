import { expect } from 'chai';
import { Evidence, failureOf } from '../../../src/client/outcome.js';

const state = (version, type, fields = {}) => ({
  eventId: `r/1.${version}.1`,
  requestId: 'r',
  version,
  type,
  state: type,
  attempt: 1,
  source: 'shop',
  command: null,
  commandId: null,
  reason: null,
  ...fields,
});
const answer = (version, type, command, commandId, reason) =>
  state(version, type, { state: 'ordered', command, commandId, reason });
const OWN = { commandId: 'own' };

/** The type of the event that resolves the outcome, "!" and the reason that rejects it, or what else holds. */
function verdict(kind, goal, ...events) {
  const fields = typeof kind === 'string' ? { kind } : kind;
  const evidence = new Evidence({ requestId: 'r', source: 'shop', attempt: 1, ...OWN, ...fields });
  for (const event of events) evidence.add(event);
  const result = evidence.verdict(goal);
  return result && (result.is === 'reached' ? result.event.type : `!${failureOf(result).reason}`);
}

describe("a command's outcome", () => {
  const started = state(1, 'matching', OWN);

  it('is the first event that reaches the goal', () => {
    const events = [started, state(2, 'backordered'), state(3, 'reserved'), state(4, 'partially-shipped')];
    expect(verdict('Reserve', 'reserved', ...events.slice(0, 2))).to.equal(null);
    expect(verdict('Reserve', 'backordered', ...events)).to.equal('backordered');
    expect(verdict('Reserve', 'reserved', ...events)).to.equal('reserved');
    expect(verdict('Reserve', 'shipped', ...events)).to.equal('partially-shipped');
  });

  it('is the reason why the attempt ended short of it', () => {
    const expired = state(3, 'expired', { reason: 'hold-expired' });
    expect(verdict('Reserve', 'shipped', started, state(2, 'reserved'), expired)).to.equal('!hold-expired');
    expect(verdict('Cancel', 'cancelled', state(6, 'shipped'))).to.equal('!already-shipped');
    expect(verdict('Confirm', 'shipped', state(9, 'shipped', { attempt: 2 }))).to.equal('!stale-attempt');
  });

  it('is not the success of another reserve with the same request id', () => {
    const theirs = [state(1, 'matching', { commandId: 'theirs' }), state(2, 'reserved')];
    const refused = answer(3, 'command-refused', 'reserve', 'own', 'request-id-reused');
    expect(verdict('Reserve', 'reserved', ...theirs)).to.equal(null);
    expect(verdict('Reserve', 'reserved', ...theirs, refused)).to.equal('!request-id-reused');
    expect(verdict('Reserve', 'reserved', ...theirs, theirs[1])).to.equal(null);
    expect(verdict('Reserve', 'reserved', ...theirs, { ...theirs[1], inReplyTo: 'third' })).to.equal(null);
    expect(verdict('Reserve', 'reserved', ...theirs, { ...theirs[1], inReplyTo: 'own' })).to.equal('reserved');
  });

  it('ignores other sources, earlier attempts and the refusals of other commands', () => {
    expect(verdict('Confirm', 'shipped', state(6, 'shipped', { source: 'another' }))).to.equal(null);
    expect(verdict('Reoutbound', 'reserved', state(4, 'cancelled'))).to.equal(null);
    expect(verdict('Confirm', 'shipped', answer(3, 'command-refused', 'confirm', 'theirs', 'other'))).to.equal(null);
  });

  it('is the failure that names it, and not that of another command', () => {
    for (const kind of ['Cancel', 'Amend', 'Pause']) {
      const name = kind.toLowerCase();
      const failed = (commandId) => answer(7, `${name}-failed`, name, commandId, 'cancel-refused');
      expect(verdict(kind, 'applied', failed('own'))).to.equal('!cancel-refused');
      expect(verdict(kind, 'applied', failed('theirs'))).to.equal(null);
    }
  });

  it('counts for a change only from when it was applied, in whichever attempt that was', () => {
    const amend = { kind: 'Amend', attempt: null };
    const before = [state(5, 'ordered', { attempt: 3 }), answer(6, 'command-deferred', 'amend', 'own')];
    const applied = state(7, 'pending-merge', { attempt: 3, command: 'amend', ...OWN });
    expect(verdict(amend, 'applied', ...before)).to.equal(null);
    expect(verdict(amend, 'applied', ...before, applied)).to.equal('pending-merge');
    expect(verdict(amend, 'ordered', ...before, applied)).to.equal(null);
    expect(verdict(amend, 'ordered', ...before, applied, state(9, 'ordered', { attempt: 3 }))).to.equal('ordered');
  });

  it('is not the end of an earlier attempt, for a cancel of every attempt', () => {
    const cancel = { kind: 'Cancel', everyAttempt: true };
    const events = [state(4, 'cancelled'), state(7, 'cancelling', { attempt: 2, ...OWN })];
    expect(verdict(cancel, 'applied', ...events)).to.equal(null);
    expect(verdict(cancel, 'applied', ...events, state(8, 'cancelled', { attempt: 2 }))).to.equal('cancelled');
    const outlived = state(10, 'reserved', { attempt: 3, inReplyTo: 'own' });
    expect(verdict(cancel, 'applied', outlived)).to.equal('!stale-attempt');
  });
});
