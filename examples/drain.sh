#!/bin/sh
# Drains the topic "disk": each subject is a folder, and the report is how full its disk is.
# It prints only when something is wrong, so cron sends mail only then:
#
#   */5 * * * * /path/to/drain.sh
#
# It is safe for two copies to run at once, because each directive is leased to only one of them.
set -eu
PATH=$PATH:$HOME/go/bin:$HOME/.local/bin:/usr/local/bin # cron's PATH has none of these

while claim=$(irin claim --topic disk --export --quiet) || { ended=$?; false; }; do
  eval "$claim" # sets IRIN_ID and IRIN_HANDLE
  # The subject is somebody else's text: quote it, and never let it be a flag.
  subject=$(irin outbox show --json | jq -r .envelope.scope.subject)
  if report=$(df -Ph -- "$subject" 2>&1); then
    irin outbox ack --report "$report" >/dev/null
  else
    # Without a delay, this loop would claim the directive again at once and use up its attempts.
    irin outbox nack --reason "$report" --delay 10m >&2
  fi
done
[ "$ended" -eq 4 ] || exit "$ended" # status 4 means that the outbox is empty
