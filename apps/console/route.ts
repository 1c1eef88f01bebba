// The URL's fragment says what is shown, so any page can be shared: `#q=TEXT`, `#requests?state=packed`.

export type Params = Record<string, string | null | undefined>;

export interface Route {
  name: string;
  params: Params;
}

function currentRoute(): Route {
  const [, name = '', query] = /^#?(?:(\w+)(?:\?|$))?(.*)$/s.exec(location.hash) ?? [];
  const params = Object.fromEntries(new URLSearchParams(query));
  return { name: params.q?.trim() ? 'search' : name, params };
}

/** It leaves out the parameters that are empty. */
export const queryOf = (params: Params) =>
  String(new URLSearchParams(Object.entries(params).flatMap(([name, value]) => (value ? [[name, value]] : []))));

export const hashOf = (name: string, params: Params = {}) => `#${[name, queryOf(params)].filter(Boolean).join('?')}`;

export const hashFor = (q: string) => hashOf('', { q });

/** `draw` must draw at once. A new page then starts at its top, and Back returns to the place that was left. */
export function followRoutes(draw: (route: Route) => void): void {
  const places = new Map<unknown, number>();
  function arrive() {
    if (!history.state) history.replaceState(Math.random(), '');
    const place = places.get(history.state) ?? 0;
    draw(currentRoute());
    scrollTo(0, place);
  }
  history.scrollRestoration = 'manual';
  addEventListener('scroll', () => places.set(history.state, scrollY));
  addEventListener('popstate', arrive);
  arrive();
}
