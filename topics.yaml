# The topics that `outbound setup` creates. OUTBOUND_NAMESPACE puts "NAMESPACE." before each name.

# All topics but the changelog have the same count. It is read at the first setup; after that,
# `outbound repartition` changes it.
partitions: 4

# Every topic has these unless it says otherwise, so that no default of a broker can lose records or refuse ours.
config:
  cleanup.policy: delete
  retention.bytes: -1
  max.message.bytes: 1048588
  unclean.leader.election.enable: false

topics:
  # Public inputs. They take registry Avro or plain JSON.
  commands:
    name: outbound.commands
    schema: command.avsc
    config: { retention.ms: 1209600000 }
  stock:
    name: stock.received
    schema: stock-operation.avsc
    config: { retention.ms: 1209600000 }
  callbacks:
    name: platform.callbacks
    schema: platform-callback.avsc
    config: { retention.ms: 1209600000 }

  # Public outputs.
  events:
    name: outbound.events
    schema: event.avsc
    config: { retention.ms: 1209600000 }
  log:
    name: outbound-log
    schema: log-row.avsc
    config: { retention.ms: -1 }
  outcomes:
    name: outbound-outcomes
    schema: outcome-row.avsc
    config: { retention.ms: -1 }
  stockEvents:
    name: stock.events
    schema: stock-event.avsc
    config: { retention.ms: 1209600000 }
  levels:
    name: stock.levels
    schema: stock-level.avsc
    # A follower that is less than this behind has seen every change.
    config: { cleanup.policy: compact, min.compaction.lag.ms: 3600000 }
  deadLetters:
    name: outbound.dead-letters
    schema: dead-letter.avsc
    config: { retention.ms: 1209600000, max.message.bytes: 8388608 }

  # One inbox for each processor. Only the service may write to them. A repartition or a restore raises the epoch.
  requests:
    name: outbound.internal.{epoch}.requests
    schema: internal/requests.avsc
    config: &inbox { retention.ms: 1209600000, max.message.bytes: 8388608 }
  matching:
    name: outbound.internal.{epoch}.matching
    schema: internal/matching.avsc
    config: *inbox
  packing:
    name: outbound.internal.{epoch}.packing
    schema: internal/packing.avsc
    config: *inbox
  dispatch:
    name: outbound.internal.{epoch}.dispatch
    schema: internal/dispatch.avsc
    config: *inbox

  # Every committed step, as BSON. It holds addresses, so it is kept no longer than outbound.commands.
  changelog:
    name: outbound.internal.changelog
    partitions: 1
    config: { retention.ms: 1209600000, max.message.bytes: 8388608 }
