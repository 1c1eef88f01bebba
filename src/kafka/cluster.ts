import { LRUCache } from 'lru-cache';
import { rotated } from '../collections.js';
import type { KafkaSettings } from '../config/config.js';
import { outageDelay, sleep, systemClock } from '../engine/clock.js';
import { messageOf } from '../errors.js';
import { Connection, type CallOptions } from './connection.js';
import { KafkaFailure, refusal } from './failure.js';
import type { Answers, Api, Endpoint } from './kafkajs.js';

/** A question that any broker can answer goes to the next one too when the last has been silent for this long. */
const HEDGE_MS = 250;
/** Longer than an idle fetch takes. */
const OVERDUE_MS = 1_500;
const WATCH_MS = 500;
const LEADERS_KEPT_MS = 10_000;
/** By default a cluster gives up on a silent broker after 9 s, and may have to elect a controller first. */
const PATIENCE_MS = { failover: 25_000, doubtful: 500, final: 0 };
/** A metadata request about no topic. kafkajs would turn an empty list into "all". */
const NO_TOPICS = Buffer.alloc(5);

const THROTTLE_MEMORY_MS = 10_000;
export const THROTTLED = 'Kafka throttles this client for its quota, so work is slower.';

export type KafkaLogger = Record<'debug' | 'warn', (fields: object, message: string) => void>;

export interface Partition {
  partition: number;
  /** Its address. */
  leader: string | null;
  replicas: number[];
}

export interface LaneOptions extends CallOptions {
  /** Calls of one lane to one broker keep their order, and never wait behind another lane's. By default, the request's name. */
  lane?: unknown;
}

export const addressOf = ({ host, port }: Endpoint) => `${host}:${port}`;

/**
 * The connections of one process to Kafka, and what it knows of the brokers. This is the one place that deals with a
 * broker that hangs or dies: see `askAny`, `watch` and `retrying`. Nothing is contacted until it is used.
 */
export class Cluster {
  /** Each with the lane of its last call. */
  private readonly connections = new Map<Connection, unknown>();
  private readonly topics = new LRUCache<string, Promise<Partition[]>>({ max: 1_000, ttl: LEADERS_KEPT_MS });
  private brokers: string[] = [];
  private turn = 0;
  private watching: NodeJS.Timeout | null = null;
  private closed = false;
  private throttledUntil = -Infinity;

  constructor(
    readonly settings: KafkaSettings,
    private readonly logger?: KafkaLogger,
  ) {}

  get isThrottled(): boolean {
    return Date.now() < this.throttledUntil + THROTTLE_MEMORY_MS;
  }

  /** Asks one broker, once. */
  async ask<Name extends Api>(address: string, api: Name, fields: object, options: LaneOptions = {}) {
    try {
      const connection = this.connectionTo(address, options.lane ?? api);
      const answer = await connection.call(api, fields, options);
      if (connection.throttledUntil > Date.now()) this.noteThrottle(connection);
      return answer;
    } catch (error) {
      this.topics.clear();
      throw error;
    }
  }

  /** The first answer of any broker. They take turns at being asked first, so that none's stale view lasts. */
  askAny<Name extends Api>(api: Name, fields: object, options?: LaneOptions) {
    const addresses = [...new Set([...rotated(this.brokers, this.turn++), ...this.settings.brokers])];
    const failures: KafkaFailure[] = [];
    return new Promise<Answers[Name] & { address: string }>((resolve, reject) => {
      const waiting = [...addresses];
      let hedge: NodeJS.Timeout | undefined;
      const askNext = () => {
        clearTimeout(hedge);
        const address = waiting.shift();
        if (address === undefined) return;
        hedge = setTimeout(askNext, HEDGE_MS).unref();
        this.ask(address, api, fields, options).then(
          (answer) => {
            waiting.length = 0;
            resolve(Object.assign({ address }, answer));
          },
          (failure: KafkaFailure) => {
            // An error code is an answer too.
            if (failure.type !== null) waiting.length = 0;
            if (failure.type !== null) reject(failure);
            else if (failures.push(failure) === addresses.length) reject(noneAnswers(failures));
            else askNext();
          },
        );
      };
      askNext();
    });
  }

  /** What one broker, or any, knows of the cluster and of these topics. Errors about a topic are left in the answer. */
  async metadata(topics: string[] | 'all', address?: string) {
    const fields = { topics: topics === 'all' ? [] : topics, allowAutoTopicCreation: false };
    const options = topics.length === 0 ? { body: NO_TOPICS } : {};
    if (address) return { ...(await this.ask(address, 'Metadata', fields, options)), address };
    const answer = await this.askAny('Metadata', fields, options);
    if (answer.brokers.length > 0) this.noteBrokers(answer.brokers.map(addressOf));
    return answer;
  }

  /** Unless `fresh`, as they were a moment ago. Any failed call makes the next answer fresh. */
  partitionsOf(topic: string, { fresh = false } = {}): Promise<Partition[]> {
    let partitions = fresh ? undefined : this.topics.get(topic);
    if (!partitions) {
      this.topics.set(topic, (partitions = this.metadata([topic]).then((answer) => partitionsIn(answer, topic))));
      partitions.catch(() => this.topics.delete(topic));
    }
    return partitions;
  }

