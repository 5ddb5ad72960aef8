#!/bin/bash
# A write that the database refuses once a later holder has written:
#   lockstock run prices -- fenced-write.sh shop.db 1299
# with the table
#   CREATE TABLE prices (sku TEXT PRIMARY KEY, cents BIGINT NOT NULL, fence BIGINT NOT NULL DEFAULT 0);
# A lease cannot stop a write that was already on its way when its sender stalled. The fence can.
set -euo pipefail
database=$1 cents=$2
[[ $cents =~ ^[0-9]+$ && $LOCKSTOCK_FENCE =~ ^[0-9]+$ ]] || { echo "not a whole number" >&2; exit 2; }

changed=$(sqlite3 "$database" "
    UPDATE prices SET cents = $cents, fence = $LOCKSTOCK_FENCE
    WHERE sku = 'mug' AND fence <= $LOCKSTOCK_FENCE;
    SELECT changes();")
[ "$changed" = 1 ] || { echo "refused: a later holder has written" >&2; exit 74; }
