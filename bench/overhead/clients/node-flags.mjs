import { fileURLToPath } from 'node:url';

const X25519 = fileURLToPath(new URL('x25519.cjs', import.meta.url));

export const nodeFlags = (load) => (load.tls ? ['--require', X25519] : []);
