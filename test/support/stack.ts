import { ScratchStack, scratchStack, SERVER_NAMES, Stack } from '../../local/stack/stack.js';

let shared: Promise<Stack> | null = null;

/** The one running stack of this mocha run: a scratch one, or the one whose home OUTBOUND_TEST_STACK names. */
export function testStack(): Promise<Stack> {
  const home = process.env.OUTBOUND_TEST_STACK;
  return (shared ??= home ? runningStack(home) : scratchStack());
}

async function runningStack(home: string): Promise<Stack> {
  const stack = new Stack(home);
  const stopped = SERVER_NAMES.filter((name) => stack.pid(name) === null);
  if (stopped.length > 0)
    throw new Error(`OUTBOUND_TEST_STACK is ${home}, where ${stopped.join(', ')} must be running`);
  return stack;
}

export const mochaHooks = {
  async afterAll() {
    const stack = await shared?.catch(() => null);
    if (stack instanceof ScratchStack) await stack.remove();
  },
};
