import { delimiter, isAbsolute, join } from 'node:path';
import { escapeControlCharacters } from '#bus/protocol/control-characters.ts';
import { HEAP_FLAG, MALLOC_ARENA_MAX } from '../../daemon/build.ts';
import { DIST, Home } from '../../session/home.ts';
import { CliError } from '../../terminal/cli-error.ts';

/** Quotes `text` for a systemd unit file, where `%` starts a specifier even inside quotes. */
function quoteUnitWord(text: string): string {
  if (/[\n\t]/.test(text) || escapeControlCharacters(text) !== text) {
    throw new CliError(`${JSON.stringify(text)} has a control character, which a unit file can't contain. Rename it.`);
  }
  return `"${text.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`;
}

/**
 * Returns a unit that runs the daemon with the teams of `teamFile` and `otherFiles`. It uses absolute paths, because a
 * service doesn't inherit the shell's environment.
 */
export function buildServiceUnit(teamFile: string, otherFiles: readonly string[]): string {
  const also = otherFiles.length > 0 ? ['--also', ...otherFiles] : [];
  // In a command's arguments, `$` would start a variable.
  const args = [HEAP_FLAG, join(DIST, 'usher.cjs'), 'up', '--foreground', '--file', teamFile, ...also].map((word) =>
    quoteUnitWord(word).replaceAll('$', '$$$$'),
  );
  const path = new Set(process.env.PATH?.split(delimiter).filter((directory) => isAbsolute(directory)));
  return `# Save as ~/.config/systemd/user/usher.service, then: systemctl --user enable --now usher
[Unit]
Description=usher, the broker for teams of AI agents

[Service]
Type=exec
ExecStart=${quoteUnitWord(process.execPath)} ${args.join(' ')}
Environment=${quoteUnitWord(`USHER_HOME=${Home.fromEnvironment().path}`)}
Environment=${quoteUnitWord(`PATH=${[...path].join(delimiter)}`)}
Environment=${quoteUnitWord(`MALLOC_ARENA_MAX=${MALLOC_ARENA_MAX}`)}
# For variables that the team file names, such as keys. \`usher login\` needs none.
EnvironmentFile=-%E/usher/environment
# Only the daemon gets SIGTERM, so that it can stop its agents' runs gracefully.
KillMode=mixed
Restart=on-failure
RestartSec=5

[Install]
WantedBy=default.target`;
}
