// What upstream asks for. It is decided by the seed alone, and never waits for an answer.
import { range } from '../../src/collections.js';
import type { CommandInput, ReserveInput } from '../../src/input/command.js';
import { ADDRESS, isbn } from '../support/books.js';
import { diceFor } from './dice.js';

export interface Copy {
  sn: string;
  isbn: string;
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
const PROBE_BOOKS = range(64).map((number) => isbn(500 + number));
const SHOPS = 4;
/** The longer one lets cancels meet orders on the platform, also when the service is slow. */
const LONGEST_DELAYS_MS = [1_000, 5_000];

type Step = [command: 'confirm' | 'cancel' | 'reoutbound', attempt: number];

// prettier-ignore
const PLOTS: { share: number; autoConfirm: boolean; steps: Step[] }[] = [
  { share: 45, autoConfirm: true, steps: [] },
  { share: 15, autoConfirm: false, steps: [['confirm', 1]] },
  { share: 4, autoConfirm: false, steps: [] },
  { share: 4, autoConfirm: false, steps: [['cancel', 1]] },
  { share: 10, autoConfirm: true, steps: [['cancel', 1]] },
  // The last cancel is a late retry, which must not touch attempt 2.
  { share: 12, autoConfirm: true, steps: [['cancel', 1], ['reoutbound', 1], ['cancel', 1]] },
  { share: 3, autoConfirm: true, steps: [['reoutbound', 1], ['cancel', 1]] },
  { share: 4, autoConfirm: false, steps: [['confirm', 1], ['cancel', 1], ['reoutbound', 1], ['confirm', 2]] },
  { share: 3, autoConfirm: true, steps: [['cancel', 1], ['reoutbound', 1], ['cancel', 2], ['reoutbound', 2]] },
];
const PLOT_DECK = PLOTS.flatMap((plot) => range(plot.share).map(() => plot));

export function storyOf(seed: number, number: number): Story {
  const requestId = `request-${number}`;
  const dice = diceFor(seed, requestId);
  const { autoConfirm, steps } = dice.pick(PLOT_DECK);
  const contends = dice.chance(0.2);
  // Low numbers are the best-sellers.
  const books = range(1 + dice.below(4)).map(() => PLENTIFUL_BOOKS[dice.below(1 + dice.below(200))]!);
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
  const commands: CommandInput[] = steps.map(([command, attempt], index) => ({
    command,
    requestId,
    attempt,
    commandId: `command-${index}`,
  }));
  if (dice.chance(0.05)) commands.push(reserve);
  return {
    reserve,
    later: commands.map((command) => ({ afterMs: dice.below(dice.pick(LONGEST_DELAYS_MS)), command })),
    arrivals: dice.chance(0.15) ? [{ sn: `scarce-${number}`, isbn: dice.pick(SCARCE_BOOKS) }] : [],
  };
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

/** Exactly as many plentiful copies as the stories ask for, so that one that goes astray can cause a shortage. */
export function openingStock(stories: Story[]): Copy[] {
  return stories
    .flatMap(({ reserve }) => reserve.lines.filter((line) => !SCARCE_BOOKS.includes(line.isbn)))
    .flatMap(({ isbn, quantity }) => range(quantity).map(() => isbn))
    .map((isbn, number) => ({ sn: `copy-${number}`, isbn }));
}
