# docker compose up --wait, then http://localhost:5625
# On PostgreSQL in place of Redis: docker compose --profile postgres up --wait lockstock-postgres
name: lockstock

services:
  lockstock: &lockstock
    build: .
    environment:
      LOCKSTOCK_REDIS_URL: redis://redis:6379
      # The port is published on loopback alone. Before you widen it, set LOCKSTOCK_API_KEY in place of this.
      LOCKSTOCK_ALLOW_ANONYMOUS: "true"
    ports:
      - 127.0.0.1:5625:5625
    depends_on:
      redis:
        condition: service_healthy
    healthcheck:
      test: [CMD, lockstock, ready, --retry-for, "0"]
      interval: 5s
      timeout: 8s
      retries: 3
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped

  redis:
    image: redis:8
    # A write is on disk before it is acknowledged, and no lock is ever evicted.
    command: [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction]
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s
      timeout: 3s
      retries: 10
    restart: unless-stopped

  lockstock-postgres:
    <<: *lockstock
    profiles: [postgres]
    environment:
      LOCKSTOCK_POSTGRES_URL: postgres://lockstock:lockstock@postgres/lockstock
      LOCKSTOCK_ALLOW_ANONYMOUS: "true"
    depends_on:
      postgres:
        condition: service_healthy

  # One server, whose port is not published. docs/postgresql.md says what it takes to survive the loss of a machine.
  postgres:
    image: postgres:17
    profiles: [postgres]
    environment:
      POSTGRES_USER: lockstock
      POSTGRES_PASSWORD: lockstock
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lockstock]
      interval: 5s
      timeout: 3s
      retries: 10
    restart: unless-stopped

volumes:
  redis:
  postgres:
