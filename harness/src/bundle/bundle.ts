import { createHash } from 'node:crypto';
import type { Bundle, RoleSpec } from '#bus/ports/launcher.ts';
import { VERSION } from '#bus/protocol/version.ts';
import { formatJsonFile } from '../drivers/driver.ts';
import { PROMPT_FILE } from './file-names.ts';
import { writePrompt } from './prompt.ts';
import type { RoleTexts } from './role-texts.ts';

/** The same spec and files always give the same bundle, so its digests say whether anything changed. */
export function buildBundle(spec: RoleSpec, texts: RoleTexts, settings: Record<string, string>): Bundle {
  const files: Bundle['files'] = {
    [PROMPT_FILE]: writePrompt(spec, texts),
    'tools.json': formatJsonFile(spec.tools),
    ...Object.fromEntries(Object.entries(settings).map(([name, text]) => [`settings/${name}`, text])),
  };
  const digest = (text: string) => `sha256:${createHash('sha256').update(text).digest('hex')}`;
  const manifest = {
    usher: VERSION,
    team: spec.briefing.team,
    address: spec.briefing.address,
    harness: spec.harness ?? null,
    model: spec.settings.model ?? null,
    files: Object.fromEntries(Object.entries(files).map(([name, text]) => [name, digest(text)])),
  };
  return { files: { ...files, 'manifest.json': formatJsonFile(manifest) } };
}
