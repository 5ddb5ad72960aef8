#!/bin/bash
# Posts freezes, overrides, evictions and halts to a webhook that takes {"text": …}, such as Slack's:
#   WEBHOOK_URL=https://chat.example/hooks/… post-to-chat.sh
# A read key is enough. It resumes after an outage of the service, but misses what happens while it does not run.
set -euo pipefail
: "${WEBHOOK_URL:?}"

# Names and reasons are other people's text, so they must neither become links nor call everyone.
message='select(.type != "granted" or .freeze)
    | [if .type == "granted" then "overrode" else .type end, .name, .freeze // .reason, .owner, .note,
       (.actor // empty | "by \(.)"), (select(.type == "frozen") | "from \(.starts_at) until \(.expires_at)")]
    | map(select(. != null and . != "")) | join(" · ")
    | {text: (gsub("&"; "&amp;") | gsub("<"; "&lt;") | gsub(">"; "&gt;") | gsub("@"; "@\u200b"))}'

lockstock events --follow --json --type frozen,lifted,granted,evicted,halted,resumed |
    jq --unbuffered -c "$message" |
    while read -r body; do
        # The URL is a secret, so it is kept off the command line.
        curl -sS --fail --retry 5 --retry-connrefused --max-time 10 -o /dev/null -H 'Content-Type: application/json' \
            --data-binary "$body" -K - <<< "url = \"$WEBHOOK_URL\"" || echo "not posted: $body" >&2
    done
