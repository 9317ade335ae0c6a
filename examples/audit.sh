#!/bin/sh
# Audits a chain on a machine with no store, lists what it holds, and writes report.html:
#
#   audit.sh chain.jsonl log.pub checkpoint.txt
#
# Get the key from the log's owner, and use a checkpoint that you kept yourself. The exit status is 6
# if the chain does not verify. A chain that verifies shows what was ordered and delivered, but not
# that the work was done.
set -eu
chain=${1:?give the chain} key=${2:?give the log key} checkpoint=${3:?give a checkpoint}

irin chain verify "$chain" --key "$key" --checkpoint "$checkpoint"

# With --chain, any command that only reads works on the file.
irin key list --chain "$chain" --key "$key"
irin outbox list --chain "$chain" --key "$key"
irin report --chain "$chain" --key "$key" --checkpoint "$checkpoint" -o report.html
