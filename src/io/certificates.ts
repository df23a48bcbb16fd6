import { readdirSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import tls from 'node:tls';

/** Where Debian and Alpine, Red Hat, SUSE, and the BSDs keep the system's store. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
/** OpenSSL finds a folder's certificates by names like this one. */
const HASHED_NAME = /^[0-9a-f]{8}\.\d+$/;
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** Node has this from version 22.15. It also reads the stores of macOS and Windows. */
const { getCACertificates } = tls as { getCACertificates?: (store: 'system') => string[] };

/** As in OpenSSL, a file or folder that cannot be read holds no certificates. */
function orNone(read: () => string[]): string[] {
  try {
    return read();
  } catch {
    return [];
  }
}

function certificatesIn(path: string): string[] {
  return orNone(() => readFileSync(path, 'latin1').match(CERTIFICATE) ?? []);
}

function systemCertificates(): string[] {
  if (getCACertificates) return getCACertificates('system');

  const { SSL_CERT_FILE, SSL_CERT_DIR = '' } = process.env;
  const hashed = SSL_CERT_DIR.split(delimiter).flatMap((folder) =>
    orNone(() => readdirSync(folder))
      .filter((name) => HASHED_NAME.test(name))
      .map((name) => join(folder, name)),
  );
  return [...(SSL_CERT_FILE ? [SSL_CERT_FILE] : SYSTEM_BUNDLES), ...hashed].flatMap(certificatesIn);
}

/** The system's authorities, and those that Node trusts, which by default omit the system's. */
export function trustedCertificates(): string[] {
  const extra = certificatesIn(process.env.NODE_EXTRA_CA_CERTS ?? '');
  const all = [...tls.rootCertificates, ...extra, ...systemCertificates()];
  // Most are in both stores, and parsing them is the slow part of a TLS context.
  return [...new Map(all.map((pem) => [pem.replace(/\s/g, ''), pem])).values()];
}
