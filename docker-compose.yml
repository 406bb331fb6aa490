# docker compose up --detach --wait --scale worker=2
# The ports are normfusion's defaults, so commands on this machine need no settings.
name: normfusion

services:
  kafka:
    image: apache/kafka:4.3.2
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: ["CMD", "/opt/kafka/bin/kafka-broker-api-versions.sh", "--bootstrap-server", "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

  redis:
    image: redis:8.8
    restart: unless-stopped
    command: ["redis-server", "--appendonly", "yes", "--maxmemory-policy", "noeviction"]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s

  worker: &normfusion
    build: {context: ., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 15s
    environment: &servers
      NORMFUSION_KAFKA: kafka:19092
      NORMFUSION_REDIS: redis://redis:6379
    depends_on:
      kafka: {condition: service_healthy}
      redis: {condition: service_healthy}

  page:
    <<: *normfusion
    ports: ["127.0.0.1:8420:8420"]
    # Inside its container it listens on every address, so it needs a token.
    # Set NORMFUSION_HTTP_TOKEN, or read the one that it makes up with `docker compose logs page`.
    environment:
      <<: *servers
      NORMFUSION_HTTP_TOKEN: ${NORMFUSION_HTTP_TOKEN:-}
    entrypoint: ["sh", "-ec"]
    command:
      - |
        if [ -z "$$NORMFUSION_HTTP_TOKEN" ]; then
          NORMFUSION_HTTP_TOKEN=$$(python -c 'import secrets; print(secrets.token_urlsafe())')
          echo "The token is $$NORMFUSION_HTTP_TOKEN"
        fi
        exec normfusion serve --host 0.0.0.0
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8420/healthz')"]
      interval: 10s

volumes:
  kafka:
  redis:
