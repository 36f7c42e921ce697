import { randomUUID } from 'node:crypto';

export const BLOG = {
  name: 'blog',
  public: true,
  creator_role: 'editor',
  roles: {
    editor: { can: ['send', 'write_surface', 'invite', 'revoke', 'request_actions', 'vote', 'answer'] },
    poster: { can: ['send', 'write_surface'] },
    reader: { can: ['send'] },
  },
};

/** Shares the public room `room` and connects as its gateway. `guest` admits a guest and returns its client. */
export async function openGateway(testEnv, human, room) {
  const { id, socket } = await human.call('share.open', { room });
  const gateway = await testEnv.connect(socket);
  await gateway.call('share.attach');
  async function guest(source = '192.0.2.1', secret = randomUUID()) {
    const admitted = await gateway.call('share.admit', { secret, source });
    return Object.assign(await testEnv.connect(admitted.socket), admitted, { secret });
  }
  return Object.assign(gateway, { id, socket, guest });
}
