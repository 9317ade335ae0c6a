#!/usr/bin/env bash
# The producer's free path, end to end, in a temporary store. It fails if any step does.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset "${!IRIN_@}" "${!WATCH_@}" EXECUTION_MODE
export IRIN_DIR=store

# check WHAT STATUS TEXT COMMAND... passes if the command ends with STATUS, having printed TEXT.
check() {
  local output status=0
  output=$("${@:4}" 2>&1) || status=$?
  if [[ $status != "$2" || $output != *"$3"* ]]; then
    printf 'FAILED  %s\nwanted status %s and "%s", but got status %s and:\n%s\n' "$1" "$2" "$3" "$status" "$output" >&2
    exit 1
  fi
  printf 'ok  %s\n' "$1"
}

# dispatch VERB runs one round, whose council asks for that verb.
dispatch() {
  irin dispatch --once -- sed "s/VERB/$1/" proposal.json
}
verify_signature() { irin outbox list --json | irin verify --key store/keys/signer.pub; }

cat >proposal.json <<'PROPOSAL'
{
  "schema": "irin.directive.proposal.v1",
  "authority": "recommend",
  "verdict": "Act",
  "in_response_to": "disk-1",
  "rationale": "The disk alarm fired.",
  "job": "Report what fills the disk.",
  "stop_condition": "The largest folders are known.",
  "return_expectation": "A list of folders and sizes.",
  "scope": {"tenant": "acme", "subject": "host-3", "allowed_actions": ["VERB"]}
}
PROPOSAL

check 'a new store opens' 0 acme irin init --tenant acme
check 'a sentinel is loaded' 0 loaded irin sentinel add disk -- echo '{"id":"disk-1","reason":"91% full"}'
check 'a closed gate stops the producer' 3 gate_closed dispatch read

export WATCH_DISPATCHER_ENABLED=1 WATCH_PRODUCER_ENABLED=1 EXECUTION_MODE=LIVE WATCH_DISPATCHER_GATEWAY_KEY=none
check 'unarmed, it cannot reserve money' 3 not_armed dispatch read
check 'the charge is set to nothing' 0 'is 0' irin config set charge_unit 0
check 'the fence refuses a reply that asks for delete' 0 disallowed_verb dispatch delete
check 'a sound reply is signed and staged' 0 'answered by directive' dispatch read
check 'its signature verifies' 0 '' verify_signature
check 'nothing was spent' 0 '"today_micros":0,' irin spend --json
check 'the chain passes its audit' 0 '1 directive' irin chain verify

echo
echo 'Limit: the council was a script. This is no evidence of a paid call, of arming, or of any work done.'
