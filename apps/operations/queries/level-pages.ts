import { DECLARED } from '../../../src/contract/topics.js';
import type { StockLevel } from '../../../src/contract/types.js';
import type { IncomingRecord } from '../../../src/engine/ports.js';
import type { Gateway } from '../../../src/kafka/gateway.js';
import { Pages } from './pages.js';

/** Half the time for which Kafka leaves a record alone, which allows for clocks that differ. */
const UNCOMPACTED_MS = Number(DECLARED.topics.levels.config['min.compaction.lag.ms']) / 2;

export type StockChange = Omit<StockLevel, 'republished'>;

export class LevelPages extends Pages<'levels', StockChange> {
  constructor(gateway: Gateway) {
    super(gateway, 'levels');
  }

  /** A level that is only published again is no news, unless compaction may have put it in the place of the change. */
  protected async newsIn(records: IncomingRecord[]) {
    const isRecent = (at: number) => Date.now() - at < UNCOMPACTED_MS;
    return (await this.decode(records)).map(({ republished, ...level }) =>
      republished && isRecent(level.at) ? null : level,
    );
  }
}
