#include "bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

static void make_room(Bytes *bytes, size_t extra) {
  size_t needed = bytes->length + extra + 1;
  if (needed <= bytes->capacity) return;

  bytes->capacity = needed * 2;
  bytes->data = realloc(bytes->data, bytes->capacity);
  if (!bytes->data) fail("out of memory");
}

void bytes_append(Bytes *bytes, const char *data, size_t length) {
  make_room(bytes, length);
  memcpy(bytes->data + bytes->length, data, length);
  bytes->length += length;
  bytes->data[bytes->length] = 0;
}

void bytes_print(Bytes *bytes, const char *format, ...) {
  size_t length = 0;
  do {
    make_room(bytes, length);
    va_list values;
    va_start(values, format);
    length =
        vsnprintf(bytes->data + bytes->length, bytes->capacity - bytes->length, format, values);
    va_end(values);
  } while (bytes->length + length >= bytes->capacity);
  bytes->length += length;
}

void bytes_drop(Bytes *bytes, size_t count) {
  if (count == 0) return;
  bytes->length -= count;
  memmove(bytes->data, bytes->data + count, bytes->length + 1);
}

void bytes_free(Bytes *bytes) {
  free(bytes->data);
  *bytes = (Bytes){0};
}
