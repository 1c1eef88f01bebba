// What an operator changes is a step too, so that a restore keeps it.
import type { Changelog } from './changelog.js';
import type { Store, Stored } from './ports.js';

/** Gets null when there is no such document. To change nothing, it returns what it got. */
export type Edit<Document> = (document: Document | null) => Document | null;

export async function operatorStep<Document extends Stored>(
  { store, changelog, epoch }: { store: Store; changelog: Changelog; epoch: number },
  collection: string,
  id: string,
  edit: Edit<Document>,
): Promise<Document | null> {
  const lease = await store.takeOver('operators', [0], epoch);
  try {
    const [found = null] = await store.find<Document>(collection, [id]);
    // The step that wrote it goes first.
    await changelog.inherit();
    await changelog.flush();
    const document = edit(found);
    if (document && document !== found) {
      const checkpoints = lease.checkpoints.map((it) => ({ ...it, version: it.version + 1 }));
      const writes = [{ kind: found ? 'replace' : 'insert', collection, document } as const];
      await changelog.commit({ checkpoints, writes, outbox: [] }, (whole) => lease.commit(whole));
      await changelog.flush();
    }
    await changelog.clear();
    return document;
  } finally {
    await lease.end();
  }
}
