# Each alert stays quiet at first, and then fires.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - series: up{job="lockstock",instance="a"}
        values: 1x9 0x10
    alert_rule_test:
      - { alertname: LockstockDown, eval_time: 11m }
      - alertname: LockstockDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: critical, job: lockstock, instance: a }
            exp_annotations:
              summary: Prometheus cannot reach an instance, or its key was refused.
              runbook: docs/runbook.md#a-store-outage

  - interval: 1m
    input_series:
      - series: lockstock_store_errors_total{job="lockstock",instance="a",kind="unavailable"}
        values: 0 0 5x7 10+60x10
    alert_rule_test:
      - { alertname: LockstockStoreFailing, eval_time: 4m }
      - alertname: LockstockStoreFailing
        eval_time: 14m
        exp_alerts:
          - exp_labels: { severity: critical, job: lockstock, instance: a }
            exp_annotations:
              summary: Calls to the store keep failing. The instance's log says why.
              runbook: docs/runbook.md#a-store-outage

  - interval: 1m
    input_series:
      - series: lockstock_store_rollbacks_total{job="lockstock",instance="a"}
        values: 0x9 1x10
    alert_rule_test:
      - { alertname: LockstockStoreWentBack, eval_time: 9m }
      - alertname: LockstockStoreWentBack
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, job: lockstock }
            exp_annotations:
              summary: The store has lost writes that it had acknowledged.
              runbook: docs/runbook.md#a-halted-store

  - interval: 1m
    input_series:
      - series: lockstock_lock_damage_total{job="lockstock",instance="a"}
        values: 0x9 1x10
    alert_rule_test:
      - { alertname: LockstockLockDamaged, eval_time: 9m }
      - alertname: LockstockLockDamaged
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: critical, job: lockstock }
            exp_annotations:
              summary: A lock's record cannot be read, so nobody can take that lock.
              runbook: docs/runbook.md#a-stuck-lock

  - interval: 1m
    input_series:
      - series: lockstock_oldest_hold_seconds{job="lockstock",instance="a"}
        values: 6900+60x20
      # Every instance reports the same figure, which must give one alert.
      - series: lockstock_oldest_hold_seconds{job="lockstock",instance="b"}
        values: 6900+60x20
    alert_rule_test:
      - { alertname: LockstockLongHold, eval_time: 9m }
      - alertname: LockstockLongHold
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, job: lockstock }
            exp_annotations:
              summary: A lock has been held for over two hours.
              runbook: docs/runbook.md#a-stuck-lock

  - interval: 1m
    input_series:
      - series: lockstock_oldest_wait_seconds{job="lockstock",instance="a"}
        values: 1500+60x20
      # Every instance reports the same figure, which must give one alert.
      - series: lockstock_oldest_wait_seconds{job="lockstock",instance="b"}
        values: 1500+60x20
    alert_rule_test:
      - { alertname: LockstockLongWait, eval_time: 9m }
      - alertname: LockstockLongWait
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, job: lockstock }
            exp_annotations:
              summary: A waiter has been in a queue for over half an hour.
              runbook: docs/runbook.md#a-stuck-lock

  - interval: 1m
    input_series:
      - series: lockstock_lock_expiries_total{job="lockstock",instance="a"}
        values: 0x4 2x4 10+10x10
    alert_rule_test:
      - { alertname: LockstockLeasesExpiring, eval_time: 9m }
      - alertname: LockstockLeasesExpiring
        eval_time: 13m
        exp_alerts:
          - exp_labels: { severity: warning, job: lockstock }
            exp_annotations:
              summary: Holders are dying, or their ttl is too short.
              runbook: docs/runbook.md#a-stuck-lock

  - interval: 1m
    input_series:
      - series: lockstock_refusals_total{job="lockstock",instance="a",code="overloaded"}
        values: 0x4 9+9x15
    alert_rule_test:
      - { alertname: LockstockOverloaded, eval_time: 8m }
      - alertname: LockstockOverloaded
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, job: lockstock, instance: a }
            exp_annotations:
              summary: An instance keeps answering 429. The answer names the limit.
              runbook: docs/runbook.md#overload

  - interval: 1m
    input_series:
      - series: lockstock_store_halted{job="lockstock",instance="a"}
        values: 0x4 1x4
    alert_rule_test:
      - { alertname: LockstockStoreHalted, eval_time: 4m }
      - alertname: LockstockStoreHalted
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, job: lockstock }
            exp_annotations:
              summary: The store has lost writes, and grants and sells nothing until it is resumed.
              runbook: docs/runbook.md#a-halted-store

  - interval: 1m
    input_series:
      - series: lockstock_clock_steps_total{job="lockstock",instance="a"}
        values: 0x4 1x4
    alert_rule_test:
      - { alertname: LockstockClockStepped, eval_time: 4m }
      - alertname: LockstockClockStepped
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, job: lockstock }
            exp_annotations:
              summary: The store's clock has jumped.
              runbook: docs/runbook.md#a-clock-that-jumped

  - interval: 1m
    input_series:
      - series: lockstock_upkeep_failures_total{job="lockstock",instance="a"}
        values: 0x4 1x4
    alert_rule_test:
      - { alertname: LockstockUpkeepFailing, eval_time: 4m }
      - alertname: LockstockUpkeepFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, job: lockstock }
            exp_annotations:
              summary: Leases or reservations that have run out cannot be cleared. The log says why.
              runbook: docs/runbook.md#a-stuck-lock
