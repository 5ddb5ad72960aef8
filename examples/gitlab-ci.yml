# Holds a lock for the whole of a job. The job's image needs `lockstock`.
# Set LOCKSTOCK_URL, and LOCKSTOCK_API_KEY (masked), as CI/CD variables.
.lockstock:
  variables:
    # Each job, parallel copy and retry has an id of its own, and after_script knows it too.
    LOCKSTOCK_TOKEN: gitlab-$CI_SERVER_HOST-$CI_JOB_ID
    LOCK_WAIT: 20m
    # Nothing renews the lease, so it is longer than the job's timeout.
    LOCK_TTL: 65m
  timeout: 1h
  before_script:
    - lockstock acquire "$LOCK_NAME" --ttl "$LOCK_TTL" --wait "$LOCK_WAIT" > /dev/null
  after_script:
    - lockstock release "$LOCK_NAME"

deploy:
  extends: .lockstock
  variables:
    LOCK_NAME: deploy
  script:
    - ./deploy.sh
