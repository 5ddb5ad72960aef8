#!/bin/sh
# Runs a command against whichever staging site is free: staging-pool.sh ./deploy-and-test.sh
# The first job creates the pool. Change its sites at any time with `lockstock pool set`.
lockstock pool get staging > /dev/null 2>&1
[ $? != 1 ] || lockstock pool set staging staging-0 staging-1 staging-2 > /dev/null || exit

# The single quotes leave $LOCKSTOCK_MEMBER for the inner shell, which starts once a site is held.
# shellcheck disable=SC2016
exec lockstock run --pool staging --wait 30m -- sh -c 'export SITE="$LOCKSTOCK_MEMBER"; exec "$@"' sh "$@"
