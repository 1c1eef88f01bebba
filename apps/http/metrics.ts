// Every Prometheus metric.
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import { within } from '../../src/deadline.js';
import { PROCESSORS } from '../../src/contract/topics.js';
import type { Deployment } from '../../src/deployment.js';
import { statusReader, type ProcessorStatus, type Status } from '../operations/queries/status.js';
import type { StepReport } from '../../src/engine/surroundings.js';
import type { Routes } from '../../src/platform/routes.js';
import type { OnCall } from '../worker/platform-report.js';
import type { Worker } from '../worker/worker.js';

const STATUSES = ['joining', 'running', 'waiting', 'stopped'] as const;
const STEP_BUCKETS = [0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];
const CALL_BUCKETS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];
const REUSE_MS = 5_000;
/** Within Prometheus's default scrape timeout of 10 s. */
const PATIENCE_MS = 7_000;

/** What this process does. Returns the function that counts a step. */
export function addProcessMetrics(registry: Registry, health: Worker['health']): (report: StepReport) => void {
  const named = (name: string, help: string, ...labelNames: string[]) => ({
    name,
    help,
    labelNames,
    registers: [registry],
  });
  new Gauge({
    ...named('outbound_processor_status', 'Is 1 for the status that a processor has here.', 'processor', 'status'),
    collect() {
      for (const [processor, current] of Object.entries(health())) {
        for (const status of STATUSES) this.set({ processor, status }, Number(status === current.status));
      }
    },
  });
  new Gauge({
    ...named('outbound_processor_partitions', 'Partitions that a processor owns here.', 'processor'),
    collect() {
      for (const [processor, { partitions }] of Object.entries(health())) this.set({ processor }, partitions.length);
    },
  });
  new Gauge({
    ...named('outbound_stalled_partitions', 'Partitions that stand still here because a rule throws.', 'processor'),
    collect() {
      for (const [processor, { stalled = [] }] of Object.entries(health())) this.set({ processor }, stalled.length);
    },
  });
  // prom-client's default metrics would wake an idle worker a hundred times a second.
  new Gauge({
    ...named('process_resident_memory_bytes', 'Resident memory.'),
    collect() {
      this.set(process.memoryUsage.rss());
    },
  });
  new Counter({
    ...named('process_cpu_seconds_total', 'User and system CPU time.'),
    collect() {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  });

  const messages = new Counter(named('outbound_messages_total', 'Messages and timers decided.', 'processor'));
  const events = new Counter(named('outbound_request_events_total', 'Events sent to upstream services.', 'type'));
  const latency = new Histogram({
    ...named('outbound_step_seconds', "From the arrival of a step's oldest message to its commit.", 'processor'),
    buckets: STEP_BUCKETS,
  });
  // A series that first appears above zero hides its first rise from rate().
  for (const processor of PROCESSORS) messages.inc({ processor }, 0);

  return (report) => {
    const labels = { processor: report.processor };
    if (report.partitions.length === 0) return;
    messages.inc(labels, report.partitions.length);
    latency.observe(labels, report.latencyMs / 1000);
    if (report.processor !== 'requests') return;
    const counts = new Map<string, number>();
    for (const { to, value } of report.reported) {
      if (to === 'events' && value.part === 1) counts.set(value.type, (counts.get(value.type) ?? 0) + 1);
    }
    for (const [type, count] of counts) events.inc({ type }, count);
  };
}

/** This process's calls to the platform. Returns the function that counts one. */
export function addPlatformMetrics(registry: Registry, platforms: Routes): OnCall {
  const registers = [registry];
  const calls = new Counter({
    name: 'outbound_platform_calls_total',
    help: 'Calls to the platform.',
    labelNames: ['call', 'outcome', 'platform'],
    registers,
  });
  const duration = new Histogram({
    name: 'outbound_platform_call_seconds',
    help: 'From a call to its answer or timeout.',
    labelNames: ['call', 'platform'],
    buckets: CALL_BUCKETS,
    registers,
  });
  for (const { name: platform } of platforms)
    for (const call of ['create', 'cancel', 'query', 'probe']) calls.inc({ call, outcome: 'unknown', platform }, 0);
  return (platform, call, outcome, milliseconds) => {
    calls.inc({ call, outcome, platform });
    duration.observe({ call, platform }, milliseconds / 1000);
  };
}

/** A label's value, or null for a gauge without one, and the number. An unknown number is left out, never shown as 0. */
type Sample = readonly [label: string | null, value: number | null];

interface DeploymentGauge {
  name: string;
  help: string;
  label?: string;
  read: (status: Status) => Sample[];
}

const single = (name: string, help: string, read: (status: Status) => number | null): DeploymentGauge => ({
  name,
  help,
  read: (status) => [[null, read(status)]],
});

const perProcessor = (name: string, help: string, field: Exclude<keyof ProcessorStatus, 'name'>): DeploymentGauge => ({
  name,
  help,
  label: 'processor',
  read: ({ processors }) => processors.map((processor) => [processor.name, processor[field]]),
});

const perPlatform = (
  name: string,
  help: string,
  read: (it: Status['platforms'][number]) => number | null,
): DeploymentGauge => ({
  name,
  help,
  label: 'platform',
  read: ({ platforms }) => platforms.map((it) => [it.name, read(it)]),
});

const secondsOf = ({ failingSince }: { failingSince: string | null }) =>
  failingSince ? Date.parse(failingSince) / 1000 : 0;

const DEPLOYMENT_GAUGES: DeploymentGauge[] = [
  perProcessor('outbound_lag_records', 'Records that a processor has yet to commit.', 'lag'),
  perProcessor('outbound_workers', "Members of a processor's consumer group.", 'workers'),
  perProcessor('outbound_outbox_entries', 'Committed batches that are not yet in Kafka.', 'unpublished'),
  {
    name: 'outbound_requests',
    help: 'Requests in each state.',
    label: 'state',
    read: ({ requests }) => Object.entries(requests),
  },
  single('outbound_stuck_requests', 'Requests that should have moved on by now.', ({ stuck }) => stuck.count),
  single('outbound_dead_letters', 'Dead letters not yet replayed or dismissed.', (status) => status.deadLetters),
  single('outbound_flagged_callbacks', 'Flagged callbacks not yet resolved.', (status) => status.flags),
  single('outbound_quarantined_copies', 'Copies that a shipment was short of.', (status) => status.quarantined),
  perPlatform('outbound_platform_failing_since_seconds', 'When it began to fail, or 0.', secondsOf),
  perPlatform(
    'outbound_feed_failing_since_seconds',
    'When its feed began to fail, or 0.',
    ({ feed }) => feed && secondsOf(feed),
  ),
  perPlatform('outbound_feed_waiting_movements', 'Movements that wait for a sync.', ({ feed }) => feed && feed.waiting),
  single(
    'outbound_failing_subscribers',
    'Subscribers that refuse webhooks.',
    ({ subscribers }) => subscribers.filter(({ failingSince }) => failingSince).length,
  ),
  single('outbound_backup_timestamp_seconds', 'When the last backup began, or 0.', ({ backup }) =>
    backup ? Date.parse(backup.at) / 1000 : 0,
  ),
  single('outbound_audit_findings', 'Findings of the last audit.', ({ audit }) => audit?.findings ?? 0),
  single('outbound_audit_timestamp_seconds', 'When the last audit began, or 0.', ({ audit }) =>
    audit ? Date.parse(audit.at) / 1000 : 0,
  ),
];

/** What the whole deployment holds, the same from every process. Returns the function that reads it afresh. */
export function addDeploymentMetrics(registry: Registry, deployment: Deployment): () => Promise<void> {
  const registers = [registry];
  const readStatus = statusReader(deployment, { reuseMs: REUSE_MS });
  const help = 'Is 1 when this process could read from the server.';
  const up = new Gauge({ name: 'outbound_server_up', help, labelNames: ['server'], registers });
  const throttled = new Gauge({
    name: 'outbound_kafka_throttled',
    help: 'Is 1 while a quota slows this process.',
    registers,
  });
  const gauges = DEPLOYMENT_GAUGES.map(({ name, help, label, read }) => {
    return { gauge: new Gauge({ name, help, labelNames: label ? [label] : [], registers }), label, read };
  });

  return async () => {
    const status = await within(PATIENCE_MS, readStatus).catch(() => null);
    throttled.set(Number(deployment.gateway.kafka.isThrottled));
    up.reset();
    up.set({ server: 'mongodb' }, Number(status !== null));
    if (status) up.set({ server: 'kafka' }, Number(status.kafkaProblem === null));
    for (const { gauge, label, read } of gauges) {
      gauge.reset();
      // A reset leaves a gauge without labels at 0.
      gauge.remove({});
      for (const [labelValue, value] of status ? read(status) : []) {
        if (value !== null) gauge.set(label ? { [label]: labelValue ?? '' } : {}, value);
      }
    }
  };
}
