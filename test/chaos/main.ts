import { randomInt } from 'node:crypto';
import { Command, InvalidArgumentError } from 'commander';
import { describe, missedTargets, recoveryByKind } from './report.js';
import { runChaos, type Plan } from './run.js';

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const { json, ...plan } = new Command('npm run chaos --')
  .description('Runs three workers under load on servers of its own, breaks things, and judges the result.')
  .option('--requests <count>', 'requests to send, besides the probes that time each recovery', wholeNumber, 20_000)
  .option('--faults <count>', 'faults to inflict, one after another', wholeNumber, 50)
  .option('--seed <number>', 'decides the requests and the order of faults', wholeNumber, randomInt(1_000_000))
  .option('--json', 'print the report as one JSON object')
  .parse()
  .opts<Plan & { json?: boolean }>();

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
