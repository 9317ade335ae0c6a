#!/usr/bin/env bash
# Installs the agents that test/agents runs, outside the repository, and prints the folder of their programs.
set -euo pipefail

agents=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 opencode-ai@1.19.5)
prefix=${XDG_CACHE_HOME:-$HOME/.cache}/irin-ci/agents-$(echo "${agents[*]}" | cksum | cut -d' ' -f1)
export PATH=$prefix/bin:$PATH

if [[ ! -e $prefix/installed ]]; then
  if ! command -v npm >/dev/null || ! node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)'; then
    command -v micromamba >/dev/null || { echo "the agents need npm and Node.js 20 or later" >&2; exit 1; }
    micromamba create -y -q -p "$prefix" --override-channels -c conda-forge nodejs=22
  fi
  npm install --global --prefix "$prefix" --ignore-scripts --no-audit --no-fund "${agents[@]}"
  # These put the native programs in place. One also starts its agent, which may call home, so they get no network.
  for script in @anthropic-ai/claude-code/install.cjs opencode-ai/postinstall.mjs; do
    unshare --map-root-user --net node "$prefix/lib/node_modules/$script"
  done
  touch "$prefix/installed"
fi >&2
echo "$prefix/bin"
