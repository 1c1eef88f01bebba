import type { Logger } from 'pino';
import type { Codec } from '../contract/codec.js';
import type { ProcessorName, TopicNames } from '../contract/topics.js';
import type { Neighbour } from './chain.js';
import type { Changelog } from './changelog.js';
import type { Clock, Layout, Log, Store } from './ports.js';
import type { Envelope, Reported } from './step.js';

export interface StepReport {
  processor: ProcessorName;
  /** The partition of each message that was decided. */
  partitions: number[];
  reported: Reported[];
  /** How many messages it sent to processors. */
  envelopes: number;
  /** From the arrival of the step's oldest message until its commit was durable. */
  latencyMs: number;
}

/** What the processors of one worker share. */
export interface Surroundings {
  store: Store;
  log: Log;
  changelog: Changelog;
  clock: Clock;
  codec: Codec;
  layout: Layout;
  topics: TopicNames;
  logger: Logger;
  /**
   * The processors at work in this process. A logged message is offered to its receiver at once,
   * and the copy that comes through Kafka is then dropped as a repeat. A receiver says whether it took it.
   */
  neighbours: Map<ProcessorName, Neighbour & { receive(envelope: Envelope): boolean }>;
  onStep: (report: StepReport) => void;
}
