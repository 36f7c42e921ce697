/** The folder of a handle's socket, relative to where sockets are kept. It is the same after a restart. */
export function getSocketDirectory(handle: { kind: string; id: string }): string {
  if (handle.kind === 'control') return 'control';
  return `${handle.kind === 'human' ? 'teams' : 'handles'}/${handle.id}`;
}
