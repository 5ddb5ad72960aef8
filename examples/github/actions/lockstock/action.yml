name: Lockstock
description: Takes or releases a lock that spans the steps of one job. Needs curl and jq.

inputs:
  action:
    description: acquire or release
    default: acquire
  url:
    description: The service's address
    required: true
  api-key:
    description: A key with the write role
    default: ""
  name:
    description: The lock
    required: true
  ttl:
    description: The lease. Nothing renews it, so make it longer than the job's timeout
    default: 65m
  wait-seconds:
    description: How long to wait for the lock
    default: "1200"

outputs:
  fence:
    description: A number greater than that of every earlier grant of this lock
    value: ${{ steps.lock.outputs.fence }}

runs:
  using: composite
  steps:
    - id: lock
      shell: bash
      env:
        ACTION: ${{ inputs.action }}
        URL: ${{ inputs.url }}
        API_KEY: ${{ inputs.api-key }}
        NAME: ${{ inputs.name }}
        TTL: ${{ inputs.ttl }}
        WAIT_SECONDS: ${{ inputs.wait-seconds }}
      run: |
        # A random token for each job: matrix jobs and re-runs share the run's id.
        if [ -z "${LOCKSTOCK_JOB_TOKEN:-}" ]; then
          LOCKSTOCK_JOB_TOKEN=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
          echo "::add-mask::$LOCKSTOCK_JOB_TOKEN"
          echo "LOCKSTOCK_JOB_TOKEN=$LOCKSTOCK_JOB_TOKEN" >> "$GITHUB_ENV"
        fi
        answer=$RUNNER_TEMP/lockstock.json
        lock() {
          curl -sS --max-time 30 -o "$answer" -w '%{http_code}' "${URL%/}/locks/$(jq -rn 'env.NAME | @uri')" \
            -H "Lock-Token: $LOCKSTOCK_JOB_TOKEN" ${API_KEY:+-H "Authorization: Bearer $API_KEY"} "$@" || true
        }
        fail() { echo "::error::$1 $(jq .detail "$answer" 2> /dev/null)"; exit 1; }

        case $ACTION in
          acquire)
            owner=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID
            while left=$((WAIT_SECONDS - SECONDS)); do
              poll=$((left > 20 ? 20 : left > 0 ? left : 0))
              case $(lock -d "ttl=$TTL" -d "wait=${poll}s" -d keep_place=30s --data-urlencode "owner=$owner") in
                200) break ;;
                000 | 409 | 429 | 50[234]) ((SECONDS < WAIT_SECONDS)) || fail "Not granted in time." ;;
                *) fail "Refused." ;;
              esac
              sleep 1
            done
            echo "fence=$(jq .fence "$answer")" >> "$GITHUB_OUTPUT"
            ;;
          release)
            [ "$(lock -X DELETE --retry 3 -H "Idempotency-Key: $RANDOM$RANDOM")" = 200 ] || fail "Not released."
            ;;
          *) fail "The action is acquire or release." ;;
        esac
