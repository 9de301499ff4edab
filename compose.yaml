# Kafka, TDengine and one worker, for a trial on one machine. Every port is on loopback.
#
#   docker compose up --build --detach
#   docker compose run --rm worker history-writer simulate --vehicles 100 --frames 10000
#   docker compose run --rm worker history-writer show --since 1h
name: history-writer

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 30s
      timeout: 30s
      start_period: 2m
      start_interval: 2s

  topic:
    image: apache/kafka:4.1.1
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic vehicle.raw --partitions 6
    depends_on:
      kafka: {condition: service_healthy}

  tdengine:
    image: tdengine/tdengine:3.3.5.8
    # The data folder records the server's name, so the name must outlive the container.
    hostname: tdengine
    ports: ["127.0.0.1:6041:6041"]
    volumes: ["tdengine:/var/lib/taos"]
    environment:
      TAOS_FQDN: tdengine
      TAOS_FIRST_EP: tdengine
      TAOS_TELEMETRY_REPORTING: 0
      TAOS_CRASH_REPORTING: 0
    healthcheck:
      test: curl --fail --silent http://localhost:6041/-/ping
      interval: 30s
      start_period: 2m
      start_interval: 2s

  worker:
    build: .
    ports: ["127.0.0.1:9464:9464"]
    environment:
      KAFKA_BROKERS: kafka:19092
      KAFKA_TOPICS: vehicle.raw
      KAFKA_GROUP_ID: history-writer
      TDENGINE_URL: ws://tdengine:6041
      TDENGINE_DATABASE: vehicle
    depends_on:
      topic: {condition: service_completed_successfully}
      tdengine: {condition: service_healthy}
    # Longer than HISTORY_SHUTDOWN_TIMEOUT_MS, so that the last flush can finish.
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  kafka:
  tdengine:
