import { setFlagsFromString } from 'node:v8';

/** On a large machine V8 lets garbage grow to three times the live heap before it collects. A lower share costs CPU. */
export function limitGarbage(percentOfLiveHeap: number): void {
  setFlagsFromString(`--heap-growing-percent=${percentOfLiveHeap}`);
}
