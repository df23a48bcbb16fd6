/* Takes the place of tls.c on a machine without OpenSSL, so that every other load still runs. */
#include "system.h"
#include "tls.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static _Noreturn void refuse(void) {
  fail("built without TLS. Install OpenSSL's headers, remove native-bench/build and build again");
}

void tls_configure_server(const char *certificate_file, const char *key_file) { refuse(); }
void tls_configure_client(const char *authority_file) { refuse(); }
Tls *tls_open(void) { return NULL; }
bool tls_ready(Tls *tls) { refuse(); }
bool tls_decrypt(Tls *tls, const char *wire, size_t length, Bytes *plain, Bytes *answer) {
  refuse();
}
void tls_encrypt(Tls *tls, const Bytes *plain, Bytes *wire) { refuse(); }
void tls_close(Tls *tls) { refuse(); }
