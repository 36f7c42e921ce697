import type { Environment } from './host.ts';
import type { SandboxOptions } from './sandbox.ts';

/** One repo project, and the work on whose behalf it is used. */
export interface Repo {
  team: string;
  project: string;
  remote: string;
  /** As the team file has it. Without one, the branch that the remote named when usher first read it. */
  branch?: string;
  env: Environment;
  signal: AbortSignal;
}

/** The branch that landings go to. */
export interface Target {
  branch: string;
  /** Its newest commit, with landed work that waits for `usher pull`. */
  tip: string;
  /** Its newest commit in the remote. */
  upstream: string;
  /** Whether the remote has a work tree, so that usher never writes to it. */
  isCheckout: boolean;
}

export interface SyncResult {
  /** As last known. There is none if the remote has never been read. */
  target?: Target;
  /** Why the remote couldn't be read just now. It may name host paths. */
  error?: string;
}

export interface RefMove {
  /** Names this move, so that what a dead daemon left running of it can be found. */
  id: string;
  branch: string;
  from: string;
  to: string;
}

export interface Commit {
  commit: string;
  author: string;
  email: string;
  /** The author line's time. */
  at: string;
  committed_at: string;
  subject: string;
}

export interface Person {
  name?: string;
  email?: string;
}

/** usher's own repository for each project, and the remote behind it. */
export interface Repos {
  /** Reads the remote, unless it is a URL that was tried in the last `maxAgeMs`. */
  sync(repo: Repo, maxAgeMs?: number): Promise<SyncResult>;
  /** The commit that an id, the start of one, or the name of the target or a pushed branch stands for. */
  resolve(repo: Repo, name: string): Promise<string | undefined>;
  /** Whether `commit` is `ancestor` or descends from it. */
  contains(repo: Repo, commit: string, ancestor: string): Promise<boolean>;
  /** The pushed branches, by their whole names, which start with `usher/`. */
  branches(repo: Repo): Promise<Map<string, string>>;
  /** Sets or deletes a pushed branch. The commits that it had are kept. */
  setBranch(repo: Repo, branch: string, commit: string | null): Promise<void>;
  /** Fast-forwards the target, if it is still at `from`. If this throws, only `hasMoved` knows whether it did. */
  move(repo: Repo, move: RefMove): Promise<void>;
  /** Ends whatever is left of a move, then looks whether the target has its commit. It throws if it can't tell. */
  hasMoved(repo: Repo, move: RefMove): Promise<boolean>;
  /** Takes the target back to the remote's commit, if it is still at `tip`. The commits that waited are kept. */
  discard(repo: Repo, tip: string): Promise<void>;
  /** Where the repository is on the host. */
  path(repo: Repo): string;
}

export interface FileEntry {
  path: string;
  size: number;
}

export interface Change {
  /** Where the two commits part. The diff starts there. */
  base: string;
  /** The newest first, and not all of them if there are very many. */
  commits: Commit[];
  commitCount: number;
  files: { path: string; added: number; removed: number; isBinary: boolean }[];
}

export interface FileVersion extends Commit {
  /** Whether the target has the commit. */
  isOnTarget: boolean;
}

/** Reads what is in a project's repository, and makes the human's commits. */
export interface RepoFiles {
  /** The regular files at or below a path, in Git's order. */
  list(repo: Repo, commit: string, path?: string): Promise<FileEntry[]>;
  /** The id of whatever is at a path, which differs exactly when that does. */
  findObjectId(repo: Repo, commit: string, path: string): Promise<string | undefined>;
  /** A regular file's text, or nothing if there is none. */
  read(repo: Repo, commit: string, path: string): Promise<string | undefined>;
  /** The target's tip, or the checkout's commit if the human changed this file there while landed work waited. */
  findNewestCommitWith(repo: Repo, target: Target, path: string): Promise<string>;
  /**
   * The commits that changed a file, the newest first. Where merges chose an older version over a later change, they
   * are in `merges`, since it is they that made the file what it is.
   */
  history(
    repo: Repo,
    target: Target,
    commit: string,
    path: string,
  ): Promise<Record<'changes' | 'merges', FileVersion[]>>;
  /** Who Git takes the host's user to be. */
  user(repo: Repo): Promise<Person>;
  /** Makes a commit that changes one file. No branch has it yet. */
  commit(
    repo: Repo,
    edit: { parent: string; path: string; text: string; message: string; by: string },
  ): Promise<string>;
  /** What `commit` has that `other` hasn't. */
  change(repo: Repo, other: string, commit: string): Promise<Change>;
  diff(repo: Repo, base: string, commit: string): Promise<string>;
}

