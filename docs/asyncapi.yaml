asyncapi: 3.0.0
info:
  title: book-outbound topics
  version: '1'
  description: |
    The public topics, from the service's side. With OUTBOUND_NAMESPACE, each address begins with "NAMESPACE.".
    Values are Avro in the Confluent wire format, under the subject ADDRESS-value. The topics that the service receives
    also take plain JSON of the same shape, with unions unwrapped. Keys are UTF-8 text. Any partitioner will do, as
    long as the records of one key all use the same. Everything is delivered at least once.
defaultContentType: application/vnd.apache.avro+binary

servers:
  local:
    host: 127.0.0.1:19092
    protocol: kafka
    description: The local stack.
    bindings:
      kafka:
        schemaRegistryUrl: http://127.0.0.1:18081/apis/ccompat/v6

channels:
  commands:
    address: outbound.commands
    description: Reserve, confirm, cancel, reoutbound, amend, pause, resume and erase. Amend, pause and resume need a `commandId`.
    bindings:
      kafka: { partitions: 4, topicConfiguration: { retention.ms: 1209600000 } }
    messages:
      CommandRecord:
        bindings:
          kafka: { key: { type: string, title: requestId }, schemaIdLocation: payload }
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ../schemas/command.avsc }

  stock:
    address: stock.received
    description: Copies that are received, restocked, moved, regraded, corrected, marked defective, written off or restored.
    bindings:
      kafka: { partitions: 4, topicConfiguration: { retention.ms: 1209600000 } }
    messages:
      StockOperationRecord:
        bindings:
          kafka: { key: { type: string, title: isbn }, schemaIdLocation: payload }
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ../schemas/stock-operation.avsc }

  callbacks:
    address: platform.callbacks
    description: What the central platform says about an order. The webhook bridge writes it.
    bindings:
      kafka: { partitions: 4, topicConfiguration: { retention.ms: 1209600000 } }
    messages:
      CallbackRecord:
        bindings:
          kafka: { key: { type: string, title: packageId }, schemaIdLocation: payload }
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ../schemas/platform-callback.avsc }

  events:
    address: outbound.events
    description: |
      Each step of each request. Drop repeats by `eventId`, and join the parts of a large event. An event that is
      published again for an accepted command keeps its `eventId`, and names that command in `inReplyTo`.
    bindings:
      kafka: { partitions: 4, topicConfiguration: { retention.ms: 1209600000 } }
    messages:
      OutboundEvent:
        bindings:
          kafka: { key: { type: string, title: requestId }, schemaIdLocation: payload }
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ../schemas/event.avsc }

  log:
    address: outbound-log
    description: One row for each movement of a copy. Drop repeats by `logId`.
    bindings:
      kafka: { partitions: 4, topicConfiguration: { retention.ms: -1 } }
    messages:
      LogRow:
        bindings:
          kafka: { key: { type: string, title: isbn }, schemaIdLocation: payload }
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ../schemas/log-row.avsc }

  outcomes:
    address: outbound-outcomes
    description: One row for each line of each attempt that has ended. Drop repeats by `outcomeId`.
    bindings:
      kafka: { partitions: 4, topicConfiguration: { retention.ms: -1 } }
    messages:
      OutcomeRow:
        bindings:
          kafka: { key: { type: string, title: requestId }, schemaIdLocation: payload }
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ../schemas/outcome-row.avsc }

  stockEvents:
    address: stock.events
    description: What became of each stock operation. Drop repeats by `eventId`.
    bindings:
      kafka: { partitions: 4, topicConfiguration: { retention.ms: 1209600000 } }
    messages:
      StockEvent:
        bindings:
          kafka: { key: { type: string, title: isbn }, schemaIdLocation: payload }
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ../schemas/stock-event.avsc }

  levels:
    address: stock.levels
    description: The free copies of each book, condition and warehouse, in all and by grade. Keep the highest `version` of each key.
    bindings:
      kafka: { partitions: 4, topicConfiguration: { cleanup.policy: [compact], min.compaction.lag.ms: 3600000 } }
    messages:
      StockLevel:
        bindings:
          kafka: { key: { type: string, title: isbn/condition/warehouse }, schemaIdLocation: payload }
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ../schemas/stock-level.avsc }

  deadLetters:
    address: outbound.dead-letters
    description: Input records that could not be used. Drop repeats by `id`.
    bindings:
      kafka: { partitions: 4, topicConfiguration: { retention.ms: 1209600000, max.message.bytes: 8388608 } }
    messages:
      DeadLetter:
        bindings:
          kafka: { key: { type: string, title: id }, schemaIdLocation: payload }
        payload:
          schemaFormat: application/vnd.apache.avro+json;version=1.9.0
          schema: { $ref: ../schemas/dead-letter.avsc }

operations:
  receiveCommands: { action: receive, channel: { $ref: '#/channels/commands' } }
  receiveStock: { action: receive, channel: { $ref: '#/channels/stock' } }
  receiveCallbacks: { action: receive, channel: { $ref: '#/channels/callbacks' } }
  sendEvents: { action: send, channel: { $ref: '#/channels/events' } }
  sendLog: { action: send, channel: { $ref: '#/channels/log' } }
  sendOutcomes: { action: send, channel: { $ref: '#/channels/outcomes' } }
  sendStockEvents: { action: send, channel: { $ref: '#/channels/stockEvents' } }
  sendLevels: { action: send, channel: { $ref: '#/channels/levels' } }
  sendDeadLetters: { action: send, channel: { $ref: '#/channels/deadLetters' } }
