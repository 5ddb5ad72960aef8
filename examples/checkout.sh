#!/bin/bash
# Holds a basket while the customer pays, then sells it or puts it back:
#   checkout.sh order-1042 '[{"sku":"mug","amount":2}]' ./charge-card.sh
# Running it again for the same order never takes the stock twice.
set -euo pipefail
order=$1 items=$2
shift 2

# Prints the answer, or fails with the problem's detail. Every call here is safe to retry.
call() {
    local answer
    answer=$(curl -sS --retry 3 --max-time 10 "${LOCKSTOCK_URL:?}$1" "${@:2}" \
        ${LOCKSTOCK_API_KEY:+-H "Authorization: Bearer $LOCKSTOCK_API_KEY"}) || return
    # After retries, curl has printed every answer. The last one counts.
    jq -es 'last | if .code then "\(.code): \(.detail)\n" | halt_error(1) else . end' <<<"$answer"
}

reservation=$(call /reservations -H "Idempotency-Key: $order" -d "{\"items\":$items,\"ttl\":\"15m\"}")
id=$(jq -r .id <<<"$reservation")
case $(jq -r .state <<<"$reservation") in
    held) ;;
    committed) echo "$order was sold already"; exit ;;
    *) echo "$order was given up; start a new order" >&2; exit 1 ;;
esac

if ! "$@"; then
    call "/reservations/$id" -X DELETE >/dev/null
    echo "payment failed; the basket is back on sale" >&2
    exit 1
fi
# If the reservation expired during the payment, the units may have gone to somebody else.
call "/reservations/$id/commit" -X POST >/dev/null ||
    { echo "paid, but not confirmed as sold: check reservation $id, and refund if it expired" >&2; exit 1; }
echo "$order is sold"
