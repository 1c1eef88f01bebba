import { expect } from 'chai';
import { planRoute } from '../../../processors/requests/rules/routing.js';

/** Each line is its quantity, and then what a, b and c could give. */
const route = (split, ...lines) =>
  planRoute(
    lines.map(([quantity, ...offers]) => ({ quantity, offers })),
    ['a', 'b', 'c'],
    split,
  ).route.join('');

describe('choosing warehouses', () => {
  it('leads with the first that can fill everything', () => {
    expect(route(true, [2, 2, 2, 2], [1, 0, 1, 1])).to.equal('bac');
  });

  it('splits over as few as it can find', () => {
    expect(route(true, [1, 1, 0, 1], [1, 0, 1, 0], [2, 0, 2, 0], [1, 0, 0, 1])).to.equal('bca');
  });

  it('takes the best one alone when the request may not be split', () => {
    expect(route(false, [3, 1, 2, 2])).to.equal('b');
  });
});
