#!/bin/bash
# One deploy at a time, with curl alone: deploy-with-curl.sh ./deploy.sh
# Nothing renews the lease, so it must be longer than the slowest deploy.
set -euo pipefail

token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
lock() {
    curl -s --max-time 30 -o /dev/null -w '%{http_code}' "${LOCKSTOCK_URL:?}/locks/deploy" \
        -H "Lock-Token: $token" ${LOCKSTOCK_API_KEY:+-H "Authorization: Bearer $LOCKSTOCK_API_KEY"} "$@" || true
}
# Frees the lock, or the place in its queue.
trap 'lock -X DELETE --retry 3 >/dev/null' EXIT
# A trapped signal waits for the deploy to end, so the lock is never freed under it.
trap 'exit 1' INT TERM HUP

# With its own token and keep_place, a request that a proxy cuts costs nothing: the next one resumes its place.
while status=$(lock -d ttl=30m -d wait=20s -d keep_place=30s --data-urlencode "owner=$HOSTNAME"); do
    case $status in
        200) break ;;
        000 | 409 | 429 | 50[234]) ((SECONDS < 20 * 60)) || { echo "not granted in time" >&2; exit 75; } ;;
        *) echo "refused with status $status" >&2; exit 69 ;;
    esac
    sleep 1
done

"$@"
