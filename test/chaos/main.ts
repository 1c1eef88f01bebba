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
  .option('--burst <count>', 'requests that measure what it can carry', wholeNumber, 800)
  .option(
    '--load <percent>',
    'the share of that to send, besides the probes that time each fault (20, replicated 10)',
    wholeNumber,
  )
  .option('--faults <count>', 'faults to inflict (each kind twice, replicated once)', wholeNumber)
  .option('--seed <number>', 'decides the requests and the order of faults', wholeNumber, randomInt(1_000_000))
  .option('--replicated', 'use three brokers and three MongoDB members, and fail them over too')
  .option('--only <kinds...>', 'inflict only these kinds of fault')
  .option('--json', 'print the report as one JSON object')
  .parse();
const { json, ...given } = command.opts<Partial<Plan> & Pick<Plan, 'seed' | 'burst'> & { json?: boolean }>();
const kinds = given.replicated ? REPLICATED_KINDS : FAULT_KINDS;
// A step costs the servers about the same however small it is, so two cores are full at 30% already.
const usual = given.replicated ? { faults: kinds.length, load: 10 } : { faults: 2 * kinds.length, load: 20 };
const plan = { ...usual, ...given };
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
