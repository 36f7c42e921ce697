import { randomBytes } from 'node:crypto';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { RunEvent, RunSpec } from '#bus/ports/launcher.ts';
import { SANDBOX_HOME, type SpawnPlan, WORKSPACE } from '#bus/ports/sandbox.ts';
import { buildBundle } from '../bundle/bundle.ts';
import { readRoleTexts } from '../bundle/role-texts.ts';
import { DRIVERS } from '../drivers/all.ts';
import type { HarnessDriver, HarnessPaths, Invocation, RelayEndpoint } from '../drivers/driver.ts';
import { getPlaceholderHost, type LaunchHost, type ProcessEnvironment } from '../sandbox/process-environment.ts';
import { getAgentDirectory } from '../sandbox/sandbox.ts';
import { findUpstream, type LoginStore, resolveProvider, type Upstream } from './credentials.ts';
import { findInstallation, mountInstallation } from './installation.ts';

/** What runs: the harness for the broker, the harness for a person, or a command that the caller adds. */
export type LaunchMode = 'headless' | 'interface' | 'command';

/** Fills a stage for one run of an agent. */
export class LaunchPlanner {
  readonly driver: HarnessDriver;
  readonly places: HarnessPaths = { workspace: '', bundle: '', config: '' };

  constructor(
    private readonly site: LaunchHost,
    private readonly logins: LoginStore,
    private readonly stage: ProcessEnvironment,
    private readonly spec: RunSpec,
    private readonly report: (event: RunEvent) => void = () => {},
  ) {
    this.driver = DRIVERS[spec.harness ?? 'command'];
  }

  async plan(mode: LaunchMode): Promise<SpawnPlan> {
    const { spec, stage, places } = this;
    const { team, address } = spec.briefing;
    const provider = await resolveProvider(spec, this.logins);
    const texts = await readRoleTexts(spec);
    const settings = this.driver.buildSettings(spec, provider);
    places.workspace = this.#own('workspace', WORKSPACE);
    places.bundle = stage.folder('bundle', buildBundle(spec, texts, settings).files).at;

    const env: Record<string, string> = { HOME: this.#own('home', SANDBOX_HOME), USHER_BUNDLE: places.bundle };
    if (!stage.isSandboxed) env.USHER_AGENT = `${team}/${address}`;
    const skills = spec.hasShell ? texts.skills.filter(({ folder: directory }) => directory) : [];
    if (skills.length > 0) {
      const { host, at } = stage.folder('skills');
      for (const { name, folder: directory = '' } of skills)
        symlinkSync(stage.mount(directory, `/opt/skills/${name}`), join(host, name));
      env.USHER_SKILLS = at;
    }

    let harness: Invocation = { args: [], env: {} };
    if (mode !== 'command') {
      const { program } = this.driver;
      const installed = program && (await findInstallation(program, spec.env.PATH, stage.isSandboxed));
      const relayed = provider && (await this.#relay(await findUpstream(spec, provider, this.logins)));
      if (relayed && this.driver.conversations) this.#configure(settings, relayed, this.driver.conversations);
      harness = this.driver.invoke(spec, places, relayed, mode === 'interface');
      if (installed) harness.args.unshift(...(harness.through ?? []), ...mountInstallation(stage, program, installed));
    }
    return stage.plan({
      ...spec.surroundings,
      command: harness.args,
      cwd: places.workspace,
      socket: spec.socket,
      env: { ...spec.surroundings.env, ...harness.env, ...env },
    });
  }

  #own(name: string, target: string): string {
    const { team, address } = this.spec.briefing;
    return this.stage.mount(getAgentDirectory(this.site, team, address, name), target, true);
  }

  /** The config is new for each run, so that nothing which an agent wrote there can shape a later one. */
  #configure(settings: Record<string, string>, relayed: RelayEndpoint, conversations: string): void {
    const files = { ...settings, ...this.driver.runFiles?.(this.places, relayed) };
    const { host, at } = this.stage.folder('config', files, true);
    symlinkSync(this.#own(`conversations/${this.spec.harness}`, '/run/usher/conversations'), join(host, conversations));
    this.places.config = at;
  }

  async #relay(upstream: Upstream): Promise<RelayEndpoint> {
    const { createRelay } = await import('../relay/relay.ts');
    const { settings, hasProviderSearch, env } = this.spec;
    const key = `usher-relay-${randomBytes(18).toString('hex')}`;
    const relay = createRelay({
      upstream,
      env,
      key,
      hasProviderSearch,
      models: [settings.model, settings.fallback],
      fallback: this.driver.fallsBackItself ? undefined : settings.fallback,
      count: (model, tokens) => this.report({ type: 'usage', model, ...tokens }),
      notice: this.stage.notice,
      ensureOpen: this.stage.ensureOpen,
    });
    await this.stage.serve('relay', relay);
    const isSubscription = upstream.credential?.kind === 'subscription';
    return { provider: upstream.provider, url: `http://${getPlaceholderHost('relay')}`, key, isSubscription };
  }
}
