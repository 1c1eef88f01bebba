// `npm test` runs three files at a time, in processes of their own. They share one stack, a namespace to each test.
import { installMongoTools } from '../../local/stack/mongo-tools.js';
import { scratchStack } from '../../local/stack/stack.js';
import { kcatFolder } from './programs.js';

let stack;

export async function mochaGlobalSetup() {
  // The tests start many brokers, and none does enough to repay the optimising compiler.
  process.env.JAVA_TOOL_OPTIONS = `-XX:TieredStopAtLevel=1 ${process.env.JAVA_TOOL_OPTIONS ?? ''}`;
  if (!process.env.OUTBOUND_TEST_STACK) process.env.OUTBOUND_TEST_STACK = (stack = await scratchStack()).home;
  // No test should download on its own clock.
  await Promise.all([kcatFolder(), installMongoTools()]);
}

export async function mochaGlobalTeardown() {
  await stack?.remove();
}
