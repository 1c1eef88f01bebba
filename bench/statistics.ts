export function percentile(values: number[], share: number): number {
  return values.toSorted((one, other) => one - other)[Math.max(0, Math.ceil(share * values.length) - 1)] ?? NaN;
}

export interface Spread {
  median: number;
  least: number;
  most: number;
}

export function spreadOf(values: number[]): Spread {
  const median =
    (percentile(values, 0.5) -
      percentile(
        values.map((value) => -value),
        0.5,
      )) /
    2;
  return { median: rounded(median), least: rounded(Math.min(...values)), most: rounded(Math.max(...values)) };
}

/** Three digits are more than these machines can repeat. */
export function rounded(value: number): number {
  return Number(value.toPrecision(3));
}

/** Each ratio is taken within its round. */
export function ratiosOf(values: number[], others: number[]): Spread {
  return spreadOf(values.map((value, round) => value / (others[round] ?? NaN)));
}
