import { KiB, MiB } from './core.ts';

export const REPO_LIMITS = {
  /** Bytes in the bundle of one push. */
  pushBytes: 100 * MiB,
  /** Bytes that the objects of one push may come to once they are unpacked. */
  pushUnpackedBytes: 1024 * MiB,
  /** New commits in one push. */
  pushCommits: 10_000,
  /** Bytes in the bundle of one fetch, a workspace's first included. */
  fetchBytes: 16 * 1024 * MiB,
  /** Branches that one agent may keep in a project. */
  branches: 200,
  /** Characters in the name of a pushed branch. */
  branchName: 120,
  /** Landings that one agent may have under way. */
  landings: 5,
  /** Minutes that `setup` or one gate may run, unless the project sets `timeout_minutes`. */
  gateMinutes: 30,
  /** Gates in one project, once its patterns are matched. */
  gates: 100,
  /** Entries in one project's `protected`. */
  protectedEntries: 200,
  /** Gates of one project that run at once, each for another commit. The rest wait their turn. */
  gatesAtOnce: 4,
  /** Bytes kept from the end of a gate's output. */
  gateOutput: 12 * KiB,
  /** Bytes in a file that `project.file` reads or `project.file.save` writes, and in a spec or requirements file. */
  fileBytes: MiB,
  /** Bytes in a diff that usher shows. */
  diffBytes: 16 * MiB,
  /** Commits that are listed for a change, or in a file's history. */
  commitsListed: 200,
  /** Milliseconds that a remote has to say what its branch is at. */
  probeMs: 20_000,
  /** Milliseconds that one transfer may take: a push, a fetch, or a sync with the remote. */
  transferMs: 10 * 60_000,
  /** Milliseconds for which a remote that is a URL is not read again just to answer a read. */
  freshMs: 15_000,
} as const;
