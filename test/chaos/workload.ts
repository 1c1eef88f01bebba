// What upstream asks for. It is decided by the seed alone, and never waits for an answer.
import { range } from '../../src/collections.js';
import type { CommandInput, ReserveInput } from '../../src/input/command.js';
import type { Dice } from '../simulation/dice.js';
import { ADDRESS, isbn } from '../support/books.js';
import { diceFor } from './dice.js';

export interface Copy {
  sn: string;
  isbn: string;
  warehouse?: string;
  grade?: string;
}

/** The commands of one request, each with its delay after the one before. */
export interface Story {
  reserve: ReserveInput;
  later: { afterMs: number; command: CommandInput }[];
  /** Copies that reach the warehouse at about the same time. */
  arrivals: Copy[];
}

/** Packages are small, so that some requests are split. Only `impatient` requests can expire within a run. */
export const BUSINESS_TYPES = {
  purchase: { hold: '1d', backorder: '1d', packingWindow: '300ms', packageSize: 16 },
  impatient: { hold: '2s', backorder: '4s', packingWindow: '300ms', packageSize: 16 },
};

/** Far more of these are asked for than arrive. Of all other books there are enough. */
export const SCARCE_BOOKS = range(6).map(isbn);
const PLENTIFUL_BOOKS = range(200).map((number) => isbn(100 + number));
/** Of these the warehouse picks any copy. Each is wanted for a moment only, so that it often takes another request's. */
const looseBook = (requestNumber: number) => isbn(10_000 + Math.floor(requestNumber / 40));
export const isLoose = (copy: Copy) => copy.isbn >= looseBook(0);
/** These lie in both warehouses, and are asked for by grade. */
const GRADED_BOOKS = range(20).map((number) => isbn(400 + number));
const GRADES = ['like-new', 'very-good', 'good'];
const WAREHOUSES = ['main', 'annex'];
const PROBE_BOOKS = range(64).map((number) => isbn(500 + number));
const SHOPS = 4;
/** The longer one lets cancels meet orders on the platform, also when the service is slow. */
const LONGEST_DELAYS_MS = [1_000, 5_000];

type Step =
  | [command: 'confirm' | 'cancel' | 'reoutbound', attempt: number]
  | 'new address'
  | 'new lines'
  | 'pause'
  | 'resume'
  | 'cancel all';

// prettier-ignore
const PLOTS: { share: number; autoConfirm: boolean; steps: Step[] }[] = [
  { share: 31, autoConfirm: true, steps: [] },
  { share: 11, autoConfirm: false, steps: [['confirm', 1]] },
  { share: 4, autoConfirm: false, steps: [] },
  { share: 4, autoConfirm: false, steps: [['cancel', 1]] },
  { share: 8, autoConfirm: true, steps: [['cancel', 1]] },
  // The last cancel is a late retry, which must not touch attempt 2.
  { share: 10, autoConfirm: true, steps: [['cancel', 1], ['reoutbound', 1], ['cancel', 1]] },
  { share: 3, autoConfirm: true, steps: [['reoutbound', 1], ['cancel', 1]] },
  { share: 4, autoConfirm: false, steps: [['confirm', 1], ['cancel', 1], ['reoutbound', 1], ['confirm', 2]] },
  { share: 3, autoConfirm: true, steps: [['cancel', 1], ['reoutbound', 1], ['cancel', 2], ['reoutbound', 2]] },
  { share: 4, autoConfirm: true, steps: ['new address'] },
  { share: 4, autoConfirm: true, steps: ['new lines'] },
  { share: 2, autoConfirm: false, steps: ['new lines', ['confirm', 1], 'new address'] },
  { share: 3, autoConfirm: true, steps: ['pause', 'resume'] },
  { share: 2, autoConfirm: false, steps: ['pause', ['confirm', 1], 'new address', 'resume'] },
  { share: 2, autoConfirm: true, steps: ['pause', 'resume', 'pause'] },
  { share: 1, autoConfirm: true, steps: ['pause', 'cancel all'] },
  { share: 2, autoConfirm: true, steps: [['reoutbound', 1], 'cancel all'] },
  { share: 2, autoConfirm: true, steps: [['cancel', 1], ['reoutbound', 1], 'cancel all'] },
];
const PLOT_DECK = PLOTS.flatMap((plot) => range(plot.share).map(() => plot));

