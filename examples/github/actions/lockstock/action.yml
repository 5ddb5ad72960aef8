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
  history:
    description: How long the lock's events are kept
    default: 30d
  sequence:
    description: A rising number, such as github.run_number. The step fails if a higher one waits or was granted
    default: ""
  priority:
    description: From -100 to 100. Higher waits ahead of lower
    default: ""
  override-freeze:
    description: true to take the lock despite a freeze. Needs an admin key
    default: ""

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
        HISTORY: ${{ inputs.history }}
        SEQUENCE: ${{ inputs.sequence }}
        PRIORITY: ${{ inputs.priority }}
        OVERRIDE_FREEZE: ${{ inputs.override-freeze }}
      run: |
        # A random token for each job: matrix jobs and re-runs share the run's id.
        if [ -z "${LOCKSTOCK_JOB_TOKEN:-}" ]; then
          LOCKSTOCK_JOB_TOKEN=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
          echo "::add-mask::$LOCKSTOCK_JOB_TOKEN"
          echo "LOCKSTOCK_JOB_TOKEN=$LOCKSTOCK_JOB_TOKEN" >> "$GITHUB_ENV"
        fi
        answer=$RUNNER_TEMP/lockstock.json
        fences=${LOCKSTOCK_JOB_FENCES:-'{}'}
        # Posts to the lock's path plus $1, and prints the status and the problem's code.
        post() {
          : > "$answer"
          status=$(curl -sS --max-time 30 -X POST -o "$answer" -w '%{http_code}' \
            -H "Lock-Token: $LOCKSTOCK_JOB_TOKEN" ${API_KEY:+-H "Authorization: Bearer $API_KEY"} \
            "${URL%/}/locks/$(jq -rn 'env.NAME | @uri')$1" "${@:2}") || status=000
          echo "$status:$(jq -r '.code // empty' "$answer" 2> /dev/null)"
        }
        detail() { jq .detail "$answer" 2> /dev/null || true; }
        fail() { echo "::error::$1 $(detail)"; exit "${2:-1}"; }
        # Keeps this lock's fence for the release step.
        save_fence() {
          echo "LOCKSTOCK_JOB_FENCES=$(jq -c --argjson fence "$1" '.[env.NAME] = $fence' <<< "$fences")" >> "$GITHUB_ENV"
        }

        case $ACTION in
          acquire)
            save_fence null
            fields=(--data-urlencode "ttl=$TTL" --data-urlencode "history=$HISTORY"
              --data-urlencode "owner=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
              ${SEQUENCE:+--data-urlencode "sequence=$SEQUENCE"} ${PRIORITY:+--data-urlencode "priority=$PRIORITY"}
              ${OVERRIDE_FREEZE:+--data-urlencode "override_freeze=$OVERRIDE_FREEZE"})
            # The first request does not wait, so that the log says at once why the job does.
            wait=(-d wait=0) said=
            while :; do
              case $(post "" "${fields[@]}" "${wait[@]}") in
                200:*) break ;;
                409:lock_busy | 409:frozen) ;;
                000:* | 408:* | 429:* | 50[234]:*) sleep 1 ;;
                409:outdated) fail "A newer run goes instead." 76 ;;
                *) fail "Refused." ;;
              esac
              left=$((WAIT_SECONDS - SECONDS))
              ((left > 0)) || fail "Not granted in time."
              [ "$(detail)" = "$said" ] || echo "Waiting: $(detail)"
              said=$(detail) wait=(-d "wait=$((left > 20 ? 20 : left))s" -d keep_place=30s)
            done
            jq -r '.warnings[]? | "::warning::" + tojson' "$answer"
            fence=$(jq -e .fence "$answer")
            save_fence "$fence"
            echo "fence=$fence" >> "$GITHUB_OUTPUT"
            ;;
          release)
            fence=$(jq '.[env.NAME] // empty' <<< "$fences")
            result=$(post /release ${fence:+-d "fence=$fence"} -H "Idempotency-Key: $RANDOM-$RANDOM" \
              --retry 3 --retry-connrefused)
            # A job that never got the lock may have no place to give up either.
            [[ $result == 200: || ($result == 410:not_held && -z $fence) ]] || fail "Not released."
            ;;
          *) fail "The action is acquire or release." ;;
        esac
