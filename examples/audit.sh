#!/bin/sh
# Audits a bundle on a machine with no store, lists what it holds, and writes report.html:
#
#   audit.sh for-audit log.pub kept.checkpoint
#
# The owner makes the bundle with `irin chain bundle`. The key and the checkpoints must be ones that you
# had before: those in the bundle prove nothing. The exit status is 6 if it does not verify. A bundle
# that verifies shows what was ordered and delivered, but not that the work was done.
set -eu
bundle=${1:?give the bundle} key=${2:?give the log key} kept=${3:?give the checkpoints that you kept}

irin chain verify "$bundle" --key "$key" --checkpoint "$kept"

# With --chain, any command that only reads works on the bundle.
irin key list --chain "$bundle" --key "$key"
irin outbox list --chain "$bundle" --key "$key"
irin report --chain "$bundle" --key "$key" --checkpoint "$kept" -o report.html

# It has passed, so the next bundle must begin with this one's chain. A bare chain file has no checkpoint.
if [ -f "$bundle/next.checkpoint" ]; then
  cat "$bundle/next.checkpoint" >>"$kept"
fi
