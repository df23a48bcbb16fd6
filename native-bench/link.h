/* One connection, plain or TLS, whose reads and writes carry their times. */
#pragma once

#include "bytes.h"
#include "system.h"
#include "tls.h"

typedef struct {
  int fd;
  Tls *tls;
  /* Plain text that the owner has not dropped yet. */
  Bytes input;
  /* Wire bytes that the socket has not taken yet. */
  Bytes output;
  bool awaiting_room;
  /* When the newest input came: by the kernel's stamp if the socket asked for one. */
  int64_t received_ns;
  int64_t began_ns; /* When the first bytes of `input` arrived. */
  bool kernel_stamped;
} Link;

/* Joins the event loop, whose events then point at the link. */
void link_open(Link *link, int fd);
/* Does what an event of the loop calls for. False once the connection has ended. */
bool link_handle(Link *link, uint32_t events);
/* Returns the instant just before the write, after any encryption. */
int64_t link_send(Link *link, const Bytes *plain);
/* Begins a client's TLS handshake. */
void link_greet(Link *link);
void link_close(Link *link);
