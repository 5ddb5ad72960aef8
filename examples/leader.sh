#!/bin/bash
# Runs a service on one host at a time. Start this on every host, and the others stand by:
#   leader.sh shop:scheduler ./scheduler
# A leader that loses the lock is stopped before a standby starts, and then stands by itself. Have the service send
# $LOCKSTOCK_FENCE with its writes: see fenced-write.sh.
set -uo pipefail
name=${1:?the name of the lock}
shift
stopping=''
trap 'stopping=yes; kill -TERM "$run" 2> /dev/null' INT TERM HUP

while :; do
    # A standby takes over a minute after the leader dies. A shorter lease would not outlast a failover of the store.
    lockstock run "$name" --ttl 1m -- "$@" &
    run=$!
    # A trapped signal ends the wait, but the service may still be stopping.
    until wait "$run"; status=$?; ! kill -0 "$run" 2> /dev/null; do :; done
    # 74 is a lost lock, and 69 a service that cannot be reached.
    [[ -z $stopping && $status =~ ^(69|74)$ ]] || exit "$status"
    sleep 1
    [[ -z $stopping ]] || exit "$status"
done
