// What scenes are made of.
import { expect } from 'chai';
import { until } from '../../support/until.js';
import type { Site } from '../site.js';
import { addressOf, type Upstream } from '../upstream.js';
import { QUICK, SLOW, type Act, type Scene } from './scene.js';

export const AUTO = { autoConfirm: true };
export const BACKORDER = { fill: 'backorder' };
/** These share one open package, under a key that the release made from a phone with punctuation. */
export const WAITING = { businessType: 'tens', to: 'Shares A Package' };

export const inTurn =
  (...acts: Act[]): Act =>
  async (...context) => {
    for (const act of acts) await act(...context);
  };
export const reaches =
  (state: string, attempt?: number): Act =>
  (_, site, id) =>
    site.reaches(id, state, attempt);
export const orderUntil = (state: string, fields = {}) => inTurn((up, _, id) => up.order(id, fields), reaches(state));
export const reserveUntil = (state: string, fields = {}) =>
  inTurn((up, _, id) => up.reserve(id, fields), reaches(state));
export const receive: Act = (up, _, id) => up.operate(up.copies(id));
export const confirm: Act = (up, _, id) => up.confirm(id);
export const cancel: Act = (up, _, id) => up.cancel(id, { reason: 'Changed my mind' });

export const packageOf = async (site: Site, id: string) => (await site.show(id)).packages[0].packageId;
export const ship: Act = async (_, site, id) => site.platform.ship(await packageOf(site, id));
export const packageIs =
  (state: string): Act =>
  (_, site, id) =>
    until(
      `the package of ${id} is ${state}`,
      async () => (await site.get(`/v1/packages/${await packageOf(site, id)}`)).state === state,
    );
/** This and `isStored` read the release's documents, so they are not for `later`. */
export const inOpenPackage: Act = (_, { db }, id) =>
  until(`${id} is in an open package`, () => db.collection('openPackages').findOne({ 'parts.requestId': id }));
export const isStored =
  (filter: object, requestId?: string): Act =>
  (_, { db }, id) =>
    until(`${requestId ?? id} meets ${JSON.stringify(filter)}`, () =>
      db.collection<{ _id: string }>('requests').findOne({ _id: requestId ?? id, ...filter }),
    );

/** A package of its own, which stays open at the platform. */
export const ordered = (to: string, fields = {}): Act =>
  inTurn(
    (up, _, id) => up.order(id, { ...AUTO, address: { ...addressOf(to), line2: id }, ...fields }),
    reaches('ordered'),
  );
export const waiting = (fields = {}) =>
  inTurn(orderUntil('pending-merge', { ...WAITING, ...AUTO, ...fields }), inOpenPackage);

const snsOf = (view) => view.lines.flatMap((line) => line.sns);
export const has =
  (...sns: string[]) =>
  (view) =>
    expect(snsOf(view)).to.have.members(sns);
export const because = (reason: string) => (view) => expect(view.reason).to.equal(reason);
export const undoneBy =
  (...actions: string[]) =>
  (view) =>
    expect(view.compensations.map(({ action, outcome }) => `${action} ${outcome}`)).to.deep.equal(
      actions.map((action) => `${action} done`),
    );
export const withdrawn = undoneBy('withdraw-from-package', 'release-copies');
export const orderCancelled = undoneBy('cancel-order', 'release-copies');

/** A new request for the very copy that another request or an operation gave back. */
export const resells = (of: string, wait: Act, fields = {}): Scene => ({
  stopped: null,
  later: inTurn(wait, (up, _, id) => up.reserve(id, { ...AUTO, of, ...fields })),
  ends: 'shipped',
  check: has(`${of}-1`),
});
export const once =
  (id: string, state: string): Act =>
  (_, site) =>
    site.reaches(id, state);
export const nothing: Act = async () => {};

/** A line for one copy of the book with this name. */
export const lineOf = (up: Upstream, name: string, partition?: number) => ({
  isbn: up.book(name, partition),
  quantity: 1,
});
/** One line in each partition of matching. The books are ID-quick and ID-slow. */
export const acrossPartitions = (up: Upstream, id: string) => [
  lineOf(up, `${id}-quick`, QUICK),
  lineOf(up, `${id}-slow`, SLOW),
];
export const receiveAcross =
  (fields = {}): Act =>
  (up, _, id) => {
    acrossPartitions(up, id);
    return up.operate([`${id}-quick`, `${id}-slow`].flatMap((name) => up.copies(name, 1, fields)));
  };

/** Waits until a book has these levels, as in "north good 1/2/0": available, held and backordered. */
export const levelsAre = (up: Upstream, site: Site, name: string, expected: string[]) =>
  until(`${name} has its levels`, async () => {
    const { levels } = await site.get(`/v1/stock?isbn=${up.book(name)}`);
    const found = levels
      .filter(({ available, held, backordered }) => available + held + backordered > 0)
      .map((it) => `${it.warehouse} ${it.grade ?? 'ungraded'} ${it.available}/${it.held}/${it.backordered}`);
    return expect(found).to.have.members(expected);
  });