export function storyOf(seed: number, number: number): Story {
  const requestId = `request-${number}`;
  const dice = diceFor(seed, requestId);
  const { autoConfirm, steps } = dice.pick(PLOT_DECK);
  const contends = dice.chance(0.2);
  // Low numbers are the best-sellers.
  const books = range(1 + dice.below(4)).map(() => PLENTIFUL_BOOKS[dice.below(1 + dice.below(200))]!);
  if (dice.chance(0.25)) books.push(looseBook(number));
  if (contends) books.push(dice.pick(SCARCE_BOOKS), dice.pick(SCARCE_BOOKS));
  const fill = dice.pick(['all', 'all', 'partial', 'backorder'] as const);
  const most = !contends && dice.chance(0.05) ? 20 : 2;
  const abandoned = !autoConfirm && steps.length === 0;

  const reserve: ReserveInput = {
    requestId,
    businessType: abandoned || (contends && fill === 'backorder') ? 'impatient' : 'purchase',
    address: { ...ADDRESS, recipient: dice.chance(0.75) ? `Shop ${dice.below(SHOPS)}` : requestId },
    lines: [...new Set(books)].map((isbn) => ({ isbn, quantity: dice.chance(0.25) ? most : 1 })),
    fill,
    autoConfirm,
  };
  if (dice.chance(0.1)) {
    const grades = dice.shuffled(GRADES).slice(0, 1 + dice.below(2));
    reserve.lines.push({ isbn: dice.pick(GRADED_BOOKS), quantity: 1 + dice.below(3), grades });
    reserve.warehouses = dice.shuffled(WAREHOUSES);
  }
  const commands = steps.map((step, index) => commandFor(step, reserve, `command-${index}`, dice));
  // An old message comes again.
  if (dice.chance(0.1)) commands.push(dice.pick([reserve, ...commands]));
  return {
    reserve,
    later: commands.map((command) => ({ afterMs: dice.below(dice.pick(LONGEST_DELAYS_MS)), command })),
    arrivals: dice.chance(0.15) ? [{ sn: `scarce-${number}`, isbn: dice.pick(SCARCE_BOOKS) }] : [],
  };
}

function commandFor(step: Step, { requestId, lines }: ReserveInput, commandId: string, dice: Dice): CommandInput {
  const ids = { requestId, commandId };
  switch (step) {
    case 'new address':
      return { command: 'amend', ...ids, address: { ...ADDRESS, recipient: `Moved ${dice.below(SHOPS)}` } };
    case 'new lines': {
      // The first book makes way for another.
      const other = dice.pick(PLENTIFUL_BOOKS.filter((book) => lines.every(({ isbn }) => isbn !== book)));
      return { command: 'amend', ...ids, lines: [...lines.slice(1), { isbn: other, quantity: 1 }] };
    }
    case 'pause':
    case 'resume':
      return { command: step, ...ids };
    case 'cancel all':
      return { command: 'cancel', ...ids, everyAttempt: true };
    default:
      return { command: step[0], ...ids, attempt: step[1] };
  }
}

/** A request for one copy that brings that copy along, so that any number can be sent. */
export function probeOf(number: number): Story {
  const requestId = `probe-${number}`;
  const book = PROBE_BOOKS[number % PROBE_BOOKS.length]!;
  return {
    reserve: {
      requestId,
      businessType: 'purchase',
      address: { ...ADDRESS, recipient: requestId },
      lines: [{ isbn: book, quantity: 1 }],
      fill: 'backorder',
      autoConfirm: true,
    },
    later: [],
    arrivals: [{ sn: `copy-of-${requestId}`, isbn: book }],
  };
}

/** As many plentiful copies as the story can take. */
export function stockFor({ reserve, later }: Story): Copy[] {
  const commands = [reserve, ...later.map(({ command }) => command)];
  return [...new Set(commands.flatMap((it) => ('lines' in it && it.lines) || []))]
    .filter((line) => !SCARCE_BOOKS.includes(line.isbn))
    .flatMap(({ isbn, quantity, grades }) =>
      range(quantity).flatMap(() => grades?.map((grade) => ({ isbn, grade })) ?? [{ isbn }]),
    )
    .map((copy, number) => ({
      sn: `copy-${number}-for-${reserve.requestId}`,
      ...copy,
      warehouse: WAREHOUSES[copy.grade ? number % 2 : 0],
    }));
}
