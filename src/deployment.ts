import type { Config } from './config/config.js';
import { topicNames, type TopicNames } from './contract/topics.js';
import type { KafkaLogger } from './kafka/cluster.js';
import { Gateway } from './kafka/gateway.js';
import { connectMongo, type Mongo, type Pace } from './mongo/connect.js';
import { readLayout } from './mongo/layout.js';
import { throughElection } from './mongo/outage.js';
import type { Layout } from './engine/ports.js';

/** The connections to one namespace that has been set up. Kafka is not contacted until it is used. */
export interface Deployment extends Mongo {
  config: Config;
  layout: Layout;
  topics: TopicNames;
  gateway: Gateway;
  close(): Promise<void>;
}

export async function openDeployment(config: Config, logger?: KafkaLogger, pace?: Pace): Promise<Deployment> {
  const mongo = await connectMongo(config, pace);
  try {
    const { epoch, eventEpoch, partitions, token, isUpgraded } = await throughElection(() => readLayout(mongo.db));
    const gateway = new Gateway(config, logger);
    return {
      ...mongo,
      config,
      layout: { epoch, eventEpoch, partitions, token, isUpgraded },
      topics: topicNames(config.namespace, epoch),
      gateway,
      close: async () => void (await Promise.all([gateway.close(), mongo.client.close()])),
    };
  } catch (error) {
    await mongo.client.close();
    throw error;
  }
}
