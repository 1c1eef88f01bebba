import { expect } from 'chai';
import { madeUpId } from '../../../src/input/command.js';
import { given, MOVED, type Story } from './given.js';

const EVERY = { everyAttempt: true };
const THIRD = { ...MOVED, line1: '3 Third Street' };
const again = (story) => story.matching().command('reoutbound', 1, { commandId: 'again', address: THIRD }).matching();
const essence = ({ request: { version, timeline, answers, ...rest } }) => rest;

type Call = [command: string, attempt: number | null, fields?: object];
/** Where it starts, the call, and what happens before the call comes again. */
type Case = [start: () => Story, call: Call, meanwhile?: (story: Story) => unknown];

// prettier-ignore
const IN_DOUBT: Record<string, Case> = {
  'a cancel of every attempt, after a re-outbound': [given.reserved, ['cancel', null, EVERY], again],
  'such a cancel that names its attempt': [given.reserved, ['cancel', 1, EVERY], again],
  'such a cancel that was refused as too late': [given.expired, ['cancel', null, EVERY], again],
  'such a cancel, while a re-outbound waits for it': [given.ordered, ['cancel', null, EVERY], (it) => it.command('reoutbound')],
  'a cancel that the platform refused': [given.ordered, ['cancel', 1], (it) => it.part('CancelRefused', { detail: 'picked' })],
  'a re-outbound that a cancel dropped': [given.reserved, ['reoutbound', 1], (it) => it.change('cancel', EVERY).matching()],
  'a re-outbound whose address was amended': [given.reserved, ['reoutbound', 1, { address: THIRD }], (it) => it.change('amend', { address: MOVED })],
  'an erase, after another attempt': [given.cancelled, ['erase', null], (it) => again(it).command('cancel', 2).matching()],
  'an amend, after another': [given.reserved, ['amend', null, { address: MOVED }], (it) => it.change('amend', { address: THIRD })],
  'an amend, while another waits behind it': [given.ordered, ['amend', null, { address: MOVED }], (it) => it.change('amend', { address: THIRD })],
  'an amend that failed': [given.ordered, ['amend', null, { address: MOVED }], (it) => it.part('CancelRefused', { detail: 'picked' })],
  'a pause, after a resume': [given.reserved, ['pause', null], (it) => it.change('resume')],
  'a resume, after a pause': [given.paused, ['resume', null], (it) => it.change('pause')],
};

// prettier-ignore
const HARMLESS: Record<string, Case> = {
  'a cancel of every attempt that is running': [given.ordered, ['cancel', null, EVERY]],
  'a cancel of every attempt that is done': [given.reserved, ['cancel', null, EVERY], (it) => it.matching()],
  'a cancel of one attempt, after a re-outbound': [given.reserved, ['cancel', 1], again],
  'a confirm, after a pause': [given.backordered, ['confirm', 1], (it) => it.change('pause')],
  'a re-outbound that has started': [given.cancelled, ['reoutbound', 1, { address: MOVED }], (it) => it.matching()],
  'an erase': [given.shipped, ['erase', null]],
  'an amend that is in force': [given.reserved, ['amend', null, { address: MOVED }], (it) => it.command('confirm')],
  'a pause that is in force': [given.reserved, ['pause', null]],
};

for (const [how, idOf] of Object.entries({ 'no id': () => null, 'a made-up id': madeUpId })) {
  const send = (story, [command, attempt, fields]: Call, commandId = idOf()) =>
    story.command(command, attempt, { commandId, ...fields });
  // A change must have some id.
  const possible = (cases: Record<string, Case>) =>
    Object.entries(cases).filter(([, [, [command]]]) => idOf() || !['amend', 'pause', 'resume'].includes(command));

  describe(`a command that comes again with ${how}`, () => {
    for (const [name, [start, call, meanwhile]] of possible(IN_DOUBT)) {
      it(`changes nothing and is asked for an id: ${name}`, () => {
        const story = send(start(), call);
        meanwhile!(story);
        const before = essence(story);
        for (const time of ['second', 'third']) {
          expect(send(story, call).out, time).to.have.length(1);
          expect(story.events[0]).to.include({ type: 'command-refused', reason: 'command-id-needed' });
          expect(story.events[0].detail).to.contain('commandId');
          expect(essence(story)).to.deep.equal(before);
        }
        expect(essence(send(story, call, 'own'))).not.to.deep.equal(before);
      });
    }

    for (const [name, [start, call, meanwhile]] of possible(HARMLESS)) {
      it(`is not refused where both readings end alike: ${name}`, () => {
        const story = send(start(), call);
        meanwhile?.(story);
        const { state, attempt, address, paused } = story.request;
        expect(send(story, call).types).to.have.length(1).and.not.include('command-refused');
        expect(story.request).to.deep.include({ state, attempt, address, paused });
        expect(story.kinds.filter((kind) => kind !== 'ErasePackage')).to.deep.equal([]);
      });
    }

    it('is judged afresh if it was only refused', () => {
      const story = send(given.reserved(), ['erase', null]).command('cancel').matching();
      expect(send(story, ['erase', null]).types).to.deep.equal(['erased']);
    });

    it('is new if the first had an id of its own, which a retry would have too', () => {
      const story = again(send(given.reserved(), ['cancel', null, EVERY], 'own'));
      expect(send(story, ['cancel', null, EVERY]).request).to.include({ state: 'cancelling', attempt: 2 });
    });
  });
}

describe('a made-up id', () => {
  it('keeps its first answer when Kafka delivers that very call again', () => {
    const cancel = { ...EVERY, commandId: madeUpId() };
    const story = again(given.reserved().command('cancel', null, cancel)).command('cancel', null, cancel);
    expect(story.events[0]).to.include({ type: 'reserved', attempt: 2, inReplyTo: cancel.commandId });
  });

  it('does not make a retry of a pause with another reason', () => {
    const pause = (story, reason) => story.command('pause', null, { commandId: madeUpId(), reason });
    const story = pause(pause(given.reserved(), 'payment').change('resume'), 'address');
    expect(story.request).to.deep.include({ paused: { since: story.now, reason: 'address' } });
  });
});
