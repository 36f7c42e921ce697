import { startServer } from '#cli/daemon/serve.ts';
import { Home } from '#cli/session/home.ts';
import { createHandOver } from './daemon.ts';
import { TestEnvironment } from './test-environment.ts';

/** The system clock plus an offset that a test changes with `skip`. */
class AdjustableClock {
  #offset = 0;
  #timers = new Set();

  now = () => Date.now() + this.#offset;

  after(ms, action) {
    const timer = { due: this.now() + ms, action };
    this.#timers.add(timer);
    this.#schedule(timer);
    return () => {
      clearTimeout(timer.timeout);
      this.#timers.delete(timer);
    };
  }

  skip(ms) {
    this.#offset += ms;
    for (const timer of this.#timers) this.#schedule(timer);
  }

  #schedule(timer) {
    clearTimeout(timer.timeout);
    const runAction = () => {
      const wasPending = this.#timers.delete(timer);
      if (wasPending) timer.action();
    };
    timer.timeout = setTimeout(runAction, Math.min(Math.max(0, timer.due - this.now()), 2 ** 31 - 1)).unref();
  }
}

/**
 * A test environment whose daemon runs in the test process, on real sockets and SQLite, so that the test can adjust its
 * clock and delay an adapter's result. The `usher` commands work against it too.
 */
export class EmbeddedEnvironment extends TestEnvironment {
  clock = new AdjustableClock();
  /** The daemon's error log entries. */
  faults = [];
  /** The adapters, while the daemon runs. */
  host;
  #daemon;

  async apply(yaml, file, options = {}) {
    const place = { file: this.write(file, yaml), home: this.env.HOME, login: 'ada' };
    await this.start();
    const home = new Home(this.home);
    const control = await this.connect(home.getSocketPath('control'));
    const applied = await control.call('team.apply', { source: yaml, place, env: this.env, ...options });
    control.close();
    return applied;
  }

  async start() {
    this.#daemon ??= await startServer({
      home: new Home(this.home),
      clock: this.clock,
      environments: createHandOver(this),
      logger: { info() {}, error: (fields, message) => this.faults.push({ message, ...fields }) },
      exit() {},
      adapt: (host) => {
        this.host = host;
        return host;
      },
    });
  }

  /** Stops the daemon. `start` restores its teams. */
  async stop() {
    await this.#daemon?.stop();
    this.#daemon = undefined;
  }

  /**
   * Delays the result of the next call of `adapter.method` until `release` is called. `reached` resolves once the
   * result is ready.
   */
  hold(adapter, method) {
    const target = this.host[adapter];
    const original = target[method];
    let release = () => {};
    const released = new Promise((resolve) => {
      release = resolve;
    });
    const reached = new Promise((resolve) => {
      target[method] = async (...args) => {
        target[method] = original;
        const result = await original.apply(target, args);
        resolve();
        await released;
        return result;
      };
    });
    return { reached, release };
  }
}
