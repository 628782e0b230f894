# The API, two workers, PostgreSQL and Redis. docs/deployment.md says how to make the three secrets.
name: recsys-plugin

x-settings: &settings
  RECSYS_DATABASE_URL: postgresql://recsys:${POSTGRES_PASSWORD:?set it in .env}@postgresql/recsys
  RECSYS_BROKER_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  # These pass through from .env when they are set there.
  RECSYS_ALLOW_HOSTS:
  RECSYS_DEVICE:
  RECSYS_ENCODER:
  RECSYS_LOG_READS:
  RECSYS_PEOPLE_MODEL:
  RECSYS_PEOPLE_PHOTOS:
  RECSYS_SHOPPER_PHOTOS:
  RECSYS_SHOPPER_DAYS:
  RECSYS_STOREFRONT_RATE:
  RECSYS_TRUSTED_PROXIES:

x-plugin: &plugin
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgresql: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  api:
    <<: *plugin
    environment:
      <<: *settings
      RECSYS_ADMIN_KEY: ${RECSYS_ADMIN_KEY:?set it in .env}
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["index:/data"]
    stop_grace_period: 30s

  worker:
    <<: *plugin
    command: [worker]
    deploy: { replicas: 2 }
    environment:
      <<: *settings
      OMP_NUM_THREADS: ${WORKER_THREADS:-2} # the workers share this machine's cores
    volumes: ["models:/models"] # only a download cache
    stop_grace_period: 2m
    healthcheck:
      test: [CMD, recsys-plugin, status, --worker]
      interval: 60s
      timeout: 30s
      start_period: 1m

  postgresql:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: recsys
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, recsys]
      interval: 5s
      start_period: 30s

  # It saves nothing to disk: the database says what is due, so a lost message is sent again.
  redis:
    image: redis:7
    user: redis
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

volumes:
  database:
  index:
  models:
