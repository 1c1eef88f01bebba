/** A failure that a person must act on. Its message says what to do, and trying again will not help. */
export class ActionNeeded extends Error {
  override readonly name = 'ActionNeeded';
}

export function messageOf(error: unknown): string {
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
