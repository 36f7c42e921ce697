#!/usr/bin/env bash
# Makes a checkout ready to run: system programs, npm packages, and the build.
# With arguments, it only installs those of the named programs that are missing.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin:/sbin

package_for() {
  case "$1" in
    bwrap) echo bubblewrap ;;
    rg) echo ripgrep ;;
    g++) [ "$manager" = apt-get ] || [ "$manager" = apk ] && echo g++ || echo gcc-c++ ;;
    redis-server) [ "$manager" = apt-get ] && echo redis-server || echo redis ;;
    ssh) case $manager in apt-get | apk) echo openssh-client ;; pacman) echo openssh ;; *) echo openssh-clients ;; esac ;;
    cc) echo gcc ;;
    ps) case $manager in dnf | pacman) echo procps-ng ;; *) echo procps ;; esac ;;
    systemd-analyze) echo systemd ;;
    *) echo "$1" ;;
  esac
}

# Installs those of the named programs that are missing.
need() {
  local program manager sudo='' missing=() packages=()
  for program in "$@"; do command -v "$program" >/dev/null || missing+=("$program"); done
  [ ${#missing[@]} -gt 0 ] || return 0
  for manager in apt-get dnf zypper pacman apk ''; do command -v "$manager" >/dev/null && break; done
  if [ -z "$manager" ]; then
    echo "Missing: ${missing[*]}. Install with your system's package manager, then run this again." >&2
    exit 1
  fi
  for program in "${missing[@]}"; do packages+=("$(package_for "$program")"); done
  [ "$(id -u)" = 0 ] || sudo=sudo
  if [ -n "$sudo" ] && ! command -v sudo >/dev/null; then
    echo "Missing: ${missing[*]}, and there is no sudo. As root, install ${packages[*]} with $manager, then run this again." >&2
    exit 1
  fi
  echo "Installing ${packages[*]} with ${sudo:+sudo }$manager" >&2
  case "$manager" in
    apt-get)
      $sudo apt-get update -qq
      $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
      ;;
    dnf | zypper) $sudo "$manager" install -y "${packages[@]}" ;;
    pacman) $sudo pacman -S --needed --noconfirm "${packages[@]/gcc-c++/gcc}" ;;
    apk) $sudo apk add "${packages[@]}" ;;
  esac >&2
}

if [ $# -gt 0 ]; then
  need "$@"
  exit
fi

if ! node -e 'process.exit(process.versions.node.localeCompare("20.19", "en", { numeric: true }) < 0 ? 1 : 0)'; then
  echo "usher needs Node 20.19 or later, and this is $(node --version)." >&2
  exit 1
fi
need git ps
# The demo and roles with `sandbox: none` run without bubblewrap, so a failed installation is not fatal.
if [ "$(uname)" = Linux ] && ! (need bwrap); then
  echo 'Continuing without bubblewrap. No sandboxed role can run until it is installed.' >&2
fi

# SQLite's addon is built for one Node version, so that is part of what was installed.
stamp=node_modules/.usher-installed
wanted="$(git hash-object package-lock.json) $(node --version)"
if [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
  echo 'Installing npm packages. SQLite may have to be compiled, which takes a minute or two.' >&2
  # In steps, so that only a failure of the addons is put down to a missing compiler.
  npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error >&2
  addons() { JOBS=max npm rebuild better-sqlite3 esbuild msgpackr-extract --ignore-scripts=false --loglevel=error >&2; }
  if type python3 make g++ >/dev/null 2>&1; then
    addons
  elif ! addons 2>/dev/null; then
    need python3 make g++
    addons
  fi
  echo "$wanted" >"$stamp"
fi
npm run --silent build
