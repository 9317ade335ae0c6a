#!/usr/bin/env bash
# A tour of irin in a temporary store. It fails if any step does not end as it should.
set -euo pipefail

scripts=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
servers=
trap '[[ -z $servers ]] || kill "$servers"; rm -rf "$work"' EXIT
cd "$work"
unset "${!IRIN_@}"
export IRIN_DIR=store

heading() { printf '\n== %s\n' "$1"; }

# show LINE [STATUS] prints a line of shell, runs it, and checks its exit status.
show() {
  local status=0
  printf '\n$ %s\n' "$1"
  eval "$1" 2>&1 || status=$?
  if ((status != ${2:-0})); then
    echo "demo: that ended with status $status, not ${2:-0}" >&2
    exit 1
  fi
}

cat >reply.md <<'REPLY'
The alarm looks real, so I suggest a look at the disk.

```json
{
  "schema": "irin.directive.proposal.v1",
  "authority": "recommend",
  "verdict": "Act",
  "in_response_to": "alarm-17",
  "rationale": "The disk alarm fired twice in an hour.",
  "job": "Report how full the root disk is.",
  "stop_condition": "The figure is known.",
  "return_expectation": "The percentage in use.",
  "scope": {"tenant": "acme", "subject": "host-3", "allowed_actions": ["read", "report"]}
}
```
REPLY
sed 's/"report"]/"delete"]/' reply.md >greedy.md

heading 'Make a store'
show 'irin init --tenant acme'

heading 'A model that asks for too much is refused'
show 'irin propose greedy.md' 3

heading 'A sound proposal is signed, claimed and delivered'
show 'irin propose reply.md | irin sign | irin chain append'
# shellcheck disable=SC2016 # show expands it
show 'eval "$(irin outbox claim --export)"'
show 'irin outbox heartbeat && irin outbox ack --report "disk is at 61%"'
show 'irin chain verify'

heading 'An auditor takes the log key and a checkpoint now, and keeps them'
show 'irin key show log --pem > log.pub; irin chain checkpoint > kept.checkpoint'

heading 'A command does a job as a confined hand'
show 'irin submit --job "Count the lines of the reply." --subject reply.md'
id=$(irin outbox list --status staged | awk 'NR == 2 { print $1 }')
if irin doctor >/dev/null 2>&1; then
  show "irin run -- sh -c 'wc -l <\"\$IRIN_SUBJECT\"; cat store/keys/log.pem; touch here; exit 0'"
  show "irin runs log $id"
  # shellcheck source=scripts/demo-agent.sh
  source "$scripts/demo-agent.sh"
  show 'irin runs list'
else
  echo 'Skipped: no hand can be confined on this machine, and "irin doctor" says why.'
fi

heading 'Later the auditor is handed a bundle, and holds it to what they kept'
show 'irin chain bundle for-audit'
show 'irin chain verify for-audit --key log.pub --checkpoint kept.checkpoint'

heading 'A copy that was tampered with is caught'
show "sed 's/61%/16%/' store/chain.jsonl > tampered.jsonl"
show 'irin chain verify tampered.jsonl --key log.pub' 6
