import { createServer, type Server, Socket, type SocketConstructorOpts } from 'node:net';
import { openWithSharedBuffer } from '../../protocol/direct-reads.ts';

/**
 * A server whose connections are read directly. Node offers that only as a socket is made, so each one that it accepts
 * gives its handle to a new one. Neither `_handle` nor the option `handle` is documented, which is one reason why the
 * tests also run on the newest Node.
 */
export function createDirectServer(onConnection: (socket: Socket) => void): Server {
  return createServer({ pauseOnConnect: true }, (accepted: Socket & { _handle?: unknown }) => {
    const handle = accepted._handle;
    accepted._handle = null;
    const socket = openWithSharedBuffer(
      (onread) => new Socket({ handle, onread, allowHalfOpen: true } as SocketConstructorOpts),
    );
    // The server counts the first as open until it is destroyed.
    onConnection(socket.on('close', () => accepted.destroy()));
  });
}
