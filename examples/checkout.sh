#!/bin/bash
# Holds a cart while the customer pays, then sells it or puts it back:
#   checkout.sh order-1042 '[{"sku":"mug","amount":2}]' ./charge-card.sh
# The order's number is the cart's id, so running it again never takes the stock twice, for as long as the service
# keeps orders (--keep-orders).
set -euo pipefail
order=$1 items=$2
shift 2
cart=${LOCKSTOCK_URL:?}/reservations/$(jq -rn --arg id "$order" '$id | @uri')

# Prints the answer. Every call here is safe to retry. After retries curl has printed each answer, and the last counts.
call() {
    curl -sS --retry 3 --max-time 10 "$@" ${LOCKSTOCK_API_KEY:+-H "Authorization: Bearer $LOCKSTOCK_API_KEY"} | jq -s last
}
fail() {
    echo "$1" >&2
    exit 1
}

answer=$(call -X PUT "$cart" -d "{\"items\":$items,\"ttl\":\"15m\"}")
case $(jq -r .state <<<"$answer") in
    held) ;;
    committed) echo "$order was sold already"; exit ;;
    cancelled) fail "$order was given up; start a new order" ;;
    *) fail "$(jq -r '"\(.code): \(.detail)"' <<<"$answer")" ;;
esac

if ! "$@"; then
    call -X DELETE "$cart" >/dev/null
    fail "payment failed; the cart is back on sale"
fi
# If the cart expired during the payment, `late` still sells it, unless the units have gone to somebody else.
answer=$(call "$cart/commit" -d late=true) || fail "paid, but not confirmed as sold: commit $order again"
jq -e '.state == "committed"' <<<"$answer" >/dev/null || fail "paid, but not sold: $(jq -r .detail <<<"$answer")"
echo "$order is sold"
