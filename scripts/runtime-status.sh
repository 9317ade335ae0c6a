#!/usr/bin/env bash
# Says whether this machine's store opens, whether a producer holds it, and whether $IRIN_SERVER answers.
# It fails if the server does not answer or, when no server is named, if the store does not open.
set -euo pipefail

say() { printf '%-10s%s\n' "$1" "$2"; }

# The flags keep curl to the one address: no .curlrc, proxy, pattern or other protocol. It follows no redirect.
health() {
  curl --disable --noproxy '*' --globoff --proto =http,https --silent --show-error --max-time 10 \
    ${IRIN_CA_FILE:+--cacert "$IRIN_CA_FILE"} --url "${IRIN_SERVER%/}/healthz" 2>&1
}

failed=0
if status=$(IRIN_SERVER='' irin status 2>&1); then
  say store "opens, with $(sed -n 's/^records  *//p' <<<"$status") records"
  say producer "$(sed -n 's/^producer  *//p' <<<"$status")"
else
  say store "does not open: ${status%%$'\n'*}"
  say producer unknown
  failed=1
fi

if [[ -z ${IRIN_SERVER:-} ]]; then
  say server 'not asked: IRIN_SERVER is not set'
elif ! answer=$(health); then
  say server "does not answer: ${answer%%$'\n'*}"
  failed=1
elif [[ $answer != '{"ok":true}' ]]; then
  say server 'answers, but not as a healthy irind does'
  failed=1
else
  say server 'is alive, and its store opens'
  failed=0
fi

echo
echo 'Limit: a producer that died shows for up to 90 s more. This is no evidence of a paid call, of arming, or of any work done.'
exit "$failed"
