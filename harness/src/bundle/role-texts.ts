import { readFile, stat } from 'node:fs/promises';
import { basename, extname, join } from 'node:path';
import type { RoleSpec } from '#bus/ports/launcher.ts';
import { getErrorMessage, Refusal } from '#bus/protocol/errors.ts';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';

export interface Skill {
  name: string;
  text: string;
  /** On the host, if the skill is a folder, whose other files a role with a shell can use. */
  folder?: string;
}

/** What the human wrote for a role. */
export interface RoleTexts {
  persona?: string;
  skills: Skill[];
}

/** A small file that a person saved, as text. */
export async function readTextFile(path: string, limit: number): Promise<string> {
  const stats = await stat(path);
  if (!stats.isFile()) throw new Error('it is not a file');
  if (stats.size > limit) throw new Error(`it takes more than the ${limit} bytes that there is room for`);
  const { legacyHookDecode } = await import('@exodus/bytes/encoding-lite.js');
  return legacyHookDecode(await readFile(path))
    .replace(/\r\n?/g, '\n')
    .trim();
}

export async function readRoleTexts({ persona, skills, briefing }: RoleSpec): Promise<RoleTexts> {
  let room: number = LAUNCH_LIMITS.promptFiles;
  const refuse = (what: string, explanation: string) =>
    new Refusal(
      'invalid-request',
      `The ${what} of ${briefing.address} can't be used: ${explanation}. Mend it, or usher.yaml.`,
    );
  async function read(what: string, path: string): Promise<string> {
    const text = await readTextFile(path, room).catch((error) => {
      throw refuse(`${what} ${path}`, error.code === 'ENOENT' ? 'there is no such file' : getErrorMessage(error));
    });
    room -= Buffer.byteLength(text);
    return text;
  }

  const texts: RoleTexts = { skills: [] };
  if (persona) texts.persona = 'file' in persona ? await read('persona', persona.file) : persona.text;
  for (const path of skills) {
    const isDirectory = (await stat(path).catch(() => undefined))?.isDirectory();
    const name = basename(path, isDirectory ? '' : extname(path));
    if (isDirectory && texts.skills.some((skill) => skill.folder && skill.name === name)) {
      throw refuse(`skill ${path}`, 'another has the same name');
    }
    const text = await read('skill', isDirectory ? join(path, 'SKILL.md') : path);
    texts.skills.push({ name, text, ...(isDirectory && { folder: path }) });
  }
  return texts;
}
