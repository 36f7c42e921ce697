#!/usr/bin/env bash
# The import rules hold, and the check fails on a copy in which each is broken.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD

node scripts/imports.mjs

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
for part in bus library harness cli; do mkdir "$copy/$part" && cp -R "$part/src" "$copy/$part/"; done
cp package.json "$copy/"
ln -s "$root/node_modules" "$copy/node_modules"
cd "$copy"

plant() { echo "import '$2';" >"$1/planted.ts"; }
plant bus/src/features/web node:fs
plant bus/src/features/share ../../store/store.ts
plant bus/src/team pino
plant bus/src/host '#cli/terminal/cli-error.ts'
# A lower layer imports a higher one.
plant bus/src/ports ../team/names.ts
plant bus/src/broker ../features/mail/index.ts
# A feature reaches past another's index, and two features import each other.
plant bus/src/features/tasks ../mail/inbox.ts
plant bus/src/features/mail ../rooms/index.ts
plant harness/src/inside node:child_process
plant harness/src ../../library/src/planted.ts
plant library/src '#bus/features/mail/index.ts'

if report=$(node "$root/scripts/imports.mjs" 2>&1); then
  echo 'The check passed a tree that breaks the rules.' >&2
  exit 1
fi
for file in $(find bus library harness -name planted.ts); do
  grep -F "Not allowed: $file" <<<"$report" | sed 's/^Not allowed/Caught, as planted/' || {
    echo "The check missed $file: $report" >&2
    exit 1
  }
done
