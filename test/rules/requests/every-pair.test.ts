import { expect } from 'chai';
import { REQUEST_STATES } from '../../../processors/requests/request.js';
import { given, MOVED } from './given.js';

const WAITS = 'command-deferred';
/** The command is answered by the present state's event, published again. */
const DONE = 'done';
const refused = (reason) => `command-refused ${reason}`;
const [ENDED, SHIPPED, REUSED] = ['attempt-ended', 'already-shipped', 'request-id-reused'].map(refused);
const TOO_LATE = 'cancel-failed already-shipped';
const CANCELLING = 'cancelling requested';
/** It waits, and has asked for its part back. */
const RECALLS = 'recalls';

// prettier-ignore
const FIRST_EVENT = {
  //                   reserve with other content, confirm, cancel, reoutbound, amend, pause, resume
  unknown:             ['matching', WAITS,           WAITS,      WAITS,      WAITS,         WAITS,         WAITS],
  matching:            [REUSED,     WAITS,           CANCELLING, WAITS,      WAITS,         WAITS,         WAITS],
  backordered:         [REUSED,     WAITS,           CANCELLING, WAITS,      'backordered', 'backordered', DONE],
  reserved:            [REUSED,     'pending-merge', CANCELLING, WAITS,      'reserved',    'reserved',    DONE],
  'pending-merge':     [REUSED,     DONE,            CANCELLING, WAITS,      RECALLS,       RECALLS,       DONE],
  packed:              [REUSED,     DONE,            CANCELLING, WAITS,      RECALLS,       RECALLS,       DONE],
  ordered:             [REUSED,     DONE,            CANCELLING, WAITS,      RECALLS,       RECALLS,       DONE],
  cancelling:          [REUSED,     DONE,            DONE,       WAITS,      WAITS,         WAITS,         WAITS],
  shipped:             [REUSED,     DONE,            TOO_LATE,   SHIPPED,    SHIPPED,       SHIPPED,       SHIPPED],
  'partially-shipped': [REUSED,     DONE,            TOO_LATE,   'matching',   SHIPPED,       SHIPPED,       SHIPPED],
  cancelled:           [REUSED,     ENDED,           DONE,       'matching', ENDED,         ENDED,         ENDED],
  expired:             [REUSED,     ENDED,           ENDED,      'matching', ENDED,         ENDED,         ENDED],
  rejected:            [REUSED,     ENDED,           ENDED,      'matching', ENDED,         ENDED,         ENDED],
  paused:              [REUSED,     WAITS,           CANCELLING, WAITS,      'reserved',    DONE,          'reserved'],
  amending:            [REUSED,     DONE,            WAITS,      WAITS,      WAITS,         WAITS,         WAITS],
};

const COMMANDS = ['reserve', 'confirm', 'cancel', 'reoutbound', 'amend', 'pause', 'resume'];
const send = (story, command, attempt = 1, fields = {}) =>
  command === 'reserve'
    ? story.reserve({ metadata: { other: 'content' }, commandId: 'c' })
    : story.command(command, attempt, { commandId: 'c', ...(command === 'amend' && { address: MOVED }), ...fields });
const toProcessors = (story) => story.out.filter(({ to }) => to !== 'events');

describe('every pair of state and command', () => {
  for (const state of [...REQUEST_STATES, 'paused', 'amending']) {
    COMMANDS.forEach((command, column) => {
      const expected = FIRST_EVENT[state][column];

      it(`${state} + ${command}: ${expected}`, () => {
        const story = given[state]();
        const before = story.state;
        expect(before).to.equal({ paused: 'reserved', amending: 'ordered' }[state] ?? state);
        const announced = story.request?.announcement;
        const [event, ...more] = send(story, command).events;
        expect(more).to.deep.equal([]);

        const told = expected === RECALLS ? WAITS : expected;
        if (told === DONE) expect(event).to.include({ type: before, version: announced.version, inReplyTo: 'c' });
        else expect([event.type, event.reason].filter(Boolean).join(' ')).to.equal(told);
        const moves = REQUEST_STATES.includes(told.split(' ')[0]) && told !== before;
        expect(story.state).to.equal(moves ? event.type : before);
        expect(toProcessors(story).length > 0).to.equal(moves || expected === RECALLS);
      });

      it(`${state} + ${command} twice: the same answer, and nothing more happens`, () => {
        const story = send(given[state](), command);
        const { request, events } = story;
        send(story, command);
        expect(story.request).to.equal(request);
        // A confirm is accepted while it waits for copies, and the state is the answer to an accepted command.
        if (command === 'confirm' && request.confirmed)
          expect(story.events[0].version).to.equal(request.announcement.version);
        else
          expect(story.events.map((event) => ({ ...event, inReplyTo: null }))).to.deep.equal(
            events.map((event) => ({ ...event, inReplyTo: null })),
          );
        expect(story.events[0].inReplyTo ?? story.events[0].commandId).to.equal('c');
        expect(toProcessors(story)).to.deep.equal([]);
      });
    });
  }

  for (const state of REQUEST_STATES.filter((state) => state !== 'unknown')) {
    for (const command of COMMANDS.slice(1)) {
      it(`${state} + ${command} for the next attempt: it waits, unless there will be none`, () => {
        const story = send(given[state](), command, 2);
        expect(story.state).to.equal(state);
        expect(toProcessors(story)).to.deep.equal([]);
        if (state === 'shipped') expect(story.events[0].reason).to.equal('already-shipped');
        else expect(story.types).to.deep.equal([WAITS]);
      });

      it(`${state} + ${command} from another source: refused, and told nothing of the request`, () => {
        const before = given[state]().request;
        const story = send(given[state](), command, 1, { source: 'other team' });
        expect(story.request).to.eql(before);
        expect(story.out).to.have.length(1);
        expect(story.events[0]).to.deep.include({
          reason: 'other-source',
          source: 'other team',
          businessType: null,
          lines: [],
          state: 'unknown',
          attempt: 0,
          version: 0,
        });
      });
    }
  }
});
