// Sends back what it gets, reading as the daemon does.
import { createDirectServer } from '#bus/host/socket/server.ts';

createDirectServer((socket) => socket.on('data', (chunk) => socket.write(chunk)).on('error', () => {})).listen(
  process.argv[2],
);
