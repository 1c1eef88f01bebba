import { expect } from 'chai';
import fc from 'fast-check';
import { eventsFor } from '../../../processors/requests/rules/events.js';
import { EMPTY_PART, unknownRequest } from '../../../processors/requests/request.js';
import { Joiner, RepeatFilter } from '../../../src/client/events.js';
import { range } from '../../../src/collections.js';

const sns = (prefix, count) => range(count).map((index) => `${prefix}${index}`);

describe("the client's events", () => {
  const refusedSns = sns('r', 1_200).map((sn) => ({ sn, reason: 'held', holder: 'another' }));
  const lines = [
    { isbn: 'a', quantity: 9_000, sns: sns('a', 9_000), grades: [], shortage: null },
    {
      isbn: 'b',
      quantity: 1_300,
      sns: sns('b', 100),
      grades: [{ grade: 'new', sns: sns('b', 100) }],
      shortage: { reason: 'sn-unavailable', missing: 1_200, refusedSns },
    },
  ];
  const tracking = sns('t', 700).map((trackingNumber) => ({ trackingNumber, carrier: 'post' }));
  const packages = [
    { packageId: 'p', orderId: 'o', warehouse: 'main', trackingNumbers: sns('t', 700), shipments: tracking },
  ];
  const parts = [{ ...EMPTY_PART, packageId: 'p', orderId: 'o', warehouse: 'main', tracking, status: 'shipped' }];
  const request = {
    ...unknownRequest('r/1.2', 0, 0),
    state: 'shipped',
    lines: lines.map(({ grades, ...line }) => ({ ...line, origins: grades })),
    parts,
  };
  const records = eventsFor(request, { type: 'shipped', state: 'shipped', version: 7, source: null }, 1);

  it('joins what the service split, whatever is repeated or overtaken', () => {
    expect(records.length).to.be.above(2);
    const delivered = fc.shuffledSubarray([...records, ...records], { minLength: 2 * records.length });
    const property = fc.property(delivered, (all) => {
      const [joiner, repeats] = [new Joiner(), new RepeatFilter()];
      const events = all.flatMap((record) => joiner.add(record) ?? []).filter((event) => repeats.isNews(event));
      expect(events.map((event) => JSON.stringify([event.eventId, event.lines, event.packages]))).to.eql([
        JSON.stringify([records[0].eventId, lines, packages]),
      ]);
    });
    fc.assert(property, { seed: 1, numRuns: 20 });
  });

  it('takes a lower version for news only in another epoch', () => {
    const repeats = new RepeatFilter();
    const isNews = ([epoch, version]) =>
      repeats.isNews({ requestId: 'r', eventId: `r/${epoch}.${version}.1`, version });
    const seen = ['1.5', '1.4', '1.5', '2.3', '1.6'].map((id) => isNews(id.split('.').map(Number)));
    expect(seen).to.eql([true, false, false, true, true]);
  });
});
