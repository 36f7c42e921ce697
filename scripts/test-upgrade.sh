#!/usr/bin/env bash
# Builds the released commit, makes a home with it, and opens all of that with this build.
set -euo pipefail
cd "$(dirname "$0")/.."
released=2f161497994a11919c33244d260ee3747cc8d2e2

if ! git cat-file -e "$released^{commit}" 2>/dev/null; then
  echo "SKIPPED: the upgrade gate needs commit $released. In a shallow clone, run \`git fetch --unshallow\`."
  exit 0
fi
source_directory=$(mktemp -d)
trap 'rm -rf "$source_directory"' EXIT
git archive "$released" | tar -x -C "$source_directory"
ln -s "$PWD/node_modules" "$source_directory/node_modules"
(cd "$source_directory" && node scripts/build.mjs)

RELEASED_USHER=$source_directory/dist/usher.cjs \
  node --import tsx --test --test-reporter=spec cli/tests/gates/upgrade.gate.ts
