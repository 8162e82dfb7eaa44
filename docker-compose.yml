# `make up` writes the secrets to .env and starts this. `make cluster` adds Dask.

x-penchant: &penchant
  build: .
  init: true
  environment:
    PENCHANT_DATABASE_URL: postgresql://penchant:${POSTGRES_PASSWORD:?run make up}@postgres:5432/penchant
    PENCHANT_REDIS_URL: redis://:${REDIS_PASSWORD:?run make up}@redis:6379
    PENCHANT_ADMIN_KEY: ${PENCHANT_ADMIN_KEY:?run make up}
    PENCHANT_RETRAIN_EVERY: ${PENCHANT_RETRAIN_EVERY:-3600}
    PENCHANT_CORS_ORIGINS: ${PENCHANT_CORS_ORIGINS:-}
    PENCHANT_DASK_SCHEDULER: ${PENCHANT_DASK_SCHEDULER:-}

x-dask: &dask
  build: .
  init: true
  profiles: [cluster]
  entrypoint: [dask]
  restart: unless-stopped

x-after-migrations: &after-migrations
  migrate:
    condition: service_completed_successfully
  redis:
    condition: service_healthy

services:
  migrate:
    <<: *penchant
    command: [migrate]
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *penchant
    command: [serve, --no-worker, --host, 0.0.0.0, --port, "8000"]
    depends_on: *after-migrations
    restart: unless-stopped
    ports:
      - ${PENCHANT_BIND:-127.0.0.1}:${PENCHANT_PORT:-8000}:8000
    volumes:
      - api:/data
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/ready')"]
      interval: 10s
      timeout: 10s
      start_period: 60s

  worker:
    <<: *penchant
    command: [worker]
    depends_on: *after-migrations
    restart: unless-stopped
    volumes:
      - worker:/data
    healthcheck:
      test: [CMD, penchant, worker, --check]
      interval: 15s
      timeout: 15s
      start_period: 60s

  # Dask has no passwords and runs whatever it is sent, so its ports are never published.
  dask-scheduler:
    <<: *dask
    command: [scheduler, --no-dashboard, --host, 0.0.0.0, --port, "8786"]
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8786))"]
      interval: 10s

  dask-worker:
    <<: *dask
    command: [worker, "tcp://dask-scheduler:8786", --no-dashboard, --nthreads, "1", --memory-limit, "0"]
    depends_on:
      dask-scheduler:
        condition: service_healthy
    deploy:
      replicas: ${DASK_WORKERS:-2}

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: penchant
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that sets the database up answers on its socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, penchant]
      interval: 3s
      retries: 20

  # No volume: the worker publishes again whatever Redis loses.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run make up}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make up}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 3s
      retries: 20

volumes:
  api:
  worker:
  postgres:
