// Preloaded for the TLS load, so that every client makes the same key exchange, whichever one the
// host prefers.
require('node:tls').DEFAULT_ECDH_CURVE = 'X25519';
