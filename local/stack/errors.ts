/** A problem the user can fix. Its message is one line that says what to do. */
export class StackError extends Error {
  override name = 'StackError';
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && 'code' in error && codes.includes(String(error.code));
}

/** Like `Promise.all`, but leaves no work running behind a failure. */
export async function allFinished<T>(work: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
