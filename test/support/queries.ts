// What the service asks of MongoDB, and how MongoDB answers it. The server's profiler drops entries when it is busy.
import { MongoClient } from 'mongodb';

const WITHOUT_A_PLAN = [
  'insert',
  'listIndexes',
  'getMore',
  'commitTransaction',
  'abortTransaction',
  'killSessions',
  'endSessions',
];

/** The commands that the clients which connect during `start` send, from then on. */
export async function recordCommands(start) {
  const events = [];
  const { connect } = MongoClient.prototype;
  MongoClient.prototype.connect = function () {
    this.monitorCommands = true;
    this.on('commandStarted', (event) => events.push(event));
    return connect.call(this);
  };
  try {
    return { events, started: await start() };
  } finally {
    MongoClient.prototype.connect = connect;
  }
}

/** The queries in a command, each as a command that can be explained. */
export function queriesIn({ commandName, command }) {
  if (WITHOUT_A_PLAN.includes(commandName)) return [];
  if (commandName === 'bulkWrite') {
    const collectionAt = (index) => command.nsInfo[index].ns.split('.')[1];
    return command.ops.flatMap(({ filter: q, updateMods: u, upsert, multi, ...op }) => {
      if ('insert' in op) return [];
      if ('update' in op) return { update: collectionAt(op.update), updates: [{ q, u, upsert, multi }] };
      return { delete: collectionAt(op.delete), deletes: [{ q, limit: multi ? 0 : 1 }] };
    });
  }
  const ofSession = /^(\$|lsid|txnNumber|autocommit|startTransaction|readConcern|writeConcern)/;
  const query = Object.fromEntries(Object.entries(command).filter(([field]) => !ofSession.test(field)));
  return query.updates?.map((update) => ({ ...query, updates: [update] })) ?? query;
}

function stagesOf(plan) {
  if (typeof plan !== 'object' || plan === null) return [];
  return [plan.stage ?? [], ...Object.values(plan).map(stagesOf)].flat();
}

/** The stages of a query's plan. `executionStats` also runs it, and counts the keys or documents that it read. */
export async function explain(db, query, verbosity = 'executionStats') {
  const explained = await db.command({ explain: query, verbosity });
  const { queryPlanner, executionStats: stats } = explained.stages?.[0].$cursor ?? explained;
  const examined = stats && Math.max(stats.totalKeysExamined, stats.totalDocsExamined);
  return { query, stages: stagesOf(queryPlanner.winningPlan), examined };
}

/** Explains the queries on `db` that `work` adds to the recorded `events`. */
export async function plansOf(db, events, work) {
  const before = events.length;
  await work();
  const sent = events.slice(before).filter(({ databaseName }) => databaseName === db.databaseName);
  return Promise.all(sent.flatMap(queriesIn).map((query) => explain(db, query)));
}
