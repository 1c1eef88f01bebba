// The simulator as a process of its own. It prints its URL once it listens.
import { Command, Option } from 'commander';
import { MongoClient } from 'mongodb';
import { destination, pino } from 'pino';
import { seededRandom } from '../seeded-random.js';
import type { Behaviour } from './behaviour.js';
import { shelfOf } from './shelf.js';
import { startSimulator } from './simulator.js';

const command = new Command('simulator')
  .description('A central platform that speaks the contract of docs/platform.md, on loopback.')
  .option('--port <port>', 'the port, or 0 for any', Number, 0)
  .requiredOption('--callback-url <urls...>', "the URL of each bridge's /callbacks")
  .addOption(new Option('--secret <secret>', 'signs callbacks').env('SIMULATOR_SECRET').makeOptionMandatory())
  .addOption(new Option('--token <token>', 'the bearer token to require').env('SIMULATOR_TOKEN'))
  .addOption(new Option('--mongo-url <url>', 'keep orders in MongoDB, not in memory').env('SIMULATOR_MONGO_URL'))
  .option('--database <name>', 'the MongoDB database', 'platform-simulator')
  .option('--shelf <name>', "pick from the copies in this database of the service's, on the same MongoDB")
  .option('--seed <number>', 'for the choice of faults and substitutes', Number)
  .option('--behaviour <json>', 'delays and faults', '{}')
  .parse();
const { mongoUrl, database, shelf, seed, behaviour, ...options } = command.opts<{
  port: number;
  callbackUrl: string[];
  secret: string;
  token?: string;
  mongoUrl?: string;
  database: string;
  shelf?: string;
  seed?: number;
  behaviour: string;
}>();

try {
  const mongo = mongoUrl ? new MongoClient(mongoUrl) : null;
  if (shelf && !mongo) throw new Error('--shelf needs --mongo-url.');
  if (seed !== undefined && !Number.isInteger(seed)) throw new Error('--seed must be a whole number.');
  const simulator = await startSimulator({
    ...options,
    db: mongo?.db(database),
    shelf: shelf && mongo ? await shelfOf(mongo.db(shelf)) : undefined,
    random: seed === undefined ? undefined : seededRandom(seed),
    behaviour: JSON.parse(behaviour) as Behaviour,
    logger: pino({ level: 'warn' }, destination(2)),
  });
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, () => void simulator.close().then(() => mongo?.close()));
  }
  console.log(simulator.url);
} catch (error) {
  command.error(`The simulator did not start: ${(error as Error).message}`);
}
