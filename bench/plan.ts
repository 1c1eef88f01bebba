/** How much a part measures. */
export interface Plan {
  rounds: number;
  /** The share of the usual stock and requests. Below 1, a run only shows that the part works. */
  size: number;
}

export const sized = (count: number, { size }: Plan) => Math.ceil(count * size);
