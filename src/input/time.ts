import { excerpt, invalid } from './bad-input.js';

const END_OF_2200 = Date.UTC(2201, 0, 1);
const ISO_8601 = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?(?:Z|([+-]\d\d)(?::?(\d\d))?)?)?$/i;

/** Milliseconds since 1970, from the same, a Date or ISO 8601 text. Text without an offset is UTC. */
export function readTime(value: unknown, field: string): number {
  const time = typeof value === 'string' ? fromIso(value) : value instanceof Date ? value.getTime() : value;
  const quoted = () => (typeof value === 'string' ? `${field} ${excerpt(value)}` : field);
  if (typeof time !== 'number' || !Number.isInteger(time)) {
    throw invalid(quoted(), 'must be an ISO 8601 date such as 2024-03-31T09:30:00Z, or whole milliseconds since 1970');
  }
  if (time < 0 || time >= END_OF_2200) throw invalid(quoted(), 'must be in the years 1970 to 2200');
  return time;
}

/** NaN for text that is no such date. */
export function fromIso(text: string): number {
  const [, date, clock = '00:00', seconds = '00', fraction = '', hours = '+00', minutes = '00'] =
    ISO_8601.exec(text) ?? [];
  // Date.parse would roll 30 February over into March.
  if (date === undefined || new Date(date).getUTCDate() !== Number(date.slice(8))) return NaN;
  return Date.parse(`${date}T${clock}:${seconds}.${fraction.padEnd(3, '0').slice(0, 3)}${hours}:${minutes}`);
}
