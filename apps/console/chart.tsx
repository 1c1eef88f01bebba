/** The chart starts this wide and widens as readings come in. */
const FIRST_WINDOW_MS = 10_000;
const SIZE = 1_000;

/** A null value leaves a gap. */
export interface Series {
  name: string;
  points: [time: number, value: number | null][];
}

const compact = new Intl.NumberFormat('en', { notation: 'compact' });

/** The least of 10, 20, 40, 60, 100, 200… that holds the value. Each has a round half. */
function ceilingFor(value: number): number {
  const unit = 10 ** Math.max(1, Math.floor(Math.log10(value)));
  return unit * ([1, 2, 4, 6].find((step) => step * unit >= value) ?? 10);
}

export function chart(label: string, series: Series[]) {
  const all = series.flatMap(({ points }) => points);
  const end = Math.max(0, ...all.map(([at]) => at));
  const span = Math.max(FIRST_WINDOW_MS, ...all.map(([at]) => end - at));
  const top = ceilingFor(Math.max(1, ...all.map(([, value]) => value ?? 0)));
  const place = (at: number, value: number) =>
    `${Math.round(SIZE - ((end - at) / span) * SIZE)} ${Math.round(SIZE - (value / top) * SIZE)}`;

  const lines = series.map(({ name, points }) => {
    const steps = points.map(([at, value], index) => {
      const isJoined = (points[index - 1]?.[1] ?? null) !== null;
      return value === null ? '' : `${isJoined ? 'L' : 'M'}${place(at, value)}`;
    });
    return (
      <path class={`line ${name}`} d={steps.join('')}>
        <title>{name}</title>
      </path>
    );
  });
  return (
    <div class="chart">
      <div class="y-axis">
        {[top, top / 2, 0].map((value) => (
          <span>{compact.format(value)}</span>
        ))}
      </div>
      <svg viewBox={`0 0 ${SIZE} ${SIZE}`} preserveAspectRatio="none" role="img" aria-label={label}>
        <path class="grid" d={[0, SIZE / 2, SIZE].map((y) => `M0 ${y}H${SIZE}`).join('')} />
        {lines}
      </svg>
      <div class="x-axis">
        <span>{Math.round(span / 1000)} s ago</span>
        <span>now</span>
      </div>
    </div>
  );
}
