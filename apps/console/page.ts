// What the frame needs to know of a page.
import type { ComponentChildren } from 'preact';
import type { Overview, Session } from './api.js';
import type { History } from './history.js';
import type { Reading } from './live.js';
import type { Params } from './route.js';

export interface PageProps<Data> {
  params: Params;
  session: Session;
  reading: Reading<Data>;
  overview: Reading<Overview>;
  history: History;
}

export interface Page<Data> {
  /** It is read with the page's parameters. */
  path: string;
  title(params: Params, data?: Data): string;
  View(this: void, props: PageProps<Data>): ComponentChildren;
  /** Takes out what must not be shown again from memory. */
  forLater?(this: void, data: Data): Data;
}
