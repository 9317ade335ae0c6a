#!/bin/sh
# Lets a coding agent review the git repository that you are in, and prints its report:
#
#   API_KEY=... review.sh some-agent [ITS FLAGS]
#
# The agent must take its task on stdin and its key from API_KEY, and print as it works. It can read
# the repository but cannot change it. It has the network, so it can send what it reads to any address.
set -eu
: "${1:?give the command of the agent}" "${API_KEY:?set it to the key of the agent}"

# A subfolder or a linked worktree has its history elsewhere, and git needs all of it.
tree=$(git rev-parse --show-toplevel)
history=$(git rev-parse --path-format=absolute --git-common-dir)

# Allow one attempt, since each costs money. A separate topic keeps other workers from claiming the job.
row=$(irin submit --json --topic review --ceiling 10m --silence 2m --max-attempts 1 \
  --job "Review the last commit." --subject "$tree" \
  --return-expectation "Each fault, with its file and line.")
id=$(printf '%s\n' "$row" | jq -r .id)

irin run --id "$id" --stdin prompt --read "$tree" --read "$history" --net --env API_KEY -- "$@" >&2
irin outbox result "$id"