  /** `partitions` are those of the topic. */
  leaderOf(topic: string, partitions: Partition[], number: number): string {
    const found = partitions.find(({ partition }) => partition === number);
    if (found?.leader) return found.leader;
    const where = this.settings.brokers.join();
    if (!found) throw new KafkaFailure(where, `Topic ${topic} has no partition ${number}.`, 'doubtful');
    const keepers = found.replicas.join(', ');
    throw new KafkaFailure(where, `Partition ${number} of ${topic} has no leader. Its brokers are ${keepers}.`);
  }

  async coordinatorOf(groupId: string): Promise<string> {
    return addressOf((await this.askAny('GroupCoordinator', { groupId })).coordinator);
  }

  /** Repeats work until a failover is over. An outage of the whole cluster is for the caller to wait out. */
  async retrying<Result>(
    work: () => Promise<Result>,
    signal: AbortSignal = new AbortController().signal,
  ): Promise<Result> {
    const startedAt = performance.now();
    for (let failures = 0; ; failures++) {
      try {
        return await work();
      } catch (error) {
        this.topics.clear();
        if (!(error instanceof KafkaFailure)) throw error;
        const isHopeless = performance.now() - startedAt >= PATIENCE_MS[error.outlook];
        if (isHopeless || this.closed) throw error;
        this.logger?.debug({ cause: error.message }, 'Trying Kafka again');
        await sleep(systemClock, Math.min(outageDelay(failures), WATCH_MS), signal);
        if (signal.aborted) throw error;
      }
    }
  }

  /** Fails the calls under way, and all later ones. */
  close(): void {
    this.closed = true;
    if (this.watching) clearTimeout(this.watching);
    for (const connection of this.connections.keys()) connection.close('the connection was closed');
  }

  /** A broker answers a connection's calls one at a time, so there are as many as there are lanes at work. */
  private connectionTo(address: string, lane: unknown): Connection {
    if (this.closed) throw new KafkaFailure(address, 'the connection was closed', 'final');
    let chosen: Connection | undefined;
    for (const [connection, itsLane] of this.connections) {
      if (!connection.isOpen) this.connections.delete(connection);
      else if (connection.address !== address) continue;
      else if (connection.busySince === null && connection.throttledUntil <= Date.now()) chosen ??= connection;
      else if (itsLane === lane) return connection;
    }
    this.connections.set((chosen ??= new Connection(address, this.settings)), lane);
    this.watching ??= setTimeout(() => void this.watch(), WATCH_MS).unref();
    return chosen;
  }

  /**
   * A slow broker cannot be told from one that hangs, and a write that is given up too soon is repeated. So while a
   * call is overdue the cluster is asked, and the call fails as soon as the cluster has given up on its broker.
   */
  private async watch(): Promise<void> {
    const waits = Array.from(this.connections.keys(), ({ busySince }) => performance.now() - (busySince ?? Infinity));
    const mustAsk = this.brokers.length > 1 && waits.some((wait) => wait > OVERDUE_MS);
    if (mustAsk) await this.metadata([]).catch(() => {});
    const isBusy = [...this.connections.keys()].some(({ busySince }) => busySince !== null);
    this.watching = isBusy ? setTimeout(() => void this.watch(), WATCH_MS).unref() : null;
  }

  private noteThrottle({ address: broker, throttledUntil }: Connection): void {
    if (!this.isThrottled) this.logger?.warn({ broker }, THROTTLED);
    this.throttledUntil = Math.max(this.throttledUntil, throttledUntil);
  }

  private noteBrokers(brokers: string[]): void {
    for (const gone of this.brokers.filter((address) => !brokers.includes(address))) {
      this.logger?.warn({ broker: gone }, 'A broker has left the Kafka cluster');
      this.topics.clear();
      for (const connection of this.connections.keys()) {
        if (connection.address === gone) connection.close('it has left the cluster');
      }
    }
    this.brokers = brokers;
  }
}

export async function withCluster<Result>(settings: KafkaSettings, work: (kafka: Cluster) => Promise<Result>) {
  const kafka = new Cluster(settings);
  try {
    return await work(kafka);
  } finally {
    kafka.close();
  }
}

/** In their order. */
export function partitionsIn(answer: Answers['Metadata'] & { address: string }, topic: string): Partition[] {
  const { topicErrorCode = 0, partitionMetadata = [] } = answer.topicMetadata.find((one) => one.topic === topic) ?? {};
  if (topicErrorCode !== 0) throw refusal(answer.address, topicErrorCode, topic, null, 'doubtful');
  const addresses = new Map(answer.brokers.map((broker) => [broker.nodeId, addressOf(broker)]));
  return partitionMetadata
    .map(({ partitionId, leader, replicas }) => ({
      partition: partitionId,
      leader: addresses.get(leader) ?? null,
      replicas,
    }))
    .sort((one, other) => one.partition - other.partition);
}

function noneAnswers(failures: KafkaFailure[]): KafkaFailure {
  const causes = new Set(failures.map(({ cause }) => messageOf(cause)));
  return new KafkaFailure(failures.map(({ address }) => address).join(), [...causes].join('; '), 'doubtful');
}
