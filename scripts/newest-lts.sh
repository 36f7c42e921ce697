#!/usr/bin/env bash
# Runs the checks on the newest LTS of Node, which it takes from npm. Arguments choose among them, as for check.sh.
# SQLite's addon fits one Node only, so they run in a copy of the checkout, which is kept for the next time.
set -euo pipefail
cd "$(dirname "$0")/.."
version=26.15.1
root=$PWD/.cache/node-$version

if [ ! -x "$root/node_modules/.bin/node" ]; then
  mkdir -p "$root"
  echo '{"allowScripts": {"node": true}}' >"$root/package.json"
  npm install --prefix "$root" --no-audit --no-fund --loglevel=error "node@$version"
fi
# An addon is compiled against this Node's own headers, whichever ones npm has been told to use.
headers=$(find "$root/node_modules" -type d -path '*/include/node' -prune | head -n 1)
export PATH=$root/node_modules/.bin:$PATH npm_config_nodedir=${headers%/include/node}

mkdir -p "$root/checkout"
git -C "$root/checkout" init --quiet
# The upgrade gate builds a released commit, so the copy borrows this repository's objects.
git rev-parse --path-format=absolute --git-path objects >"$root/checkout/.git/objects/info/alternates"
find "$root/checkout" -mindepth 1 -maxdepth 1 ! -name .git ! -name node_modules ! -name .cache -exec rm -rf {} +
node scripts/copy-checkout.mjs "$root/checkout"
cd "$root/checkout"
[ "$(node --version)" = "v$version" ]
echo "On Node $version"
bash scripts/setup.sh
bash scripts/check.sh "$@"
