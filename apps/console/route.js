// The URL's fragment says what is shown, so any page can be shared: `#q=TEXT`, `#requests?state=packed`.

export function currentRoute() {
  const [, name = '', query] = /^#?(?:(\w+)(?:\?|$))?(.*)$/s.exec(location.hash);
  const params = Object.fromEntries(new URLSearchParams(query));
  return { name: params.q?.trim() ? 'search' : name, params };
}

/** It leaves out the parameters that are empty. */
export const queryOf = (params) => String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));

export const hashOf = (name, params = {}) => `#${[name, queryOf(params)].filter(Boolean).join('?')}`;

export const hashFor = (q) => hashOf('', { q });

/** `draw` must draw at once. A new page then starts at its top, and Back returns to the place that was left. */
export function followRoutes(draw) {
  const places = new Map();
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
