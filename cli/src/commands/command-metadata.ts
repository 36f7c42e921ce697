import { Command } from 'commander';

/** The headings of `usher --help`, in display order. */
export const COMMAND_GROUPS = [
  'Get started',
  'Work with agents',
  'Decide',
  'Stay in control',
  'Notes and code',
  'Rooms',
  'Connect your own programs',
  'Look after usher',
] as const;

/** What a command declares about itself, besides its arguments and options. */
export interface CommandMetadata {
  /** Its heading in `usher --help`. Every visible top-level command needs one. */
  group?: (typeof COMMAND_GROUPS)[number];
  /** Its sort key within `group`, ascending. Without one it is listed last. */
  order?: number;
  /** Command lines, each with an optional comment after ` # `. Tests parse and run them. */
  examples?: readonly string[];
  /** The progress indicator's text, for a command that can be slow. */
  progressLabel?: string;
  /** Unknown top-level command names for which the error message suggests this command. They are not aliases. */
  suggestFor?: readonly string[];
}

declare module 'commander' {
  interface Command {
    metadata: CommandMetadata;
    /** Sets `metadata`, replacing any earlier value. */
    meta(metadata: CommandMetadata): this;
  }
}

/** Implements the augmentation above. The root command is an instance, and therefore so is every subcommand. */
export class UsherCommand extends Command {
  override metadata: CommandMetadata = {};

  override createCommand(name?: string): Command {
    return new UsherCommand(name);
  }

  override meta(metadata: CommandMetadata): this {
    this.metadata = metadata;
    return metadata.group ? this.helpGroup(`${metadata.group}:`) : this;
  }
}
