// `npm test` runs three files at a time, in processes of their own. They share one stack, a namespace to each test.
import { scratchStack } from '../../local/stack/stack.js';

let stack;

export async function mochaGlobalSetup() {
  // The tests start many brokers, and none does enough to repay the optimising compiler.
  process.env.JAVA_TOOL_OPTIONS = `-XX:TieredStopAtLevel=1 ${process.env.JAVA_TOOL_OPTIONS ?? ''}`;
  if (process.env.OUTBOUND_TEST_STACK) return;
  stack = await scratchStack();
  process.env.OUTBOUND_TEST_STACK = stack.home;
}

export async function mochaGlobalTeardown() {
  await stack?.remove();
}
