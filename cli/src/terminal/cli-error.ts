export const EXIT_CODES = { failed: 1, misused: 2, refused: 3, interrupted: 130 } as const;

/** A fatal command error. Its message includes the corrective action. */
export class CliError extends Error {
  override readonly name = 'Failure';

  constructor(
    message: string,
    readonly exitCode: number = EXIT_CODES.failed,
  ) {
    super(message);
  }
}
