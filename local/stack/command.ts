import { type Stack, StackError, userStack } from './stack.js';

const USAGE = `Usage: stack up [--replicated]|down|status|reset

  up      install and start Kafka, the schema registry, MongoDB and Redis;
          with --replicated, three brokers and three MongoDB members
  down    stop them and keep their data
  status  show each one, and exit 1 unless all are ready
  reset   stop them and delete their data`;

async function printStatus(stack: Stack): Promise<boolean> {
  const servers = await stack.status();
  for (const { name, state, pid, address } of servers) {
    console.log(name.padEnd(9), state.padEnd(13), (pid === null ? '' : `pid ${pid}`).padEnd(12), address);
  }
  if (servers.some(({ state }) => state === 'external')) {
    console.log('External servers were started by something else, such as Docker Compose, and are left alone.');
  }
  if (stack.replicated && servers.some(({ state }) => state === 'running')) {
    const { OUTBOUND_KAFKA_BROKERS, OUTBOUND_MONGO_URL } = stack.env();
    console.log('The default settings name only the first broker and the first member. To use all three:');
    console.log(`export OUTBOUND_KAFKA_BROKERS=${OUTBOUND_KAFKA_BROKERS} OUTBOUND_MONGO_URL='${OUTBOUND_MONGO_URL}'`);
  }
  return servers.every(({ state }) => state === 'running' || state === 'external');
}

async function run(args: string[]): Promise<number> {
  const replicated = args.includes('--replicated');
  const stack = userStack({ replicated });
  switch (args.join(' ')) {
    case 'up':
    case 'up --replicated':
      if (replicated && !stack.replicated) {
        throw new StackError(
          `${stack.home} holds the data of one broker and one member. ` +
            'Delete it with `stack reset`, or run `stack down` and set OUTBOUND_STACK_HOME to another folder.',
        );
      }
      console.error(`Starting the local stack in ${stack.home}`);
      await stack.up();
      return (await printStatus(stack)) ? 0 : 1;
    case 'status':
      return (await printStatus(stack)) ? 0 : 1;
    case 'down':
      await stack.down();
      await printStatus(stack);
      return 0;
    case 'reset':
      await stack.reset();
      await printStatus(stack);
      console.log(`No data is left in ${stack.home}`);
      return 0;
    case '--help':
      console.log(USAGE);
      return 0;
    default:
      console.error(USAGE);
      return 2;
  }
}

/** Runs `up`, `down`, `status` or `reset` on the user's stack, and returns the exit code. */
export async function stackCommand(args: string[]): Promise<number> {
  try {
    return await run(args);
  } catch (error) {
    if (!(error instanceof StackError)) throw error;
    console.error(error.message);
    return 1;
  }
}
