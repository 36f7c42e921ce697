import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { ProviderName, RoleSpec } from '#bus/ports/launcher.ts';
import { appendFix, getErrorMessage, Refusal } from '#bus/protocol/errors.ts';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';
import type { Reason } from '#bus/protocol/reasons.ts';
import { readTextFile } from '../bundle/role-texts.ts';

export const VENDORS = ['anthropic', 'openai'] as const;
export type Vendor = (typeof VENDORS)[number];

export interface Credential {
  /** Where it comes from, for the human. */
  source: string;
  secret: string;
  kind: 'key' | 'bearer' | 'subscription';
}

/** Where a role's model calls go. */
export interface Upstream {
  provider: ProviderName;
  baseUrl: string;
  /** Missing only for a server of the user's own, which may need none. */
  credential?: Credential;
}

const PROVIDER_DEFAULTS = {
  anthropic: {
    url: 'https://api.anthropic.com',
    urlVariable: 'ANTHROPIC_BASE_URL',
    variables: ['ANTHROPIC_AUTH_TOKEN', 'ANTHROPIC_API_KEY', 'CLAUDE_CODE_OAUTH_TOKEN'],
  },
  openai: { url: 'https://api.openai.com/v1', urlVariable: 'OPENAI_BASE_URL', variables: ['OPENAI_API_KEY'] },
};

const createCredentialError = (reason: Reason, detail: string, fix: string) =>
  appendFix(new Refusal('not-configured', detail, { ...reason }), fix);

/** A credential goes in a header, and an error about a bad header would quote it. */
export const isWellFormed = (secret: string) => /^[\x21-\x7e]+$/.test(secret);

export const isSubscription = (secret: string) => secret.startsWith('sk-ant-oat');

/** What `usher login` stored: a file for each vendor, which only the user can read. */
export class LoginStore {
  constructor(private readonly state: string) {}

  path(vendor: Vendor): string {
    return join(this.state, 'credentials', vendor);
  }

  async read(vendor: Vendor): Promise<string | undefined> {
    return existsSync(this.path(vendor)) ? readKeyFile(this.path(vendor)) : undefined;
  }

  save(vendor: Vendor, secret: string): void {
    const path = this.path(vendor);
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(`${path}.${process.pid}`, `${secret}\n`, { mode: 0o600, flush: true });
    renameSync(`${path}.${process.pid}`, path);
  }

  /** @returns whether there was one */
  remove(vendor: Vendor): boolean {
    const wasThere = existsSync(this.path(vendor));
    rmSync(this.path(vendor), { force: true });
    return wasThere;
  }
}

function readKeyFile(path: string): Promise<string> {
  return readTextFile(path, LAUNCH_LIMITS.credential).catch((error) => {
    throw createCredentialError(
      { reason: 'key-file-unreadable' },
      `The key file ${path} can't be read: ${getErrorMessage(error)}.`,
      'Mend it, or name another.',
    );
  });
}

/** The places where a role's credential may be, in the order that they are tried. */
async function* listCredentialSources({ settings, env }: RoleSpec, vendor: Vendor, logins: LoginStore) {
  const { key_file, key_env } = settings;
  if (key_file) yield [`the file ${key_file}`, await readKeyFile(key_file)] as const;
  else if (key_env) yield [key_env, env[key_env]?.trim()] as const;
  else {
    for (const variable of PROVIDER_DEFAULTS[vendor].variables) yield [variable, env[variable]?.trim()] as const;
    yield ['usher login', await logins.read(vendor)] as const;
  }
}

async function findCredential(spec: RoleSpec, vendor: Vendor, logins: LoginStore): Promise<Credential | undefined> {
  for await (const [source, secret] of listCredentialSources(spec, vendor, logins)) {
    if (!secret) continue;
    if (!isWellFormed(secret)) {
      throw createCredentialError(
        { reason: 'credential-malformed' },
        `The credential from ${source} is not one word.`,
        'Give only the key.',
      );
    }
    if (source !== 'CLAUDE_CODE_OAUTH_TOKEN' && !isSubscription(secret)) {
      return { source, secret, kind: source === 'ANTHROPIC_AUTH_TOKEN' ? 'bearer' : 'key' };
    }
    // A subscription is for Claude Code alone.
    if (spec.harness === 'claude-code') return { source: `${source} (subscription)`, secret, kind: 'subscription' };
  }
  return undefined;
}

