// Two things about input that no single component can see to.

/** The second click of a double click would land on whatever the first has put there. */
export function dropDoubleClicks(): void {
  function drop(event: MouseEvent) {
    if (event.detail < 2 || !(event.target as Element).closest('button')) return;
    event.preventDefault();
    event.stopPropagation();
  }
  addEventListener('click', drop, { capture: true });
}

/** When what has the focus goes, as a row that was dealt with does, the row in its place takes it, or else its card. */
export function keepFocus(): void {
  const rowsIn = (list: Element | null) => [...(list?.querySelectorAll<HTMLElement>('.row[tabindex]') ?? [])];
  let last: { target: Element; list: Element | null; card: HTMLElement | null; place: number } | null = null;
  addEventListener('focusin', (event) => {
    const target = event.target as Element;
    if (target.closest('dialog')) return;
    const list = target.closest('.group');
    last = {
      target,
      list,
      card: target.closest('.card'),
      place: rowsIn(list).findIndex((row) => row.contains(target)),
    };
  });
  new MutationObserver(() => {
    if (!last || last.target.isConnected || document.activeElement !== document.body) return;
    const rows = rowsIn(last.list).filter((row) => row.isConnected);
    (rows[last.place] ?? rows.at(-1) ?? last.card)?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
