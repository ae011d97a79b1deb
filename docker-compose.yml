# cp .env.example .env, fill in its three secrets, then: docker compose up --build --detach --wait
name: wixlib

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local # rotates, so logs cannot fill the disk

# Each `wixlib` command applies pending migrations as it starts, one at a time under a database lock.
x-wixlib: &wixlib
  <<: *service
  build: .
  init: true
  cap_drop: [ALL]
  volumes: ["data:/data"]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  environment:
    WIXLIB_SECRET_KEY: ${WIXLIB_SECRET_KEY:?set it in .env to the output of openssl rand -hex 32}
    WIXLIB_DATABASE_URL: postgres://wixlib:${POSTGRES_PASSWORD}@postgres:5432/wixlib
    WIXLIB_REDIS_URL: redis://:${REDIS_PASSWORD}@redis:6379/0
    WIXLIB_ALIVE_FILE: /tmp/alive
    # A variable with no value is passed through if .env sets it.
    WIXLIB_URL:
    WIXLIB_PROXIES:
    WIXLIB_LOG_LEVEL:
    WIXLIB_LEASE_SECONDS:
    WIXLIB_S3_BUCKET:
    WIXLIB_S3_ENDPOINT:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_DEFAULT_REGION:
    WIXLIB_MTURK_MODE:
    WIXLIB_MTURK_KEY_ID:
    WIXLIB_MTURK_SECRET_KEY:
    WIXLIB_MTURK_ENDPOINT:
    WIXLIB_MTURK_WORKER_SITE:
    WIXLIB_PROLIFIC_TOKEN:
    WIXLIB_PROLIFIC_PROJECT:
    WIXLIB_PROLIFIC_ENDPOINT:
    WIXLIB_PROLIFIC_WORKER_SITE:

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 2m

x-worker: &worker
  <<: *wixlib
  healthcheck:
    <<: *health
    # A worker touches the file while it is connected to Redis, and the scheduler whenever it publishes.
    test: ["CMD-SHELL", "find /tmp/alive -mmin -2 | grep -q ."]

services:
  web:
    <<: *wixlib
    command: wixlib serve --host 0.0.0.0 --port 8000
    ports: ["${WEB_ADDRESS:-127.0.0.1:8000}:8000"]
    ulimits:
      nofile: 65536 # every participant keeps a connection open
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - from http.client import HTTPConnection as C; c = C('127.0.0.1:8000'); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)

  # A service for each queue, so that payments and imports never wait behind training.
  payments:
    <<: *worker
    command: wixlib worker --queue payments

  # `nice` has no effect across containers, so cpu_shares gives the web service priority.
  imports:
    <<: *worker
    command: wixlib worker --queue imports
    cpu_shares: 512

  training:
    <<: *worker
    command: wixlib worker --queue training
    cpu_shares: 128

  beat:
    <<: *worker
    command: wixlib worker --beat

  postgres:
    <<: *service
    image: postgres:17-bookworm
    command: postgres --port=5432 --max_connections=200
    shm_size: 256mb
    environment:
      POSTGRES_USER: wixlib
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env to the output of openssl rand -hex 32}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      # Over TCP, because on first start the image runs a temporary server on the Unix socket only.
      test: ["CMD-SHELL", "pg_isready --host 127.0.0.1 --port 5432 --username wixlib"]

  # No persistence: the database holds all job state, and the sweep resends lost messages.
  redis:
    <<: *service
    image: redis:7-bookworm
    command: ["redis-server", "--port", "6379", "--save", "", "--requirepass", "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env to the output of openssl rand -hex 32}
    healthcheck:
      <<: *health
      test: ["CMD-SHELL", "redis-cli -p 6379 ping | grep -q PONG"]

volumes:
  data:
  postgres:
