import type { OnReadOpts, Socket } from 'node:net';

/** One serves every socket, since each read is copied out before the next begins. */
const readBuffer = Buffer.allocUnsafeSlow(64 * 1024);

/**
 * A socket whose `data` doesn't pass through its stream, which would allocate a buffer for each read. For a small
 * request that costs more than all of its checks. It can be paused and resumed, but not piped or `read`.
 */
export function openWithSharedBuffer(open: (onread: OnReadOpts) => Socket): Socket {
  const callback = (length: number) => {
    const chunk = Buffer.allocUnsafe(length);
    readBuffer.copy(chunk, 0, 0, length);
    socket.emit('data', chunk);
    return true;
  };
  const socket = open({ buffer: readBuffer, callback });
  return socket;
}
