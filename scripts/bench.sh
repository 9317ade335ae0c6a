#!/usr/bin/env bash
# Measures the irin and irind on PATH beside their peers. `scripts/bench.sh -h` lists flags and rows.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

# The harness writes stores and calls irind with this checkout's code, so it is built each time.
CGO_ENABLED=0 go build -C "$root/scripts/bench" -o "$root/bin/irin-bench" .
exec "$root/bin/irin-bench" "$@"
