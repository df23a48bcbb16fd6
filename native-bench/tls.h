/* TLS between buffers. It never touches a socket, so reads and writes are stamped as without it. */
#pragma once

#include <stdbool.h>

#include "bytes.h"

typedef struct ssl_st Tls;

void tls_configure_server(const char *certificate_file, const char *key_file);
void tls_configure_client(const char *authority_file);

/* A session in the configured role, or NULL when TLS was not configured. */
Tls *tls_open(void);
bool tls_ready(Tls *tls);
/* Takes bytes from the wire, and gives plain text and any answer. False on a broken session. */
bool tls_decrypt(Tls *tls, const char *wire, size_t length, Bytes *plain, Bytes *answer);
void tls_encrypt(Tls *tls, const Bytes *plain, Bytes *wire);
void tls_close(Tls *tls);
