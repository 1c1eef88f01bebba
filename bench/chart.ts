import { CONTESTANTS } from './arena.js';
import type { Curves } from './latency.js';

const COLOURS = { pipeline: '#0b6bcb', lock: '#c2410c', postgres: '#4d7c0f', relay: '#737373' };
const [LEFT, RIGHT, TOP, BOTTOM] = [60, 560, 20, 320];
const RATES = [3, 10, 30, 100, 300, 1_000];
const MILLISECONDS = [1, 10, 100, 1_000, 10_000];

const x = (rate: number) =>
  Math.round(LEFT + ((RIGHT - LEFT) * Math.log10(Math.max(rate, 3) / 3)) / Math.log10(1_000 / 3));
const y = (milliseconds: number) => Math.round(BOTTOM - ((BOTTOM - TOP) * Math.log10(Math.max(milliseconds, 1))) / 4);
const text = (atX: number, atY: number, words: string, attributes = '') =>
  `<text x="${atX}" y="${atY}" ${attributes}>${words}</text>`;

/** Latency against load as SVG, both on logarithmic axes. */
export function chartOf(curves: Curves): string {
  const grid = [
    ...RATES.map(
      (rate) =>
        `<path d="M${x(rate)} ${TOP}V${BOTTOM}" stroke="#ddd"/>${text(x(rate), BOTTOM + 18, String(rate), 'text-anchor="middle"')}`,
    ),
    ...MILLISECONDS.map(
      (ms) =>
        `<path d="M${LEFT} ${y(ms)}H${RIGHT}" stroke="#ddd"/>${text(LEFT - 8, y(ms) + 4, String(ms), 'text-anchor="end"')}`,
    ),
  ];
  const series = CONTESTANTS.flatMap((name, index) =>
    (['p50', 'p99'] as const).map((measure, row) => {
      const points = curves[name].map((point) => `${x(point.requestsPerSecond)},${y(point[measure])}`).join(' ');
      const style = `fill="none" stroke="${COLOURS[name]}" stroke-width="2" stroke-dasharray="${row ? '5 4' : 'none'}"`;
      const legendY = TOP + 10 + 20 * (2 * index + row);
      return `<polyline points="${points}" ${style}/><path d="M${RIGHT + 15} ${legendY}h25" ${style}/>${text(RIGHT + 46, legendY + 4, `${name} ${measure}`)}`;
    }),
  );
  return [
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 365" font-family="sans-serif" font-size="12">',
    '<rect width="700" height="365" fill="#fff"/>',
    ...grid,
    ...series,
    text((LEFT + RIGHT) / 2, BOTTOM + 38, '30-ISBN requests a second', 'text-anchor="middle"'),
    text(
      0,
      0,
      'milliseconds until reserved',
      `text-anchor="middle" transform="translate(14 ${(TOP + BOTTOM) / 2}) rotate(-90)"`,
    ),
    '</svg>\n',
  ].join('\n');
}
