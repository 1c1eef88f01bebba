# The whole system for development, on the ports of `npm run stack` and reachable from this machine only.
name: book-outbound

x-outbound: &outbound
  build: .
  init: true
  environment:
    OUTBOUND_KAFKA_BROKERS: kafka:9092
    OUTBOUND_REGISTRY_URL: http://registry:8080/apis/ccompat/v7
    OUTBOUND_MONGO_URL: mongodb://mongodb:27017/?replicaSet=rs0
    OUTBOUND_REDIS_URL: redis://redis:6379
    OUTBOUND_HTTP_HOST: 0.0.0.0
    OUTBOUND_HTTP_PORT: 7400
    OUTBOUND_API_TOKEN: ${OUTBOUND_API_TOKEN:-local-development-token-not-a-secret}

x-checks: &checks
  interval: 10s
  timeout: 10s
  start_period: 2m

services:
  outbound:
    <<: *outbound
    command: [run, --simulate-platform]
    ports: ['127.0.0.1:7400:7400']
    stop_grace_period: 30s
    depends_on:
      setup: { condition: service_completed_successfully }
    healthcheck:
      <<: *checks
      test: [CMD, node, -e, "fetch('http://127.0.0.1:7400/readyz').then((r) => process.exit(r.ok ? 0 : 1))"]

  setup:
    <<: *outbound
    command: [setup]
    depends_on:
      kafka: { condition: service_healthy }
      registry-gateway: { condition: service_healthy }
      mongodb: { condition: service_healthy }
      redis: { condition: service_healthy }

  kafka:
    image: apache/kafka:4.4.0
    ports: ['127.0.0.1:19092:19092']
    volumes: ['kafka:/var/lib/kafka/data']
    environment:
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_NODE_ID: 1
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:19093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: CONTAINERS://:9092,HOST://:19092,CONTROLLER://localhost:19093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:9092,HOST://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: 'false'
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: 1
    healthcheck:
      <<: *checks
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, 'kafka:9092']

  registry:
    image: apicurio/apicurio-registry:3.3.3
    environment:
      # Kept in Kafka, schema ids live exactly as long as the records that name them.
      APICURIO_STORAGE_KIND: kafkasql
      APICURIO_KAFKASQL_BOOTSTRAP_SERVERS: kafka:9092
      APICURIO_RULES_GLOBAL_COMPATIBILITY: BACKWARD
      APICURIO_RULES_GLOBAL_VALIDITY: FULL
    depends_on:
      kafka: { condition: service_healthy }

  # Commands on the host default to /apis/ccompat/v6, which Apicurio 3 serves only as v7.
  registry-gateway:
    image: nginx:stable-alpine
    ports: ['127.0.0.1:18081:80']
    configs: [{ source: registry-gateway, target: /etc/nginx/conf.d/default.conf }]
    depends_on: [registry]
    healthcheck:
      <<: *checks
      test: [CMD, wget, -qO, /dev/null, 'http://127.0.0.1/apis/ccompat/v6/subjects']

  mongodb:
    image: mongo:8
    command: [--replSet=rs0, --bind_ip_all, --wiredTigerCacheSizeGB=1]
    ports: ['127.0.0.1:17017:27017']
    volumes: ['mongodb:/data/db']
    healthcheck:
      <<: *checks
      test:
        - CMD
        - mongosh
        - --quiet
        - --eval
        - |
          if (!db.hello().setName) rs.initiate({ _id: 'rs0', members: [{ _id: 0, host: 'mongodb:27017' }] });
          quit(db.hello().isWritablePrimary ? 0 : 1);

  redis:
    image: redis:8
    ports: ['127.0.0.1:16479:6379']
    volumes: ['redis:/data']
    healthcheck:
      <<: *checks
      test: [CMD, redis-cli, ping]

configs:
  registry-gateway:
    content: |
      server {
        listen 80;
        location /apis/ccompat/v6/ { proxy_pass http://registry:8080/apis/ccompat/v7/; }
        location / { proxy_pass http://registry:8080; }
      }

volumes:
  kafka:
  mongodb:
  redis:
