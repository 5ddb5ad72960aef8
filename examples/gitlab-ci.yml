# One deploy at a time, and never an older pipeline after a newer one. The job's image needs `lockstock`.
# Set LOCKSTOCK_URL, and LOCKSTOCK_API_KEY (masked), as CI/CD variables.
#
# The lock is taken on the line that deploys. In an inherited before_script it would be lost, without a word, as soon
# as a job had a before_script of its own. For several commands, use a script or `sh -ec '…'`.
deploy:
  script:
    - lockstock run deploy --wait 20m --history 30d --sequence "$CI_PIPELINE_IID" -- ./deploy.sh

# Passes the queue and any freeze. LOCKSTOCK_ADMIN_KEY is a protected, masked variable.
hotfix:
  when: manual
  script:
    - LOCKSTOCK_API_KEY="$LOCKSTOCK_ADMIN_KEY" lockstock run deploy --priority 100 --override-freeze -- ./deploy.sh
