import { expect } from 'chai';
import { REQUEST_STATES } from '../../../processors/requests/request.js';
import { given } from './given.js';

const WAITS = 'command-deferred';
/** The command is answered by the present state's event, published again. */
const DONE = 'done';
const refused = (reason) => `command-refused ${reason}`;
const [ENDED, SHIPPED, REUSED] = ['attempt-ended', 'already-shipped', 'request-id-reused'].map(refused);
const TOO_LATE = 'cancel-failed already-shipped';

// prettier-ignore
const FIRST_EVENT = {
  //                   reserve with other content, confirm, cancel, reoutbound
  unknown:             ['matching', WAITS,           WAITS,                  WAITS],
  matching:            [REUSED,     WAITS,           'cancelling requested', WAITS],
  backordered:         [REUSED,     WAITS,           'cancelling requested', WAITS],
  reserved:            [REUSED,     'pending-merge', 'cancelling requested', WAITS],
  'pending-merge':     [REUSED,     DONE,            'cancelling requested', WAITS],
  packed:              [REUSED,     DONE,            'cancelling requested', WAITS],
  ordered:             [REUSED,     DONE,            'cancelling requested', WAITS],
  cancelling:          [REUSED,     DONE,            DONE,                   WAITS],
  shipped:             [REUSED,     DONE,            TOO_LATE,               SHIPPED],
  'partially-shipped': [REUSED,     DONE,            TOO_LATE,               SHIPPED],
  cancelled:           [REUSED,     ENDED,           DONE,                   'matching'],
  expired:             [REUSED,     ENDED,           ENDED,                  'matching'],
  rejected:            [REUSED,     ENDED,           ENDED,                  'matching'],
};

const COMMANDS = ['reserve', 'confirm', 'cancel', 'reoutbound'];
const send = (story, command, attempt = 1) =>
  command === 'reserve'
    ? story.reserve({ metadata: { other: 'content' }, commandId: 'c' })
    : story.command(command, attempt, { commandId: 'c' });
const toProcessors = (story) => story.out.filter(({ to }) => to !== 'events');

describe('every pair of state and command', () => {
  for (const state of REQUEST_STATES) {
    COMMANDS.forEach((command, column) => {
      const expected = FIRST_EVENT[state][column];

      it(`${state} + ${command}: ${expected}`, () => {
        const story = given[state]();
        expect(story.state).to.equal(state);
        const announced = story.request?.announcement;
        const [event, ...more] = send(story, command).events;
        expect(more).to.deep.equal([]);

        if (expected === DONE) expect(event).to.include({ type: state, version: announced.version });
        else expect([event.type, event.reason].filter(Boolean).join(' ')).to.equal(expected);
        const moves = REQUEST_STATES.includes(expected.split(' ')[0]);
        expect(story.state).to.equal(moves ? event.type : state);
        expect(toProcessors(story).length > 0).to.equal(moves);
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
        if (state.endsWith('shipped')) expect(story.events[0].reason).to.equal('already-shipped');
        else expect(story.types).to.deep.equal([WAITS]);
      });

      it(`${state} + ${command} from another source: refused, and told nothing of the request`, () => {
        const story = given[state]().command(command, 1, { source: 'other team' });
        expect(story.state).to.equal(state);
        expect(story.out).to.have.length(1);
        expect(story.events[0]).to.deep.include({
          reason: 'other-source',
          source: 'other team',
          businessType: null,
          lines: [],
        });
      });
    }
  }
});