/** A command's end, as the host saw it. */
export interface CommandResult {
  code: number;
  timedOut: boolean;
  seconds: number;
  /** The end of what it wrote. */
  output: string;
}

export interface ProjectCommand extends SandboxOptions {
  /** A line for the shell. */
  line: string;
  timeoutMs: number;
}

export interface CloneOwner {
  address: string;
  /** Whether its runs see the workspace at its host path. */
  isUnsandboxed: boolean;
}

/** The agents' clones. Git runs in them only inside a throwaway sandbox. */
export interface Clones {
  /** The workspace on the host. */
  workspace(team: string, address: string): string;
  exists(repo: Repo, address: string): Promise<boolean>;
  /** Brings the target and the pushed branches into a clone, which is made if there is none. */
  fetch(repo: Repo, address: string, target: Target): Promise<{ isNew: boolean; updated: Map<string, string> }>;
  /**
   * Removes the lock files that a killed Git left in the workspace, so call it only while no process of `address` runs.
   * @returns whether the clone exists
   */
  removeStaleLocks(repo: Repo, address: string): Promise<boolean>;
  /** The commit that the clone says `branch` is at. It is `not-found` if there is no such branch. */
  resolveBranch(repo: Repo, address: string, branch: string): Promise<string>;
  /**
   * Takes in a branch's objects, checked, and moves no ref. With `source.commit` it takes exactly that commit, wherever
   * the branch is now, or is `stale`. `commits` are those that no branch had.
   */
  receive(
    repo: Repo,
    address: string,
    source: { branch: string; commit?: string },
    secrets: readonly string[],
  ): Promise<{ commit: string; commits: Commit[] }>;
  /** What a clone has that the target hadn't, committed or not. It is the agent's own word. */
  diff(repo: Repo, address: string, target: Target): Promise<string>;
  run(repo: Repo, owner: CloneOwner, command: ProjectCommand): Promise<CommandResult>;
}

export interface Gate {
  /** A script's path, or the command as the team file has it. */
  name: string;
  line: string;
  /** The target's scripts that it runs, which take the place of the commit's. */
  scripts: { path: string; blob: string; isExecutable: boolean }[];
}

export interface CommitRange {
  base: string;
  commit: string;
}

/** What a project protects, besides the default list. */
export interface ProtectionRules {
  /** Its `gates` and `setup` entries. The scripts and makefiles that they call are protected. */
  commands: readonly string[];
  /** Further files and directories, by their paths from the root. */
  paths: readonly string[];
  /** Its `protected` entries, which override all of the above. */
  entries: readonly string[];
}

export interface Gates {
  /** The gates that the team file's entries stand for at a commit of the target. */
  plan(repo: Repo, base: string, entries: readonly string[]): Promise<Gate[]>;
  /** Of these paths, those that the entries match, name, are configured by or are likely to call. */
  filterGateInputs(entries: readonly string[], paths: readonly string[]): Promise<string[]>;
  /** The protected paths that differ between `base`, a commit of the target, and `commit`, in Git's order. */
  listProtectedChanges(repo: Repo, range: CommitRange, rules: ProtectionRules): Promise<string[]>;
  /** The first of `entries` that has its scripts at `base`, but could not run if the target were at `commit`. */
  findBrokenEntry(repo: Repo, range: CommitRange, entries: readonly string[]): Promise<string | undefined>;
  /** Checks a commit out in a scratch folder, which lasts until `close` or the end of the work. @returns its id */
  open(repo: Repo, commit: string, target: Target): Promise<string>;
  run(
    repo: Repo,
    checkout: string,
    command: ProjectCommand & Partial<Gate> & { socket?: string },
  ): Promise<CommandResult>;
  close(checkout: string): Promise<void>;
}

export interface RepoPorts {
  repos: Repos;
  repoFiles: RepoFiles;
  clones: Clones;
  gates: Gates;
}
