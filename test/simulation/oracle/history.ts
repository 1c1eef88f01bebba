// In a run that loses its database, a step has happened once the changelog has it. This keeps the state of those steps
// from the transactions themselves, and shows them to the witness. So whatever a lost step lets out is a violation.
import { isDeepStrictEqual } from 'node:util';
import type { Checkpoint, Transaction } from '../../../src/engine/ports.js';
import { decodeRecord } from '../../../src/engine/step-record.js';
import { Database } from '../ports/database.js';
import type { Broker } from '../ports/log.js';
import type { OnCommit } from '../ports/store.js';
import type { World } from '../world.js';
import type { Witness } from './witness.js';

/** What is on its way to Kafka, and positions that pass repeats, may differ. */
const IN_PASSING = ['outbox', 'steps', 'checkpoints'];

export class History {
  readonly database: Database;
  /** By their last records. */
  readonly unlogged = new Map<string, Parameters<OnCommit>>();
  private epoch = 1;

  constructor(
    private readonly world: World,
    broker: Broker,
    private readonly witness: Witness,
  ) {
    this.database = witness.database = new Database(world.partitions);
    broker.onLogged = (value) => this.onLogged(value);
  }

  readonly onCommit: OnCommit = (transaction, chained) => {
    const part = transaction.writes.findLast(({ collection }) => collection === 'steps');
    if (part) this.unlogged.set(part.document.value.toString('latin1'), [transaction, chained]);
  };

  compareWith(database: Database): void {
    const { world } = this;
    for (const name of new Set([...database.collections.keys(), ...this.database.collections.keys()])) {
      const [found, expected] = [database.collection(name), this.database.collection(name)];
      for (const id of IN_PASSING.includes(name) ? [] : new Set([...found.keys(), ...expected.keys()])) {
        // A procedure has the levels published again.
        const [one, other] = [found, expected].map((it) => ({ ...it.get(id), sweepAt: 0, after: '' }));
        const differs = () => `${name} has ${JSON.stringify(one)} where ${JSON.stringify(other)} was logged`;
        world.check('restore', isDeepStrictEqual(one, other), differs);
      }
    }
  }

  private onLogged(value: Buffer): void {
    const { kind, epoch } = decodeRecord(value);
    if (kind === 'cut') this.epoch = epoch;
    const step = this.unlogged.get(value.toString('latin1'));
    if (!step) return;
    if (epoch < this.epoch) return this.world.count('step logged after the cut');
    this.unlogged.delete(value.toString('latin1'));
    this.apply(step[0]);
    this.witness.onCommit(...step);
  }

  private apply({ checkpoints, writes }: Transaction): void {
    for (const checkpoint of checkpoints)
      this.database.collection<Checkpoint>('checkpoints').set(checkpoint._id, checkpoint);
    const lasting = writes.filter(({ collection }) => !IN_PASSING.includes(collection));
    this.database.commit({ checkpoints: [], writes: lasting, outbox: [] });
  }
}
