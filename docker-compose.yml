# PostgreSQL, the API and workers. Set POSTGRES_PASSWORD and RELATRIX_API_KEY, in the environment or in .env, then:
#   docker compose up --build --scale worker=3
# The three can then train one model together:
#   docker compose exec api relatrix train GRAPH --workers 3
name: relatrix

x-relatrix: &relatrix
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  env_file:
    - path: .env # every other RELATRIX_* and AWS_* setting
      required: false
  environment:
    # These three describe the container. In .env, RELATRIX_PORT is the port that is published.
    RELATRIX_HOST: 0.0.0.0
    RELATRIX_PORT: 8000
    RELATRIX_DATA_DIR: /data
    # Workers that share a training listen on the Compose network, and publish no port.
    RELATRIX_WORKER_ADDRESS: auto
    # The password goes apart from the URL, so that it may hold any character.
    RELATRIX_DATABASE_URL: ${RELATRIX_DATABASE_URL:-postgresql://relatrix@database/relatrix}
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a secret of your own}
    RELATRIX_API_KEY: ${RELATRIX_API_KEY:?set RELATRIX_API_KEY to a long random secret}
  volumes:
    - models:/data
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: relatrix
      POSTGRES_DB: relatrix
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a secret of your own}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "relatrix"]
      interval: 2s
      retries: 30

  api:
    <<: *relatrix
    command: ["serve", "--no-worker"]
    ports:
      - "${RELATRIX_PORT:-8000}:8000"

  worker:
    <<: *relatrix
    command: ["worker"]
    healthcheck:
      disable: true # a worker serves no HTTP; the API's /readyz counts the living ones

volumes:
  database:
  models:
