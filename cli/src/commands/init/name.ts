import { existsSync } from 'node:fs';
import { Home } from '../../session/home.ts';
import { isSameFile, loadTeamRecords } from '../../session/team-lookup.ts';
import { CliError } from '../../terminal/cli-error.ts';

/** Chooses a name for the new team file `file` that no other file's stored team has. */
export async function chooseTeamName(
  requestedName: string | undefined,
  defaultName: string,
  file: string,
): Promise<{ team: string; notes: string[] }> {
  // `usher up` reports a store that can't be read.
  const records = await loadTeamRecords(Home.fromEnvironment()).catch(() => []);
  const findOwner = (name: string) => records.find((record) => record.team === name && !isSameFile(record.file, file));
  const name = requestedName ?? defaultName;
  const owner = findOwner(name);
  if (!owner) return { team: name, notes: [] };

  const conflict = `The name "${name}" belongs to the team of ${owner.file}.`;
  if (requestedName !== undefined) {
    if (existsSync(owner.file)) throw new CliError(`${conflict} Give --team another name.`);
    return { team: name, notes: [`${conflict} That file is gone. Take the team over with \`usher up --moved\`.`] };
  }
  let suffix = 2;
  while (findOwner(`${name}-${suffix}`)) suffix++;
  const note = `${conflict} If that team moved here, write \`team: ${name}\` and run \`usher up --moved\`.`;
  return { team: `${name}-${suffix}`, notes: [note] };
}
