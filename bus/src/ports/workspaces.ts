/** What is in an address's folders, as far as removing them goes. */
export interface WorkspaceInspection {
  /** Whether a file there has changed since the time that was asked about. */
  isRecent: boolean;
  /** Work that exists nowhere else, a line for each kind. The agent can shape these words. */
  unpushed: string[];
  bytes: number;
}

/** The folders that runs leave on the host: each address's workspace, home and conversations. */
export interface Workspaces {
  /** The addresses that have any, whether or not the team still has their roles. */
  listAddresses(team: string): string[];
  inspect(team: string, address: string, since: number, signal: AbortSignal): Promise<WorkspaceInspection>;
  remove(team: string, address: string): Promise<void>;
}
