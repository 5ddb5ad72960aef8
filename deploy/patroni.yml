# Patroni 4 or later, for three machines of which any one may be lost. docs/postgresql.md explains it.
#
# Give each machine its own name and addresses. The passwords come from the variables
# PATRONI_SUPERUSER_PASSWORD and PATRONI_REPLICATION_PASSWORD.
scope: lockstock
name: pg1

restapi:
  # Whoever reaches this address can order a failover, so keep it on a private network.
  listen: pg1:8008
  connect_address: pg1:8008

etcd3:
  hosts: [pg1:2379, pg2:2379, pg3:2379]

# The watchdog resets a primary whose Patroni hangs, before another machine can be promoted.
watchdog:
  mode: required

bootstrap:
  initdb: [data-checksums]
  # Patroni reads this section only for a new cluster. Change a running one with `patronictl edit-config`.
  dcs:
    # A commit waits for one standby. A standby is promoted only if it can prove that it has every commit.
    # Patroni sets synchronous_standby_names itself, so do not set it.
    synchronous_mode: quorum
    synchronous_node_count: 1
    # With no standby left, commits wait. Without this, the primary would go on alone.
    synchronous_mode_strict: true
    # A former primary is never promoted before it has caught up with its successor's writes.
    check_timeline: true
    # The quorum already rules out a standby that lacks commits. The default of 1 MiB would also rule out
    # healthy standbys under load, and leave the cluster with no primary.
    maximum_lag_on_failover: 1099511627776
    ttl: 20
    loop_wait: 2
    retry_timeout: 8
    postgresql:
      use_pg_rewind: true
      parameters:
        wal_keep_size: 512MB
      pg_hba:
        - host all all samenet scram-sha-256
        - host replication replicator samenet scram-sha-256

postgresql:
  listen: pg1:5432
  connect_address: pg1:5432
  data_dir: /var/lib/postgresql/lockstock
  bin_dir: /usr/lib/postgresql/17/bin
  authentication:
    superuser:
      username: postgres
    replication:
      username: replicator
  # A former primary that cannot be rewound is copied afresh.
  remove_data_directory_on_rewind_failure: true
  remove_data_directory_on_diverged_timelines: true
