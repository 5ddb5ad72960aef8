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
# The version makes sure that what is sold is what was paid for, even if another tab has edited the cart since.
# If the cart expired during the payment, `late` still sells it, unless the units have gone to somebody else.
version=$(jq .version <<<"$answer")
unsure="paid, but not confirmed as sold: lockstock stock reservation commit $order --late --if-version $version"
answer=$(call "$cart/commit" -H "If-Match: $version" -d late=true) || fail "$unsure"
case $(jq -r '.status // .state' <<<"$answer") in
    committed) echo "$order is sold" ;;
    409 | 412) fail "paid, but not sold, so give the money back: $(jq -r .detail <<<"$answer")" ;;
    *) fail "$unsure" ;;
esac
