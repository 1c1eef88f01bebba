import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError } from 'commander';
import { FAULT_KINDS, REPLICATED_KINDS } from './faults.js';
import { describe, missedTargets, recoveryByKind } from './report.js';
import { runChaos, type Plan } from './run.js';

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const command = new Command('npm run chaos --')
  .description('Runs three workers under load on servers of its own, breaks things, and judges the result.')
  .option(
    '--requests <count>',
    'requests to send, besides the probes that time each recovery (20000, replicated 10000)',
    wholeNumber,
  )
  .option('--faults <count>', 'faults to inflict, one after another (50, replicated 30)', wholeNumber)
  .option('--seed <number>', 'decides the requests and the order of faults', wholeNumber, randomInt(1_000_000))
  .option('--replicated', 'use three brokers and three MongoDB members, and fail them over too')
  .option('--only <kinds...>', 'inflict only these kinds of fault')
  .option('--json', 'print the report as one JSON object')
  .parse();
const { json, ...given } = command.opts<Partial<Plan> & { seed: number; json?: boolean }>();
const plan = { ...(given.replicated ? { requests: 10_000, faults: 30 } : { requests: 20_000, faults: 50 }), ...given };
const kinds = plan.replicated ? REPLICATED_KINDS : FAULT_KINDS;
if (plan.only?.some((kind) => !kinds.includes(kind))) command.error(`The kinds of fault are ${kinds.join(', ')}.`);

// Exiting ends the workers and removes the servers.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

console.error(`Seed ${plan.seed}`);
const report = await runChaos(plan, console.error);
const failures = [...report.failures, ...missedTargets(report)];
const passed = failures.length === 0;
const verdict = passed ? ['Passed'] : failures.map((failure) => `FAILED ${failure}`);
if (report.logs) verdict.push(`The logs are in ${report.logs}`);
const output = json
  ? JSON.stringify({ passed, ...report, failures, recovery: recoveryByKind(report) })
  : [describe(report), ...verdict].join('\n');
process.stdout.write(`${output}\n`, () => process.exit(passed ? 0 : 1));
