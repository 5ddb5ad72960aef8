#!/bin/bash
# One deploy at a time, and never an older one after a newer, with curl alone:
#   LOCK_SEQUENCE=$BUILD_NUMBER deploy-with-curl.sh ./deploy.sh
# A hotfix sets LOCK_PRIORITY=100 and, with an admin key, LOCK_OVERRIDE_FREEZE=true.
# Nothing renews the lease, so it must be longer than the slowest deploy.
set -euo pipefail

lock=${LOCKSTOCK_URL:?}/locks/deploy
answer=$(mktemp)
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
curl=(curl -s --max-time 30 -X POST -H "Lock-Token: $token"
    ${LOCKSTOCK_API_KEY:+-H "Authorization: Bearer $LOCKSTOCK_API_KEY"})
fields=(-d ttl=30m -d history=30d --data-urlencode "owner=${LOCKSTOCK_OWNER:-$HOSTNAME}"
    ${LOCK_SEQUENCE:+--data-urlencode "sequence=$LOCK_SEQUENCE"}
    ${LOCK_PRIORITY:+--data-urlencode "priority=$LOCK_PRIORITY"}
    ${LOCK_OVERRIDE_FREEZE:+--data-urlencode "override_freeze=$LOCK_OVERRIDE_FREEZE"})
request='' fence='' said='' wait=(-d wait=0)

# Prints a string or a number of the answer.
field() {
    local string='"'$1'":"(([^"\\]|\\.)*)"' number='"'$1'":([0-9]+)' body
    body=$(< "$answer")
    if [[ $body =~ $number || $body =~ $string ]]; then echo "${BASH_REMATCH[1]//\\\"/\"}"; fi
}
# Frees the lock, or the place in its queue.
release() {
    [[ -z $request ]] || kill "$request" 2> /dev/null || true
    "${curl[@]}" "$lock/release" ${fence:+-d "fence=$fence"} -H 'Idempotency-Key: release' \
        --retry 3 --retry-connrefused --fail -o /dev/null ||
        [[ -z $fence ]] || echo "not released: the lock was lost, or the service did not answer" >&2
    rm -f "$answer"
}
trap release EXIT
# A trapped signal ends `wait` at once, but lets the deploy finish, so the lock is never freed under it.
trap 'exit 1' INT TERM HUP

while :; do
    "${curl[@]}" "$lock" "${fields[@]}" "${wait[@]}" -w '\n%{http_code}' > "$answer" &
    request=$!
    if wait "$request"; then status=$(tail -n 1 "$answer"); else status=000; fi
    request='' detail=$(field detail)
    case $status:$(field code) in
        200:*) break ;;
        409:lock_busy | 409:frozen) ;;
        000:* | 408:* | 429:* | 50[234]:*) sleep 1 ;;
        409:outdated) echo "$detail" >&2; exit 76 ;;
        *) echo "refused with status $status: $detail" >&2; exit 69 ;;
    esac
    # The last sentence is advice for a caller that does not wait.
    detail=${detail%. *}
    [[ $detail == "$said" ]] || echo "waiting: ${detail:-no answer}" >&2
    ((SECONDS < 20 * 60)) || { echo "not granted in time" >&2; exit 75; }
    # With keep_place, a request that a proxy cuts costs nothing: the next one resumes at the same place.
    said=$detail wait=(-d wait=20s -d keep_place=30s)
done

fence=$(field fence)
LOCKSTOCK_FENCE=${fence:?} "$@"
