import { Option, type Command } from 'commander';
import type { AuditReport } from '../../operations/audit/report.js';
import { ActionNeeded } from '../../../src/errors.js';
import type { LogTopic } from '../../operations/queries/log-reader.js';
import type { CopyTrace } from '../../operations/queries/trace.js';
import type { PrintLogOptions } from '../print-log.js';
import { counted, say, sayJson } from '../output.js';
import { duration, jsonOption, patiently, timeOrDuration, withDeployment } from '../support.js';
import { addDeadLetterCommands, addFlagCommands } from './worklists.js';

export function addInspectionCommands(program: Command): void {
  program
    .command('trace')
    .description("print a copy's status, holder and whole life")
    .argument('<sn>')
    .addOption(jsonOption())
    .action((sn: string, { json }: { json?: boolean }) =>
      withDeployment(async ({ db }) => {
        const { traceCopy } = await import('../../operations/queries/trace.js');
        const trace = await traceCopy(db, sn);
        if (!trace) throw new ActionNeeded(`No copy has SN ${JSON.stringify(sn)}.`);
        if (json) return sayJson(trace);
        for (const line of describeTrace(trace)) await say(line);
      }),
    );

  program
    .command('audit')
    .description('cross-check all records, and exit 1 if any mismatch or anything is stuck')
    .option(
      '--since <time>',
      'only what has changed since an ISO 8601 time, or in a duration such as 2h',
      timeOrDuration,
    )
    .option('--stuck-after <duration>', 'how long work may stand still (default: 5m)', duration)
    .addOption(jsonOption())
    .action(({ since, stuckAfter, json }: { since?: number; stuckAfter?: number; json?: boolean }) =>
      withDeployment(async (deployment) => {
        const { runAudit } = await import('../../operations/audit/audit.js');
        const report = await patiently(undefined, (progress) =>
          runAudit(deployment, {
            since,
            stuckAfterMs: stuckAfter,
            onProgress: (counts) => progress.update(`checked ${describeCounts(counts)}`),
          }),
        );
        if (!report.clean) process.exitCode = 1;
        if (json) return sayJson(report);
        for (const line of describeReport(report)) await say(line);
      }),
    );

  addLogCommand(program, 'log', 'print the movements of all copies, each once');
  addLogCommand(program, 'outcomes', 'print what became of each line of each attempt that has ended');
  addDeadLetterCommands(program);
  addFlagCommands(program);
}

function addLogCommand(program: Command, topic: LogTopic, description: string): void {
  program
    .command(topic)
    .description(description)
    .option('--follow', 'go on with new ones until interrupted')
    .option('--since <time>', 'an ISO 8601 time, or a duration such as 2h', timeOrDuration)
    .addOption(new Option('--until <time>', 'only rows before this').argParser(timeOrDuration).conflicts('follow'))
    .addOption(new Option('--format <format>').choices(['jsonl', 'csv']).default('jsonl'))
    .addOption(jsonOption().conflicts('format'))
    .action((options: PrintLogOptions, log: Command) => {
      if ((options.since ?? 0) > (options.until ?? Infinity)) log.error('error: --until is before --since');
      return withDeployment(async ({ gateway }) => (await import('../print-log.js')).printLog(gateway, topic, options));
    });
}

function describeTrace({ sn, isbn, status, holder, warehouse, condition, grade, supplier, life }: CopyTrace): string[] {
  const joined = (...words: (string | null | false)[]) => words.filter(Boolean).join('  ');
  return [
    joined(sn, holder ? `${status} for ${holder.requestId} #${holder.attempt}` : status),
    joined(isbn, condition, grade && `grade ${grade}`, `warehouse ${warehouse}`, supplier && `supplier ${supplier}`),
    '',
    ...life.map((event) =>
      joined(
        event.at,
        event.movement.padEnd('marked-defective'.length),
        event.status === 'available' &&
          `${event.condition}${event.grade ? ` (${event.grade})` : ''} in ${event.warehouse}`,
        event.requestId && `${event.requestId} #${event.attempt}`,
        event.packageId,
        event.carrier,
        event.trackingNumber,
        event.reason,
        event.exchangedWith && `exchanged with ${event.exchangedWith}`,
      ).trimEnd(),
    ),
  ];
}

function describeCounts({ requests, copies, packages, orders, logRows }: AuditReport['counts']): string {
  return [
    counted(requests, 'request'),
    counted(copies, 'copy', 'copies'),
    counted(packages, 'package'),
    counted(orders, 'order'),
    counted(logRows, 'log row'),
  ].join(', ');
}

function* describeReport({ clean, counts, durationMs, mismatches, stuck, byKind, findings, notes }: AuditReport) {
  for (const [kind, count] of Object.entries(byKind).sort()) {
    const named = findings.filter((finding) => finding.kind === kind);
    yield `${kind} (${count})`;
    for (const { subject, detail } of named) yield `  ${subject}: ${detail}`;
    if (count > named.length) yield `  and ${count - named.length} more`;
    yield `  What to do: ${named[0]?.action}`;
    yield '';
  }
  yield* notes;
  yield `Checked ${describeCounts(counts)} in ${(durationMs / 1_000).toFixed(1)} s.`;
  yield clean
    ? 'Clean: no mismatch, and nothing is stuck.'
    : `${counted(mismatches, 'mismatch', 'mismatches')}, ${stuck} stuck.`;
}
