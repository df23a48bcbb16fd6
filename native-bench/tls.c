#include "tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "system.h"

#define RECORD_BYTES 16384
/* One key exchange for every client, whichever the host prefers: P-384 costs several times more. */
#define GROUP "X25519"

static SSL_CTX *context;
static bool serving;
/* A client resumes its newest session, which spares it the costly half of a handshake. */
static SSL_SESSION *newest_session;

static SSL_CTX *new_context(const SSL_METHOD *method) {
  SSL_CTX *made = SSL_CTX_new(method);
  if (!made || SSL_CTX_set1_groups_list(made, GROUP) != 1) fail("OpenSSL has no " GROUP);
  return made;
}

void tls_configure_server(const char *certificate_file, const char *key_file) {
  serving = true;
  context = new_context(TLS_server_method());
  if (SSL_CTX_use_certificate_chain_file(context, certificate_file) != 1 ||
      SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) != 1) {
    fail("cannot load the certificate %s with the key %s", certificate_file, key_file);
  }
}

static int keep_session(SSL *tls, SSL_SESSION *session) {
  (void)tls;
  SSL_SESSION_free(newest_session);
  newest_session = session;
  return 1;
}

void tls_configure_client(const char *authority_file) {
  context = new_context(TLS_client_method());
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
  SSL_CTX_sess_set_new_cb(context, keep_session);
  if (SSL_CTX_load_verify_locations(context, authority_file, NULL) != 1) {
    fail("cannot load the certificate %s", authority_file);
  }
}

Tls *tls_open(void) {
  if (!context) return NULL;

  SSL *tls = SSL_new(context);
  if (!tls) fail("out of memory");
  SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (serving) SSL_set_accept_state(tls);
  else SSL_set_connect_state(tls);
  if (newest_session) SSL_set_session(tls, newest_session);
  return tls;
}

bool tls_ready(Tls *tls) { return SSL_is_init_finished(tls); }

static void take_output(Tls *tls, Bytes *wire) {
  char block[RECORD_BYTES];
  while (BIO_pending(SSL_get_wbio(tls)) > 0) {
    bytes_append(wire, block, BIO_read(SSL_get_wbio(tls), block, sizeof block));
  }
}

bool tls_decrypt(Tls *tls, const char *wire, size_t length, Bytes *plain, Bytes *answer) {
  char block[RECORD_BYTES];
  int count;
  BIO_write(SSL_get_rbio(tls), wire, length);
  while ((count = SSL_read(tls, block, sizeof block)) > 0) bytes_append(plain, block, count);

  bool healthy = SSL_get_error(tls, count) == SSL_ERROR_WANT_READ;
  /* Errors queue per thread, and one left there would be blamed on the next session. */
  if (!healthy) ERR_clear_error();
  take_output(tls, answer);
  return healthy;
}

void tls_encrypt(Tls *tls, const Bytes *plain, Bytes *wire) {
  SSL_write(tls, plain->data, plain->length);
  take_output(tls, wire);
}

void tls_close(Tls *tls) { SSL_free(tls); }
