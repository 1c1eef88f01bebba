/** Tells the lines of a request apart: it may ask for one book in several grades. */
export function lineKey({ isbn, grades }: { isbn: string; grades?: string[] }): string {
  return grades?.length ? [isbn, ...grades].join('\n') : isbn;
}
