#!/bin/bash
# One deploy at a time, and never an older one after a newer, with curl alone:
#   LOCK_NAME=prod:acme/shop:deploy LOCK_SEQUENCE=$BUILD_NUMBER deploy-with-curl.sh ./deploy.sh
# A hotfix or a rollback is a new build, with the next number. To pass a freeze it sets LOCK_OVERRIDE_FREEZE=true.
# If the lock is lost, the whole process group is killed: the deploy, this script and a script that called it.
set -euo pipefail

[[ ${LOCK_NAME:?name the lock after the repository} =~ ^[A-Za-z0-9:/._-]+$ ]] ||
    { echo "LOCK_NAME may have only letters, digits and : / . _ -" >&2; exit 2; }
lock=${LOCKSTOCK_URL:?}/locks/${LOCK_NAME//\//%2F}
answer=$(mktemp)
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
curl=(curl -sS --max-time 30 -X POST -H "Lock-Token: $token"
    ${LOCKSTOCK_API_KEY:+-H "Authorization: Bearer $LOCKSTOCK_API_KEY"})
fields=(-d ttl=2m -d history=90d --data-urlencode "owner=${LOCKSTOCK_OWNER:-$HOSTNAME}"
    ${LOCK_SEQUENCE:+--data-urlencode "sequence=$LOCK_SEQUENCE"}
    ${LOCK_NOTE:+--data-urlencode "note=$LOCK_NOTE"}
    ${LOCK_PRIORITY:+--data-urlencode "priority=$LOCK_PRIORITY"}
    ${LOCK_OVERRIDE_FREEZE:+--data-urlencode "override_freeze=$LOCK_OVERRIDE_FREEZE"})
request='' renewer='' interrupted='' fence='' said='' wait=(-d wait=0)

# Prints a string or a number of the answer.
field() {
    local string='"'$1'":"(([^"\\]|\\.)*)"' number='"'$1'":([0-9]+)' body
    body=$(< "$answer")
    if [[ $body =~ $number || $body =~ $string ]]; then echo "${BASH_REMATCH[1]//\\\"/\"}"; fi
}
# Waits so many seconds. It fails sooner if the input ends, which is when the deploy and all its children are gone.
is_running_after() {
    local before=$SECONDS
    read -r -t "$1" || ((SECONDS - before >= $1 - 1))
}
renew() {
    trap '' INT TERM HUP
    local renewed=$SECONDS before status
    while is_running_after 3; do
        before=$SECONDS
        status=$("${curl[@]}" "$lock/renew" -d "fence=$fence" --max-time 6 -o /dev/null -w '%{http_code}') || true
        if [[ $status == 200 ]]; then
            renewed=$before
        elif [[ $status == 410 ]] || ((SECONDS - renewed > 90)); then
            echo "the lock is lost: stopping the deploy" >&2 || true
            kill -TERM 0
            if is_running_after 5; then kill -KILL 0; fi
            return
        fi
    done
}
# Frees the lock, or the place in its queue.
release() {
    local status=$?
    exec 9>&-
    # A deploy that was interrupted may leave children in mid-work. One that ended by itself may leave daemons.
    if [[ -n $interrupted ]] || ((status > 128)); then
        while kill -0 "$renewer" 2> /dev/null; do sleep 0.1; done
    fi
    [[ -z $request$renewer ]] || kill -KILL "$request$renewer" 2> /dev/null || true
    "${curl[@]}" "$lock/release" ${fence:+-d "fence=$fence"} -d "note=exit+status+$status" \
        -H 'Idempotency-Key: release' --retry 3 --retry-connrefused --fail -o /dev/null 2> /dev/null ||
        [[ -z $fence ]] || echo "not released: the lock was lost, or the service did not answer" >&2
    rm -f "$answer"
}
trap release EXIT
# A trapped signal ends `wait` at once, but lets the deploy finish, so the lock is never freed under it.
trap 'interrupted=yes; exit 1' INT TERM HUP

while :; do
    "${curl[@]}" "$lock" "${fields[@]}" "${wait[@]}" -w '\n%{http_code}' > "$answer" &
    request=$!
    if wait "$request"; then status=$(tail -n 1 "$answer"); else status=curl$?; fi
    request='' detail=$(field detail)
    case $status:$(field code) in
        200:*) break ;;
        409:lock_busy | 409:frozen) ;;
        # A connection that is refused, cut or slow may work next time. A bad certificate or URL will not.
        curl[567]:* | curl18:* | curl28:* | curl35:* | curl5[256]:* | 408:* | 429:* | 50[234]:*) sleep 1 ;;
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
exec 9> >(renew)
renewer=$!
LOCKSTOCK_FENCE=${fence:?} "$@"
