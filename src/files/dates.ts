import { DateTime, type Zone } from 'luxon';
import { excerpt, invalid } from '../input/bad-input.js';
import { fromIso } from '../input/time.js';

export const DATE_ORDERS = ['dmy', 'mdy', 'ymd'] as const;
export type DateOrder = (typeof DATE_ORDERS)[number];

type YearMonthDay = [year: string, month: string, day: string];

const DAY_MS = 86_400_000;
/** Spreadsheets count days from 30 December 1899, which is 25,569 days before 1970. */
export const fromSerial = (days: number) => Math.round((days - 25_569) * DAY_MS);
const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? /;
const CLOCK =
  /(?:t|,? (?:at )?|(?<=日))(上午|下午)? ?(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([ap]m)? ?(?:z|utc|gmt)? ?([+-]\d\d(?::?\d\d)?)?$/;
const HAS_OFFSET = /(?:z|utc|gmt|:.*[+-][\d:]+|^1\d{9}|^\d{13})$/i;
const ZONE_NAME = /(?<=\d:\d\d(?: ?[AP]M)? )(?![AP]M|UTC|GMT)[A-Z]{3,4}$/;
/** Not CST, BST or IST, which are each the time of several places. */
const OFFSETS = 'PST-08 PDT-07 MST-07 MDT-06 CDT-05 EST-05 EDT-04 CET+01 MET+01 CEST+02 MEST+02 JST+09'.split(' ');

/** Milliseconds since 1970 for a date as people and spreadsheets write it. Without an offset it is UTC. */
export function parseDate(text: string, field: string, order: DateOrder | null, now = Date.now()): number {
  const iso = fromIso(text);
  if (!Number.isNaN(iso)) return iso;

  const refuse = (why: string, fix = '') => invalid(field, `${excerpt(text)} ${why}: ${fix}write it like 2024-03-31`);
  const spelling = text.normalize('NFKC').toLowerCase().replace(/\s+/g, ' ').replace(WEEKDAY, '');
  const counted = fromNumber(spelling);
  // Such as 50324 for 5 March 2024, which is also the day number of a date in 2037.
  if (counted !== null && counted > now + DAY_MS) throw refuse('is a number that gives a date in the future');
  const time = counted ?? fromWords(spelling, order);
  if (time === 'ambiguous') throw refuse('can be read as more than one date', 'give --date-order dmy|mdy|ymd, or ');
  if (Number.isNaN(time)) throw refuse(`is not a date${order ? ` in the order ${order}` : ''}`);
  return time;
}

/** The same for a date that was written in `zone`, unless it says itself where. */
export function parseLocalDate(written: string, field: string, order: DateOrder | null, zone?: Zone): number {
  const [name = ''] = ZONE_NAME.exec(written) ?? [];
  const offset = OFFSETS.find((it) => it.slice(0, -3) === name)?.slice(-3) ?? '';
  if (name && !offset && !zone) throw invalid(field, `${excerpt(written)} has no certain time zone: give --timezone`);
  const time = parseDate(written.replace(ZONE_NAME, offset), field, order);
  if (!zone || offset || HAS_OFFSET.test(written.normalize('NFKC'))) return time;
  return DateTime.fromMillis(time, { zone: 'utc' }).setZone(zone, { keepLocalTime: true }).toMillis();
}

function fromNumber(text: string): number | null {
  if (/^\d{5}(?:[.,]\d+)?$/.test(text)) return Math.round(fromSerial(Number(text.replace(',', '.'))) / 1000) * 1000;
  if (/^(?:1\d{9}|\d{13})$/.test(text)) return Number(text.padEnd(13, '0'));
  const [, year, month, day, hour = '00', minute = '00', second = '00'] =
    /^(\d{4})(\d\d)(\d\d)(?:t?(\d\d)(\d\d)(\d\d)z?)?$/.exec(text) ?? [];
  return year === undefined ? null : fromIso(`${year}-${month}-${day}T${hour}:${minute}:${second}`);
}

function fromWords(text: string, order: DateOrder | null): number | 'ambiguous' {
  const clock = CLOCK.exec(text);
  const readings = readingsOf(text.slice(0, clock?.index).trim(), order).map(([year, month, day]) => {
    const century = year.length > 2 ? '' : Number(year) < 70 ? '20' : '19';
    const date = `${century}${year}-${month.padStart(2, '0')}-${day.padStart(2, '0')}`;
    return fromIso(clock ? date + isoClock(clock) : date);
  });
  const [time = NaN, ...others] = new Set(readings.filter((reading) => !Number.isNaN(reading)));
  return others.length > 0 ? 'ambiguous' : time;
}

function isoClock([, chineseHalf, hour = '', minute, second = '00', half, offset = '']: RegExpExecArray): string {
  let hours = Number(hour);
  if ((half ?? chineseHalf) && hours <= 12) hours = (hours % 12) + (half === 'pm' || chineseHalf === '下午' ? 12 : 0);
  return `T${String(hours).padStart(2, '0')}:${minute}:${second}${offset}`;
}

/** Every way to read the date, whether or not the calendar has that day. */
function readingsOf(date: string, order: DateOrder | null): YearMonthDay[] {
  const parts = date.replace(/(?<=\d)(?:st|nd|rd|th)\b/, '').match(/[^-/., 年月日]+/g) ?? [];
  if (parts.length !== 3) return [];
  const named = parts.findIndex((part) => monthNumber(part) > 0);
  const [a = '', b = '', c = ''] = parts.map((part, index) => (index === named ? String(monthNumber(part)) : part));
  const readings: Record<DateOrder, YearMonthDay> = { dmy: [c, b, a], mdy: [c, a, b], ymd: [a, b, c] };

  if (named === 2) return [];
  if (named === 0) return [readings.mdy];
  if (a.length === 4 || date.includes('年')) return [readings.ymd];
  if (named === 1) return [order === 'ymd' && c.length === 2 ? readings.ymd : readings.dmy];
  return order ? [readings[order]] : Object.values(readings);
}

const monthNumber = (word: string) => (word.length < 3 ? 0 : MONTHS.findIndex((month) => month.startsWith(word)) + 1);
