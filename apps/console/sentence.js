// Where a request is and what it waits for, in words that can be read out to a buyer.
import { clock, copies, counted, number, sumOf } from './pieces.js';

const listed = (names) => (names.length > 3 ? `${names.slice(0, 3).join(', ')} and others` : names.join(', '));
const until = ({ expiresAt, paused }) => (expiresAt && !paused ? ` until ${clock(expiresAt)}` : '');
const why = ({ reason, detail }) => ((detail ?? reason) ? `: ${(detail ?? reason).replace(/\.$/, '')}` : '');

/** A command's answer has no `parcels`, which also know what has left of an order that is still open. */
function tracked({ packages, parcels }) {
  const shipments = parcels?.flatMap(({ tracking }) => tracking) ?? packages.flatMap(({ shipments }) => shipments);
  const numbers = shipments.flatMap(({ trackingNumber }) => trackingNumber ?? []);
  return numbers.length > 0 ? `, under tracking number ${listed(numbers)}` : '';
}

function backordered(request) {
  const short = request.lines.filter(({ sns, quantity }) => sns.length < quantity);
  const missing = copies(sumOf(short, ({ sns, quantity }) => quantity - sns.length));
  return `It waits${until(request)} for new stock: ${missing} of ${listed(short.map(({ isbn }) => isbn))}.`;
}

function ordered(request) {
  const orders = `order ${listed(request.packages.flatMap(({ orderId }) => orderId ?? []))}`;
  const left = sumOf(request.parcels ?? [], ({ left }) => left.length);
  if (left === 0) return `The platform has it as ${orders}, and it waits for the warehouse to ship.`;
  const all = copies(sumOf(request.parcels, ({ count }) => count));
  return `${number(left)} of ${all} of ${orders} left${tracked(request)}. The rest waits for the warehouse to ship.`;
}

const BY_STATE = {
  unknown: () => 'Commands have named this id, but no reserve of it was accepted.',
  matching: () => 'It waits for matching to find its copies.',
  backordered,
  reserved: (request) =>
    request.paused || request.waitsFor.length > 0
      ? 'Its copies are held.'
      : `Its copies are held, and it waits${until(request)} for a confirm.`,
  'pending-merge': () => 'It is confirmed, and waits for its package to be sealed.',
  packed: () => 'It is packed, and waits for the platform to take the order.',
  ordered,
  cancelling: (request) =>
    request.packages.length > 0
      ? 'It is being undone, and waits for the platform to cancel its order.'
      : 'It is being undone, and waits for its copies to be released.',
  shipped: (request) => `It has shipped${tracked(request)}.`,
  'partially-shipped': (request) => {
    const rest = request.hasRest ? 'A re-outbound would send the rest.' : 'No more will follow.';
    const sent = sumOf(request.lines, ({ sns }) => sns.length);
    return `Only ${number(sent)} of ${copies(request.quantity)} shipped${tracked(request)}. ${rest}`;
  },
  cancelled: (request) => `It was cancelled, and holds no copies${why(request)}.`,
  expired: (request) => `It expired, and holds no copies${why(request)}.`,
  rejected: (request) => `It was rejected${why(request)}.`,
};

const OBSTACLES = {
  warehouse: (name) => `The warehouse ${name} is closed or unknown.`,
  book: (isbn) => `${isbn} is blocked.`,
  flag: () => 'A copy has left that is not identified, and nothing more is sent until its flag is resolved.',
};

function describeObstacle(obstacle) {
  const [, kind, name] = /^(\w+):(.*)/.exec(obstacle);
  return OBSTACLES[kind](name);
}

export function sentenceOf(request) {
  const { state, paused, cancelledSns, waitingCommands, platformFailure } = request;
  const waiting = waitingCommands.map(({ command }) => command);
  return [
    paused && `It is paused since ${clock(paused.since)}${why(paused)}. It goes no further until it is resumed.`,
    BY_STATE[state](request),
    ...new Set(request.waitsFor.map(describeObstacle)),
    cancelledSns.length > 0 && `${counted(cancelledSns.length, 'copy was', 'copies were')} cancelled.`,
    platformFailure &&
      `The last call to the platform failed${why({ reason: platformFailure })}. It will be tried again.`,
    waiting.length > 0 &&
      `${counted(waiting.length, 'command is', 'commands are')} not yet carried out: ${listed(waiting)}.`,
  ]
    .filter(Boolean)
    .join(' ');
}
