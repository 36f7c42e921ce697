import { mkdtempSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import type { Bundle, Launcher, PreparedProcess, Readiness, RoleSpec, Run, RunSpec } from '#bus/ports/launcher.ts';
import { getDiagnosis, getErrorMessage, Refusal } from '#bus/protocol/errors.ts';
import { buildBundle } from '../bundle/bundle.ts';
import { readRoleTexts } from '../bundle/role-texts.ts';
import { DRIVERS } from '../drivers/all.ts';
import type { HarnessTransport } from '../drivers/driver.ts';
import { findBubblewrap, type SandboxPurpose } from '../sandbox/bubblewrap.ts';
import { type LaunchHost, ProcessEnvironment } from '../sandbox/process-environment.ts';
import { removeDirectory } from '../sandbox/remove-directory.ts';
import { getAgentDirectory } from '../sandbox/sandbox.ts';
import { findUpstream, LoginStore, resolveProvider, VENDORS } from './credentials.ts';
import { findInstallation } from './installation.ts';
import { type LaunchMode, LaunchPlanner } from './launch-planner.ts';
import { EventQueue, HarnessRun } from './run.ts';

const getSandboxPurpose = ({ briefing }: RoleSpec): SandboxPurpose =>
  briefing.clones.length > 0 ? 'repositories' : 'role';

export class HostLauncher implements Launcher {
  readonly #runs = new Set<HarnessRun>();
  readonly #logins: LoginStore;

  constructor(private readonly site: LaunchHost) {
    this.#logins = new LoginStore(site.state);
  }

  async start(spec: RunSpec, signal: AbortSignal): Promise<Run> {
    const events = new EventQueue();
    for (const text of spec.warnings) events.push({ type: 'notice', text });
    const { stage, setting, plan } = await this.#prepare(spec, 'headless', signal, events);
    const converse = (wire: HarnessTransport) => setting.driver.createSession(wire, spec, setting.places);
    const run = new HarnessRun(plan, events, converse, () => stage.close());
    signal.addEventListener('abort', run.kill);
    this.#runs.add(run);
    void run.ended.then(() => {
      this.#runs.delete(run);
      signal.removeEventListener('abort', run.kill);
    });
    if (signal.aborted) run.kill();
    return run;
  }

  async stage(spec: RunSpec, what: 'interface' | 'command', signal: AbortSignal): Promise<PreparedProcess> {
    const { stage, plan } = await this.#prepare(spec, what, signal);
    if (signal.aborted) await stage.close();
    else signal.addEventListener('abort', () => void stage.close());
    return { plan, setNetworkBlocked: (isCutOff) => stage.cutOff(isCutOff) };
  }

  async forget({ briefing: { team, address, sandboxed }, env }: RoleSpec): Promise<void> {
    const trash = getAgentDirectory(this.site, team, address, 'forgotten');
    // The mount of a live process follows the rename, so nothing that it writes later reaches the next conversation.
    renameSync(getAgentDirectory(this.site, team, address, 'conversations'), mkdtempSync(join(trash, '/')));
    const remove = (isSandboxWritable: boolean) =>
      removeDirectory(this.site, trash, { isSandboxWritable, searchPath: env.PATH ?? process.env.PATH });
    try {
      // A role with `sandbox: none` may have had a sandbox until a moment ago, so one is used wherever it can start.
      await remove(true).catch((error) =>
        error instanceof Refusal && !sandboxed ? remove(false) : Promise.reject(error),
      );
    } catch (error) {
      const outcome = `The next run of ${address} starts a new conversation, but the old one is still in ${trash}.`;
      throw new Refusal('unavailable', `${outcome} ${getErrorMessage(error)}\nRun the command again to delete it.`, {
        reason: 'removal-failed',
      });
    }
  }

  async bundle(spec: RoleSpec): Promise<Bundle> {
    const settings = DRIVERS[spec.harness ?? 'command'].buildSettings(spec, await resolveProvider(spec, this.#logins));
    return buildBundle(spec, await readRoleTexts(spec), settings);
  }

  async inspect(spec: RoleSpec): Promise<Readiness> {
    const { sandboxed } = spec.briefing;
    const purpose = getSandboxPurpose(spec);
    const { program } = DRIVERS[spec.harness ?? 'command'];
    const provider = await resolveProvider(spec, this.#logins);
    const found = await Promise.allSettled([
      provider && findUpstream(spec, provider, this.#logins),
      program && findInstallation(program, spec.env.PATH, sandboxed),
      (async () => (sandboxed || purpose === 'repositories') && findBubblewrap(spec.env.PATH, purpose))(),
    ]);
    const categories = ['credential', 'harness', 'sandbox'] as const;
    const problems = categories.flatMap((category, index) => {
      const result = found[index];
      if (result?.status !== 'rejected') return [];
      const error: unknown = result.reason;
      const details = error instanceof Refusal ? error.details : {};
      return { ...details, category, message: getErrorMessage(error), ...getDiagnosis(error) };
    });
    return { provider, credential: found[0].status === 'fulfilled' ? found[0].value?.credential : undefined, problems };
  }

  async listLoginSecrets(): Promise<string[]> {
    const stored = await Promise.all(VENDORS.map((vendor) => this.#logins.read(vendor).catch(() => undefined)));
    return stored.filter((secret) => secret !== undefined);
  }

  async stopAll(): Promise<void> {
    await Promise.all([...this.#runs].map((run) => run.stop()));
  }

  async #prepare(spec: RunSpec, mode: LaunchMode, signal: AbortSignal, events?: EventQueue) {
    const tell = (text: string, lasting?: true) => events?.push({ type: 'notice', text, lasting });
    const stage = new ProcessEnvironment(
      this.site,
      spec.briefing.sandboxed,
      spec.env.PATH,
      getSandboxPurpose(spec),
      tell,
    );
    try {
      const setting = new LaunchPlanner(this.site, this.#logins, stage, spec, events?.push);
      const plan = await setting.plan(mode);
      signal.throwIfAborted();
      return { stage, setting, plan };
    } catch (error) {
      await stage.close();
      throw error;
    }
  }
}
