// Where a request is and what it waits for, in words that can be read out to a buyer.
import type { DeskView, RequestView } from './api.js';
import { because, clock, copies, counted, inWords, listed, number, sumOf } from './words.js';

/** A command's answer has only the public view. */
type Told = RequestView & Partial<DeskView>;

const until = ({ expiresAt, paused }: Told) => (expiresAt && !paused ? ` until ${clock(expiresAt)}` : '');
const colon = (clause: string | null) => (clause ? `: ${clause.replace(/\.$/, '')}` : '');
const why = ({ reason, detail }: Told) => colon(because(reason, detail));

/** `parcels` also know what has left of an order that is still open. */
function tracked({ packages, parcels }: Told): string {
  const shipments = parcels?.flatMap(({ tracking }) => tracking) ?? packages.flatMap(({ shipments }) => shipments);
  const numbers = shipments.flatMap(({ trackingNumber }) => trackingNumber ?? []);
  return numbers.length > 0 ? `, under tracking number ${listed(numbers)}` : '';
}

export const gradesWanted = ({ wanted }: Told, book: string) =>
  [...new Set(wanted?.flatMap(({ isbn, grades }) => (isbn === book ? grades : [])))].join(' or ');

/** The lines that go without copies, or wait for some. */
export const shortLines = ({ state, lines }: Told) =>
  Object.hasOwn(BY_HOLDING_STATE, state) ? lines.filter(({ sns, quantity }) => sns.length < quantity) : [];

function lacking(request: Told): string {
  const books = shortLines(request).map(({ isbn, sns, quantity, shortage }) => {
    const isTelling = shortage && !(request.state === 'backordered' && shortage.reason === 'out-of-stock');
    const grades = gradesWanted(request, isbn);
    return `${copies(quantity - sns.length)} of ${isbn}${grades && ` in grade ${grades}`}${isTelling ? ` (${inWords(shortage.reason)})` : ''}`;
  });
  return listed(books);
}

function ordered(request: Told): string {
  const { packages, parcels = [] } = request;
  const orders = `order ${listed(packages.flatMap(({ orderId }) => orderId ?? []))}`;
  const left = sumOf(parcels, ({ left }) => left.length);
  if (left === 0) return `The platform has it as ${orders}, and it waits for the warehouse to ship.`;
  const all = copies(sumOf(parcels, ({ count }) => count));
  return `${number(left)} of ${all} of ${orders} left${tracked(request)}. The rest waits for the warehouse to ship.`;
}

function shipped(request: Told): string {
  const sent = sumOf(request.lines, ({ sns }) => sns.length);
  if (sent === request.quantity) return `It has shipped${tracked(request)}.`;
  const rest = request.allows.includes('reoutbound') ? 'A re-outbound would send the rest.' : 'No more will follow.';
  return `Only ${number(sent)} of ${copies(request.quantity)} shipped${tracked(request)}. ${rest}`;
}

const BY_HOLDING_STATE = {
  backordered: (request: Told) =>
    `It waits${until(request)} for new stock${colon(lacking(request)) || ', until one warehouse has everything'}.`,
  reserved: (request: Told) =>
    request.allows.includes('confirm') && !request.paused
      ? `Its copies are held, and it waits${until(request)} for a confirm.`
      : 'Its copies are held.',
  'pending-merge': () => 'It is confirmed, and waits for its package to be sealed.',
  packed: () => 'It is packed, and waits for the platform to take the order.',
  ordered,
  shipped,
  'partially-shipped': shipped,
};

const BY_STATE: Record<Told['state'], (request: Told) => string> = {
  ...BY_HOLDING_STATE,
  unknown: () => 'Commands have named this id, but no reserve of it was accepted.',
  matching: () => 'It waits for matching to find its copies.',
  cancelling: ({ packages }) =>
    `It is being undone, and waits for ${packages.length > 0 ? 'the platform to cancel its order' : 'its copies to be released'}.`,
  cancelled: (request) => `It was cancelled, and holds no copies${why(request)}.`,
  expired: (request) => `It expired, and holds no copies${why(request)}.`,
  rejected: (request) => `It was rejected${why(request)}.`,
};

function describeObstacle(obstacle: string): string {
  const [, kind, name] = /^(\w+):(.*)/.exec(obstacle) ?? [];
  if (kind === 'warehouse') return `The warehouse ${name} is closed or unknown.`;
  if (kind === 'book') return `${name} is blocked.`;
  return 'A copy has left that is not identified, and nothing more is sent until its flag is resolved.';
}

export function sentenceOf(request: Told): string {
  const { state, paused, cancelledSns, waitingCommands, platformFailure } = request;
  const waiting = waitingCommands.map(({ command }) => command);
  return [
    paused &&
      `It is paused since ${clock(paused.since)}${colon(paused.reason)}. It goes no further until it is resumed.`,
    BY_STATE[state](request),
    state !== 'backordered' && shortLines(request).length > 0 && `It lacks ${lacking(request)}.`,
    ...new Set(request.waitsFor.map(describeObstacle)),
    cancelledSns.length > 0 && `${counted(cancelledSns.length, 'copy was', 'copies were')} cancelled.`,
    platformFailure && `The last call to the platform failed${colon(platformFailure)}. It will be tried again.`,
    waiting.length > 0 &&
      `${counted(waiting.length, 'command is', 'commands are')} not yet carried out: ${listed(waiting)}.`,
  ]
    .filter(Boolean)
    .join(' ');
}
