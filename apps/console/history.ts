// The processors' figures of the last minutes.
import { useRef } from 'preact/hooks';
import type { Overview } from './api.js';

const WINDOW_MS = 120_000;
/** A rate is taken over so long, which evens out the batches. After a longer pause between readings it is unknown. */
const RATE_MS = 10_000;

export type Processor = Overview['processors'][number] & { rate: number | null };
export type History = { at: number; processors: Processor[] }[];

function withReading(history: History, { at, processors }: Overview): History {
  const now = Date.parse(at);
  if (now === history.at(-1)?.at) return history;
  const earlier = history.find((reading) => now - reading.at < RATE_MS);
  const withRate = (processor: Overview['processors'][number], index: number) => {
    const gain = processor.handled - (earlier?.processors[index]?.handled ?? NaN);
    // The counts start again after a repartition.
    return { ...processor, rate: earlier && gain >= 0 ? (gain * 1000) / (now - earlier.at) : null };
  };
  return [
    ...history.filter((reading) => now - reading.at < WINDOW_MS),
    { at: now, processors: processors.map(withRate) },
  ];
}

export function useHistory(overview: Overview | undefined): History {
  const kept = useRef<History>([]);
  if (overview) kept.current = withReading(kept.current, overview);
  return kept.current;
}