function findVendorOfVariable(variable = ''): Vendor | undefined {
  return VENDORS.find((vendor) => PROVIDER_DEFAULTS[vendor].variables.includes(variable));
}

/** Returns `address` without a trailing slash or API version. The path stays, since a gateway's tenants differ by it. */
function normalizeBaseUrl(address: string): string | undefined {
  const url = URL.parse(address);
  return url ? url.origin + url.pathname.replace(/(\/v1)?\/*$/, '') + url.search : undefined;
}

/** The provider that the team file names, or else the one that the harness, the model or the credentials suggest. */
export async function resolveProvider(spec: RoleSpec, logins: LoginStore): Promise<ProviderName | undefined> {
  const { provider, model = '' } = spec.settings;
  if (provider || !spec.harness || spec.harness === 'command') return provider;
  if (spec.harness !== 'pi') return spec.harness === 'codex' ? 'openai' : 'anthropic';
  if (/^(openai\/|gpt-|o\d)/.test(model)) return 'openai';
  if (/^(anthropic\/|claude-|(sonnet|opus|haiku)$)/.test(model)) return 'anthropic';
  const keyVendor = findVendorOfVariable(spec.settings.key_env);
  if (keyVendor && !spec.settings.base_url) return keyVendor;
  for (const vendor of VENDORS) if (await findCredential(spec, vendor, logins).catch(() => undefined)) return vendor;
  return 'anthropic';
}

/** @throws a refusal that tells the human what is missing */
export async function findUpstream(spec: RoleSpec, provider: ProviderName, logins: LoginStore): Promise<Upstream> {
  const { base_url, key_env, key_file } = spec.settings;
  const vendor = provider === 'anthropic' ? 'anthropic' : 'openai';
  const { url, urlVariable } = PROVIDER_DEFAULTS[vendor];
  const defaultUrl = spec.env[urlVariable]?.trim() || url;
  const baseUrl = base_url ?? defaultUrl;
  if (!/^https?:$/.test(URL.parse(baseUrl)?.protocol ?? '')) {
    throw createCredentialError(
      { reason: 'base-url-invalid', variable: urlVariable },
      `${urlVariable} is not an http or https URL.`,
      'Mend or unset it, then run `usher up`.',
    );
  }
  const isOwnServer = new URL(baseUrl).origin !== new URL(url).origin;
  const keyVendor = findVendorOfVariable(key_env) ?? vendor;
  if (key_env && keyVendor !== vendor && !isOwnServer) {
    const next = "Change the role's `key_env`, or its `harness` or `provider`.";
    throw createCredentialError(
      { reason: 'credential-vendor-mismatch', variable: key_env },
      `${key_env} is the key for ${keyVendor}, and is not sent to ${new URL(url).host}.`,
      next,
    );
  }
  // The usual variables and stored logins are only for the provider, or for the URL in the provider's own variable.
  const acceptsUsualKey = !isOwnServer || normalizeBaseUrl(baseUrl) === normalizeBaseUrl(defaultUrl);
  const credential = key_env || key_file || acceptsUsualKey ? await findCredential(spec, vendor, logins) : undefined;
  if (credential || (isOwnServer && !key_env && !key_file)) return { provider, baseUrl, credential };
  const variable = key_env ?? `${vendor.toUpperCase()}_API_KEY`;
  const setIt = `set ${variable} and run \`usher up\` again`;
  const next = key_file
    ? `Put it in ${key_file}`
    : key_env
      ? `To give it, ${setIt}`
      : `Run \`usher login ${vendor}\`, or ${setIt}`;
  throw createCredentialError({ reason: 'credential-missing', vendor }, `There is no ${vendor} key.`, `${next}.`);
}
