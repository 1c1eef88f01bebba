// What Linux says about a process. Elsewhere the figures are NaN.
import { readFileSync } from 'node:fs';
import { sumOf } from '../src/collections.js';

const TICKS_PER_SECOND = 100;

function read(pid: number | '.', file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

export function cpuSeconds(pids: number[]): number {
  return sumOf(pids, (pid) => {
    const [user, system] = read(pid, 'stat')
      .replace(/^.*\) /s, '')
      .split(' ')
      .slice(11, 13);
    return (Number(user) + Number(system)) / TICKS_PER_SECOND;
  });
}

export function peakMegabytes(pid: number): number {
  return Math.round(Number(/VmHWM:\s*(\d+)/.exec(read(pid, 'status'))?.[1]) / 1024);
}

/** Returns a function that says what share of the machine's CPU time its host has kept back since, in percent. */
export function watchSteal(): () => number {
  const ticks = () => read('.', 'stat').split(/\s+/, 9).slice(1).map(Number);
  const before = ticks();
  return () => {
    const since = ticks().map((now, index) => now - (before[index] ?? NaN));
    return Math.round((100 * (since.at(-1) ?? NaN)) / sumOf(since, Number));
  };
}
