# A trial on one machine: docker compose -f deploy/compose.yaml up --wait
# The passwords are samples, so every port is published on loopback only.
name: driftline

x-postgres: &postgres
  image: postgres:17
  healthcheck:
    # Over TCP, which stays closed until the first-run scripts are done.
    test: [CMD-SHELL, "pg_isready --host=127.0.0.1 --username=$$POSTGRES_USER --dbname=$$POSTGRES_DB"]
    interval: 2s
    retries: 60

x-debezium: &debezium quay.io/debezium/connect:3.7.1.Final

services:
  crm:
    <<: *postgres
    command: [postgres, -c, wal_level=logical]
    environment:
      POSTGRES_DB: crm
      POSTGRES_USER: postgres
      POSTGRES_PASSWORD: postgres
    volumes:
      - crm:/var/lib/postgresql/data
      - ./compose/crm.sql:/docker-entrypoint-initdb.d/1-crm.sql:ro
      - ./heartbeat.sql:/docker-entrypoint-initdb.d/2-heartbeat.sql:ro
      - ./publication.sql:/docker-entrypoint-initdb.d/3-publication.sql:ro

  store:
    <<: *postgres
    environment:
      POSTGRES_DB: driftline
      POSTGRES_USER: driftline
      POSTGRES_PASSWORD: driftline
    volumes:
      - store:/var/lib/postgresql/data

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://kafka:9092,CONTROLLER://kafka:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/kafka/9092"]
      interval: 2s
      retries: 60

  connect:
    image: *debezium
    depends_on:
      crm: { condition: service_healthy }
      kafka: { condition: service_healthy }
    environment:
      BOOTSTRAP_SERVERS: kafka:9092
      GROUP_ID: connect
      CONFIG_STORAGE_TOPIC: connect-configs
      OFFSET_STORAGE_TOPIC: connect-offsets
      STATUS_STORAGE_TOPIC: connect-statuses
      CONNECT_CONFIG_STORAGE_REPLICATION_FACTOR: 1
      CONNECT_OFFSET_STORAGE_REPLICATION_FACTOR: 1
      CONNECT_STATUS_STORAGE_REPLICATION_FACTOR: 1
      CONNECT_CONFIG_PROVIDERS: env
      CONNECT_CONFIG_PROVIDERS_ENV_CLASS: org.apache.kafka.common.config.provider.EnvVarConfigProvider
      DEBEZIUM_PASSWORD: debezium
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://connect:8083/health"]
      interval: 3s
      retries: 100

  register-connector:
    # For its curl.
    image: *debezium
    depends_on:
      connect: { condition: service_healthy }
    entrypoint: [sh, /register.sh, "http://connect:8083", /connector.json]
    volumes:
      - ./compose/register.sh:/register.sh:ro
      - ./debezium-postgres.json:/connector.json:ro

  driftline:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    depends_on:
      store: { condition: service_healthy }
      register-connector: { condition: service_completed_successfully }
    entrypoint: [sh, /start.sh]
    environment:
      DRIFTLINE_CONFIG: /etc/driftline/driftline.toml
      LISTEN: 0.0.0.0:7410
      STORE_URL: postgres://driftline:driftline@store:5432/driftline
      CRM_URL: postgres://driftline:driftline@crm:5432/crm
      KAFKA_BROKERS: kafka:9092
    read_only: true
    volumes:
      - driftline:/var/lib/driftline
      - models:/var/cache/driftline
      - ./compose/start.sh:/start.sh:ro
      - ./driftline.toml:/etc/driftline/driftline.toml:ro
    ports: ["127.0.0.1:7410:7410"]
    stop_grace_period: 25s
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/7410"]
      interval: 2s
      retries: 60

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/driftline/alerts/rules.yaml:/etc/prometheus/rules.yaml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/staleness.json
    volumes:
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/driftline.yaml:ro
      - ../helm/driftline/dashboards:/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  crm:
  store:
  kafka:
  driftline:
  models:
