import kafkajs from 'kafkajs';

/** kafkajs as it comes, with which tests change and inspect a cluster behind the service's back. */
export function plainKafka({ settings: { brokers, tls, sasl } }) {
  const options = { brokers, ssl: tls ?? false, sasl: sasl ? { ...sasl } : undefined, connectionTimeout: 10_000 };
  return new kafkajs.Kafka({ ...options, logLevel: kafkajs.logLevel.NOTHING });
}

export const adminOf = (kafka) => plainKafka(kafka).admin();

export async function withAdmin(kafka, work) {
  const admin = adminOf(kafka);
  try {
    await admin.connect();
    return await work(admin);
  } finally {
    await admin.disconnect();
  }
}

export async function withProducer(kafka, work) {
  const producer = plainKafka(kafka).producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  await producer.connect();
  return work(producer).finally(() => producer.disconnect());
}
