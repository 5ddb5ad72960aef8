#!/bin/sh
# Applies one OpenTofu or Terraform stack at a time, never an older commit after a newer, and not during a freeze:
#   opentofu.sh prod:acme/shop:network "$CI_PIPELINE_IID" -var-file=prod.tfvars
# Keep the backend's own state lock too. It guards the state file, and this guards the order.
set -eu
name=${1:?the name of the lock} sequence=${2:?the number of the pipeline}
shift 2
tofu=${TOFU:-tofu}

"$tofu" init -input=false
# The plan is made under the lock, so it cannot be stale. If the lock is lost, the long lease leaves tofu a minute
# between SIGTERM and SIGKILL, in which it saves its state.
exec lockstock run "$name" --sequence "$sequence" --wait 30m --ttl 5m --kill-after 1m -- \
    "$tofu" apply -input=false -auto-approve "$@"
