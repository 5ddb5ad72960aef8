#!/bin/sh
# Runs a command against whichever of three staging sites is free: staging-pool.sh ./deploy-and-test.sh
# The single quotes leave $LOCKSTOCK_SLOT for the inner shell, which starts once a slot is held.
# shellcheck disable=SC2016
exec lockstock run staging --slots 3 --wait 30m -- \
    sh -c 'export SITE="staging-$LOCKSTOCK_SLOT"; exec "$@"' sh "$@"
