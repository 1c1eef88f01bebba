import { expect } from 'chai';
import { allowedCommands } from '../../../processors/requests/rules/allowed.js';
import { given } from './given.js';

const LIVE = 'amend pause cancel';
const ALLOWED = {
  unknown: '',
  matching: `confirm ${LIVE}`,
  backordered: `confirm ${LIVE}`,
  reserved: `confirm ${LIVE}`,
  'pending-merge': LIVE,
  packed: LIVE,
  ordered: LIVE,
  cancelling: '',
  shipped: 'erase',
  'partially-shipped': 'reoutbound erase',
  cancelled: 'reoutbound erase',
  expired: 'reoutbound erase',
  rejected: 'reoutbound erase',
  paused: 'confirm amend resume cancel',
  amending: LIVE,
};

describe('the commands that a request allows', () => {
  const allowedIn = ({ request }) => (request ? allowedCommands(request).join(' ') : '');
  for (const [name, allowed] of Object.entries(ALLOWED))
    it(`are "${allowed}" when it is ${name}`, () => expect(allowedIn(given[name]())).to.equal(allowed));

  it('include a cancel that would drop what waits, and a resume behind a pause that waits', () => {
    expect(allowedIn(given.cancelling().command('reoutbound'))).to.equal('cancel');
    expect(allowedIn(given.amending().change('pause'))).to.equal('amend resume cancel');
  });
});
