#!/usr/bin/env bash
# Runs every check on a checkout that is set up: the linter, the type checker, the tests, then each gate.
# Arguments choose among them: `static`, `tests`, or a gate's script. One that fails or hangs doesn't stop the rest.
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- static tests scripts/test-*.sh

# A check has no terminal on which sudo could ask for a password, so the programs that gates name are installed first.
programs=$(for check in "$@"; do
  [ ! -f "$check" ] || sed -n 's|.*bash scripts/setup\.sh \([a-z0-9 +-]*\).*|\1|p' "$check"
done)
[ -z "$programs" ] || bash scripts/setup.sh $programs

run() {
  case "$1" in
    static) npm run --silent lint && npm run --silent typecheck && npm run --silent docs -- --check ;;
    tests)
      node scripts/limit.mjs 30 node --import tsx --test --test-reporter=spec --test-concurrency=2 \
        --test-timeout=300000 ./*/tests/*.test.ts
      ;;
    *) node scripts/limit.mjs 15 bash "$1" ;;
  esac
}

trap 'exit 130' INT
failed=''
for check in "$@"; do
  echo "== $check"
  started=$SECONDS
  run "$check" || failed="$failed $check"
  echo "== $check took $((SECONDS - started)) s"
done
if [ -n "$failed" ]; then
  echo "Failed:$failed" >&2
  exit 1
fi
echo 'All checks passed.'
