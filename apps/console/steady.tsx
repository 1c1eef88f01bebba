// Rows never move by themselves, since a finger or the mouse may be on its way to one.
import type { ComponentChildren } from 'preact';
import { useReducer, useRef } from 'preact/hooks';
import { Card, type CardProps } from './pieces.js';
import { number } from './words.js';

interface Props<Value, Item> extends CardProps {
  value: Value;
  /** When it changes, the user has acted, and the rows are drawn afresh. */
  turn: unknown;
  /** The rows by their keys. */
  rowsOf: (value: Value) => [string, Item][];
  /** How many rows there are, with those that do not fit. */
  totalOf?: (value: Value) => number;
  /** Even its first row would push other rows down. */
  isAboveOthers?: boolean;
  /** `now` has the rows as they are by now, and lacks those that have gone. */
  draw: (shown: Value, now: Map<string, Item>) => ComponentChildren;
}

export function SteadyCard<Value, Item>(props: Props<Value, Item>) {
  const { value, turn, rowsOf, totalOf = () => 0, isAboveOthers, draw, aside, children, ...card } = props;
  const [asked, ask] = useReducer<number, void>((count) => count + 1, 0);
  const held = useRef({ value, turn, asked });
  // The rows that Back has drawn from memory stay too.
  held.current.turn ??= turn;
  const isEmpty = !isAboveOthers && rowsOf(held.current.value).length === 0;
  if (isEmpty || held.current.turn !== turn || held.current.asked !== asked) held.current = { value, turn, asked };

  const shown = held.current.value;
  const [before, now] = [new Map(rowsOf(shown)), new Map(rowsOf(value))];
  const fresh = Math.max([...now.keys()].filter((key) => !before.has(key)).length, totalOf(value) - totalOf(shown));
  const isBehind = JSON.stringify(shown) !== JSON.stringify(value);
  const button = (
    <button type="button" class={isBehind ? 'fresh' : 'fresh unseen'} onClick={() => ask()}>
      {fresh > 0 ? `${fresh > 999 ? '999+' : number(fresh)} new` : 'Update'}
    </button>
  );
  return (
    <Card
      {...card}
      aside={
        <span class="words">
          {aside}
          {button}
        </span>
      }
    >
      {children}
      <div>{draw(shown, now)}</div>
    </Card>
  );
}
