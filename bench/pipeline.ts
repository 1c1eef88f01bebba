// The service as a contestant: worker processes, fed through outbound.commands and heard through outbound.events.
import { fork, type ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { startSimulator, type Simulator } from '../local/simulator/simulator.js';
import { freePort, HOST } from '../local/stack/ports.js';
import type { Stack } from '../local/stack/stack.js';
import { runAudit } from '../apps/operations/audit/audit.js';
import { range, required, sumOf } from '../src/collections.js';
import { loadConfig } from '../src/config/config.js';
import { PROCESSORS } from '../src/contract/topics.js';
import type { CommandRecord, OutboundEvent } from '../src/contract/types.js';
import { openDeployment, type Deployment } from '../src/deployment.js';
import { parseCommand, toCommandRecord } from '../src/input/command.js';
import { parseStockOperation, toStockOperationRecord } from '../src/input/stock-operation.js';
import { deleteTopics } from '../src/kafka/admin.js';
import type { Tail } from '../src/kafka/tail.js';
import { setUp } from '../apps/operations/setup/setup.js';
import type { Checkpoint } from '../src/engine/ports.js';
import { dropDatabase } from '../src/mongo/abandoned.js';
import { loadBatches, type Copy, type Reservation } from './baselines/baseline.js';
import type { Contestant } from './drive.js';
import { peakMegabytes } from './processes.js';
import type { Question, WorkerReport } from './worker.js';

const POLL_MS = 50;
const WORKER = new URL('./worker.js', import.meta.url);

const peaks: number[] = [];

/** The most memory that any worker had which has been stopped since the last call, in megabytes. */
export const takeWorkersPeak = () => Math.max(...peaks.splice(0));

interface Waiter {
  /** In the parts of its event that have come. */
  copies: number[];
  resolve: (copies: number) => void;
  reject: (error: unknown) => void;
}

export class Pipeline implements Contestant {
  /** The event that ends a request's measurement. */
  goal: 'reserved' | 'shipped' = 'reserved';
  readonly workers: ChildProcess[] = [];
  private readonly awaited = new Map<string, Waiter>();
  private readonly replaced: Deployment[] = [];
  private unsent: CommandRecord[] = [];
  private isSending = false;
  /** A peer's consumer is no worker of ours. */
  private runsService = false;

  private constructor(
    private readonly stack: Stack,
    readonly env: Record<string, string>,
    private readonly bridgePort: number,
    private readonly simulator: Simulator,
    private readonly events: Tail<'events'>,
    public deployment: Deployment,
  ) {
    this.listen().catch((error: unknown) => this.failAll(error));
  }

  /** A namespace of its own, and no worker yet. */
  static async open(stack: Stack): Promise<Pipeline> {
    const [bridgePort, secret] = [await freePort(), `whsec_${randomBytes(24).toString('base64')}`];
    const simulator = await startSimulator({ port: 0, callbackUrl: `http://${HOST}:${bridgePort}/callbacks`, secret });
    const env = {
      ...stack.env(),
      OUTBOUND_NAMESPACE: `bench-${randomBytes(4).toString('hex')}`,
      OUTBOUND_HTTP_PORT: '0',
      // On a slow machine, the history's holds would expire during a measurement.
      OUTBOUND_BUSINESS_TYPES: JSON.stringify({ purchase: { hold: '1d' } }),
      OUTBOUND_PLATFORM_URL: simulator.url,
      OUTBOUND_WEBHOOK_SECRET: secret,
    };
    const config = loadConfig(env);
    await setUp(config);
    const deployment = await openDeployment(config);
    const events = await deployment.gateway.tail('events', { from: 'end', follow: true });
    return new Pipeline(stack, env, bridgePort, simulator, events, deployment);
  }

  /** A recovery has begun another epoch. */
  async reopen(): Promise<void> {
    this.replaced.push(this.deployment);
    this.deployment = await openDeployment(this.deployment.config);
  }

  /** Resolves when the program says that it has started. The first one gets the platform's callbacks. */
  async launch(program: URL, more: Record<string, string> = {}): Promise<void> {
    const env = { ...this.env, ...more, OUTBOUND_BRIDGE_PORT: String(this.workers.length === 0 ? this.bridgePort : 0) };
    const worker = fork(program, { env, stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
    this.workers.push(worker.on('exit', (code) => code && this.failAll(new Error('A worker died.'))));
    await once(worker, 'message');
  }

  /** Resolves when the workers have shared out the partitions. */
  async startWorkers(count: number, settings: Record<string, string> = {}): Promise<void> {
    this.runsService = true;
    await Promise.all(range(count).map(() => this.launch(WORKER, settings)));
    for (;;) {
      const counts = (await this.reports()).flatMap((report) => report.partitions);
      if (counts.every(Boolean) && sumOf(counts, Number) === PROCESSORS.length * this.deployment.layout.partitions)
        return;
      await delay(POLL_MS);
    }
  }

  reports(question: Question = {}): Promise<WorkerReport[]> {
    const asking = this.workers.map(async (worker) => {
      worker.send(question);
      return (await once(worker, 'message'))[0] as WorkerReport;
    });
    return Promise.all(asking);
  }

  async sendStock(copies: Iterable<Copy>): Promise<void> {
    for await (const batch of loadBatches(copies)) {
      await this.deployment.gateway.send(
        'stock',
        batch.map((copy) => toStockOperationRecord(parseStockOperation(copy))),
      );
    }
  }

  async load(copies: Iterable<Copy>): Promise<void> {
    await this.sendStock(copies);
    const { db, gateway } = this.deployment;
    const ends = await gateway.offsets(gateway.names.stock, 'end');
    const checkpoints = () => db.collection<Checkpoint>('checkpoints').find({ processor: 'matching' }).toArray();
    while ((await checkpoints()).some(({ partition, input }) => input.offset < (ends.get(partition) ?? 0)))
      await delay(POLL_MS);
    await this.untilPublished();
  }

  /** The local stack's 1 GB suits a laptop. With a million copies, it would make the runs measure eviction. */
  async enlargeCache(): Promise<void> {
    await this.deployment.db.admin().command({ setParameter: 1, wiredTigerEngineRuntimeConfig: 'cache_size=4G' });
  }

  async untilPublished(): Promise<void> {
    while ((await this.deployment.db.collection('outbox').findOne({}, { projection: { _id: 1 } })) !== null)
      await delay(POLL_MS);
  }

  /** Like any Kafka producer, it sends together what comes while a send is under way. */
  reserve(request: Reservation): Promise<number> {
    this.unsent.push(
      toCommandRecord(parseCommand({ ...request, businessType: 'purchase', autoConfirm: this.goal === 'shipped' })),
    );
    if (!this.isSending) this.send().catch((error: unknown) => this.failAll(error));
    return this.outcomeOf(request.requestId);
  }

  /** How many copies the request has when it reaches the goal. */
  outcomeOf(requestId: string): Promise<number> {
    return new Promise((resolve, reject) => this.awaited.set(requestId, { copies: [], resolve, reject }));
  }

  async verify(): Promise<void> {
    const { findings, notes, durationMs } = await runAudit(this.deployment, { stuckAfterMs: 60_000 });
    // A note says that something was left unchecked.
    const flaw = findings[0] ?? notes[0];
    if (flaw) throw new Error(`The audit was not clean, so the run does not count: ${JSON.stringify(flaw)}`);
    console.error(`audit clean in ${durationMs} ms`);
  }

  async serverPids(): Promise<number[]> {
    return Object.values(await this.processes()).flat();
  }

  processes(): Promise<Record<string, number[]>> {
    const servers = (['kafka', 'mongodb', 'redis'] as const).map(
      (name) => [name, [required(this.stack.pid(name), name)]] as const,
    );
    return Promise.resolve({
      workers: this.workers.map((worker) => required(worker.pid, 'pid')),
      ...Object.fromEntries(servers),
    });
  }

  async stopWorkers(): Promise<void> {
    if (this.runsService) peaks.push(...this.workers.map((worker) => peakMegabytes(required(worker.pid, 'pid'))));
    await Promise.all(
      this.workers
        .splice(0)
        .filter((worker) => worker.connected)
        .map((worker) => (worker.disconnect(), once(worker, 'exit'))),
    );
  }

  async close(): Promise<void> {
    await this.stopWorkers();
    await Promise.all([this.events.close(), this.simulator.close()]);
    await deleteTopics(this.deployment.gateway.kafka, Object.values(this.deployment.topics));
    await dropDatabase(this.deployment.db);
    await Promise.all([...this.replaced, this.deployment].map((it) => it.close()));
  }

  private async send(): Promise<void> {
    this.isSending = true;
    await Promise.resolve();
    while (this.unsent.length > 0) await this.deployment.gateway.send('commands', this.unsent.splice(0));
    this.isSending = false;
  }

  private async listen(): Promise<void> {
    for await (const { values } of this.events) for (const event of values) this.hear(event);
  }

  private hear({ requestId, type, reason, lines, part, parts }: OutboundEvent): void {
    const waiter = this.awaited.get(requestId);
    if (!waiter) return;
    if (type === this.goal) {
      waiter.copies[part - 1] = sumOf(lines, (line) => line.sns.length);
      if (part < parts) return;
      waiter.resolve(sumOf(waiter.copies, Number));
    } else if (reason) waiter.reject(new Error(`${requestId}: ${type} (${reason})`));
    else return;
    this.awaited.delete(requestId);
  }

  private failAll(error: unknown): void {
    for (const { reject } of this.awaited.values()) reject(error);
  }
}
