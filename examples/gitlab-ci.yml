# Deploys the default branch: one pipeline at a time, and never an older one after a newer one.
# The jobs' image needs `lockstock`. Set LOCKSTOCK_URL as a CI/CD variable. No secret is stored: see keys.toml.
#
# An ID token lasts until its job's `timeout`, so each job has one. The lock is taken on the line that deploys. In an
# inherited before_script it would be lost, without a word, as soon as a job had a before_script of its own.
deploy:
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $ROLLBACK_TO == null
  environment: production
  timeout: 1h
  id_tokens:
    LOCKSTOCK_ID_TOKEN:
      aud: lockstock
  script:
    - >-
      LOCKSTOCK_API_KEY="$LOCKSTOCK_ID_TOKEN" lockstock run "prod:$CI_PROJECT_PATH:deploy"
      --sequence "$CI_PIPELINE_IID" --ttl 2m --wait 30m --note "$CI_COMMIT_SHA" -- ./deploy.sh

# Passes the queue and any freeze. Its sequence turns the older pipelines away, so none deploys over it afterwards.
# The ID token names the environment, and only `hotfix` may pass a freeze. Make that one a protected environment.
hotfix:
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $ROLLBACK_TO == null
      when: manual
      allow_failure: true
  environment: hotfix
  timeout: 1h
  id_tokens:
    LOCKSTOCK_ID_TOKEN:
      aud: lockstock
  script:
    - >-
      LOCKSTOCK_API_KEY="$LOCKSTOCK_ID_TOKEN" lockstock run "prod:$CI_PROJECT_PATH:deploy" --override-freeze
      --sequence "$CI_PIPELINE_IID" --ttl 2m --wait 30m --note "hotfix $CI_COMMIT_SHA" -- ./deploy.sh

# Start a new pipeline with ROLLBACK_TO set to a commit or a tag. It has the highest number, so the rollback sticks.
rollback:
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $ROLLBACK_TO != null
  environment: hotfix
  timeout: 1h
  id_tokens:
    LOCKSTOCK_ID_TOKEN:
      aud: lockstock
  variables:
    GIT_DEPTH: "0"
  script:
    - git checkout --quiet --detach "$ROLLBACK_TO"
    - >-
      LOCKSTOCK_API_KEY="$LOCKSTOCK_ID_TOKEN" lockstock run "prod:$CI_PROJECT_PATH:deploy" --override-freeze
      --sequence "$CI_PIPELINE_IID" --ttl 2m --wait 30m --note "rollback to $ROLLBACK_TO" -- ./deploy.sh
