import { expect } from 'chai';
import { parseDate } from '../../src/files/dates.js';
import { refusal } from '../rules/input/support.js';

describe('parseDate', () => {
  for (const [iso, spellings] of Object.entries({
    '2024-03-25T00:00:00Z': [
      '2024/3/25',
      '2024.03.25',
      '20240325',
      '2024年3月25日',
      '25/03/2024',
      '3/25/2024',
      '25.3.2024',
      '25-Mar-24',
      'March 25th, 2024',
      'Monday, 25 March 2024',
      '45376',
      '3/25/2024 12:00 AM',
    ],
    '2024-03-25T14:30:00Z': [
      '2024/3/25 14:30',
      '3/25/2024 2:30:00 PM',
      '2024年3月25日 下午2:30',
      '2024年3月25日14:30',
      '2024-03-25 22:30:00 +0800',
      '2024-03-25 14:30 UTC',
      'Mon, 25 Mar 2024 14:30:00 GMT',
      '45376.604167',
      '20240325143000',
      '1711377000',
      '1711377000000',
    ],
    '2024-08-01T09:00:00Z': ['1 August 2024 9:00', 'Aug 1st 2024, 9:00'],
    '2024-02-02T00:00:00Z': ['02/02/2024'],
  })) {
    for (const text of spellings)
      it(`reads ${text}`, () => expect(parseDate(text, 'date', null)).to.equal(Date.parse(iso)));
  }

  it('reads an ambiguous date only with an order', () => {
    for (const text of ['01/02/2024', '1.2.2024', '25/03/24']) {
      expect(refusal(() => parseDate(text, 'date', null)))
        .to.include(text)
        .and.include('--date-order');
    }
    const times = ['dmy', 'mdy', 'ymd'].map((order) => parseDate('01/02/03', 'date', order));
    expect(times).to.eql(['2003-02-01', '2003-01-02', '2001-02-03'].map(Date.parse));
  });

  it('refuses a bare number that gives a date more than a day ahead', () => {
    const read = (text) => parseDate(text, 'date', null, Date.parse('2024-03-25'));
    for (const text of ['50324', '1903251430', '1903251430000', '20240327', '45377.5']) {
      expect(refusal(() => read(text))).to.include(`"${text}" is a number that gives a date in the future`);
    }
    expect(['45377', '2030-01-01'].map(read)).to.eql(['2024-03-26', '2030-01-01'].map(Date.parse));
  });

  it('refuses a date that contradicts the order', () => {
    expect(refusal(() => parseDate('25/03/2024', 'date', 'mdy'))).to.include('is not a date in the order mdy');
  });

  for (const text of [
    '2023-02-29',
    '31/31/2024',
    '2024-03-25 25:00',
    '2024-03-25 14:30 CST',
    'March 2024',
    '2024',
    'soon',
  ]) {
    it(`refuses ${text}`, () => expect(refusal(() => parseDate(text, 'date', null))).to.include('is not a date'));
  }
});
