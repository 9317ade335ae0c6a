#!/bin/sh
# Lets a coding agent review the git repository that you are in, and prints its report:
#
#   ANTHROPIC_API_KEY=... review.sh claude [ITS FLAGS]
#
# The agent is claude, codex, gemini, opencode or one of your own presets. It works in a copy of the
# repository, so it can run the tests. It never holds your key, and reaches only its model.
set -eu
agent=${1:?give the name of an agent}
shift
cd "$(git rev-parse --show-toplevel)"

# Allow one attempt, since each costs money. A separate topic keeps other workers from claiming the job.
row=$(irin submit --json --topic review --ceiling 10m --silence 2m --max-attempts 1 \
  --budget 1000000 --budget-unit tokens --job "Review the last commit." --subject . \
  --return-expectation "Each fault, with its file and line.")
id=$(printf '%s\n' "$row" | jq -r .id)

irin run --id "$id" --agent "$agent" --workspace -- "$@" >&2
irin outbox result "$id"
