# Prometheus alert rules. Scrape every instance in a job named lockstock, with an API key of the role read.
# Fit the limits for holds, waits and expiries to your jobs. Test with: promtool test rules deploy/alerts.test.yml
groups:
  - name: lockstock
    rules:
      - alert: LockstockDown
        expr: up{job="lockstock"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot reach an instance, or its key was refused.
          runbook: docs/runbook.md#a-store-outage

      - alert: LockstockStoreFailing
        expr: sum by (job, instance) (rate(lockstock_store_errors_total[2m])) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: Calls to the store keep failing. The instance's log says why.
          runbook: docs/runbook.md#a-store-outage

      - alert: LockstockStoreHalted
        expr: max by (job) (lockstock_store_halted) > 0
        labels: { severity: critical }
        annotations:
          summary: The store has lost writes, and grants and sells nothing until it is resumed.
          runbook: docs/runbook.md#a-halted-store

      - alert: LockstockStoreWentBack
        expr: sum by (job) (increase(lockstock_store_rollbacks_total[15m])) > 0
        labels: { severity: critical }
        annotations:
          summary: The store has lost writes that it had acknowledged.
          runbook: docs/runbook.md#a-halted-store

      - alert: LockstockClockStepped
        expr: sum by (job) (increase(lockstock_clock_steps_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: The store's clock has jumped.
          runbook: docs/runbook.md#a-clock-that-jumped

      - alert: LockstockUpkeepFailing
        expr: sum by (job) (increase(lockstock_upkeep_failures_total[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Leases or reservations that have run out cannot be cleared. The log says why.
          runbook: docs/runbook.md#a-stuck-lock

      - alert: LockstockLockDamaged
        expr: sum by (job) (increase(lockstock_lock_damage_total[15m])) > 0
        labels: { severity: critical }
        annotations:
          summary: A lock's record cannot be read, so nobody can take that lock.
          runbook: docs/runbook.md#a-stuck-lock

      - alert: LockstockLongHold
        expr: max by (job) (lockstock_oldest_hold_seconds) > 2 * 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A lock has been held for over two hours.
          runbook: docs/runbook.md#a-stuck-lock

      - alert: LockstockLongWait
        expr: max by (job) (lockstock_oldest_wait_seconds) > 1800
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A waiter has been in a queue for over half an hour.
          runbook: docs/runbook.md#a-stuck-lock

      - alert: LockstockLeasesExpiring
        expr: sum by (job) (increase(lockstock_lock_expiries_total[15m])) > 10
        labels: { severity: warning }
        annotations:
          summary: Holders are dying, or their ttl is too short.
          runbook: docs/runbook.md#a-stuck-lock

      - alert: LockstockOverloaded
        expr: sum by (job, instance) (rate(lockstock_refusals_total{code="overloaded"}[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: An instance keeps answering 429. The answer names the limit.
          runbook: docs/runbook.md#overload
