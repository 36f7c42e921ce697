import type { Environment } from '#bus/ports/host.ts';

/** The variables that configure the user's account, the dynamic linker, Node and its TLS trust. */
const RUNTIME_VARIABLE = new RegExp(
  `^(${[
    'PATH|HOME|USER|LOGNAME|TMPDIR|TZ|LANG|LC_[A-Z]+',
    '(LD|DYLD|NIX_LD)_LIBRARY_PATH|LD_PRELOAD|NIX_LD|MALLOC_ARENA_MAX|UV_THREADPOOL_SIZE|UV_USE_IO_URING',
    'NODE_(OPTIONS|PATH|V8_COVERAGE|EXTRA_CA_CERTS|USE_SYSTEM_CA)|SSL_CERT_(FILE|DIR)|OPENSSL_CONF',
  ].join('|')})$`,
);

/** The part of `env` that a background daemon inherits. It outlives the team that starts it, so it gets no key. */
export function filterDaemonEnvironment(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => RUNTIME_VARIABLE.test(name)));
}
