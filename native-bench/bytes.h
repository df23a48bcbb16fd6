/* A buffer that grows. Its content is always followed by a zero byte. */
#pragma once

#include <stddef.h>

typedef struct {
  char *data;
  size_t length;
  size_t capacity;
} Bytes;

void bytes_append(Bytes *bytes, const char *data, size_t length);
void bytes_print(Bytes *bytes, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Removes bytes from the front. */
void bytes_drop(Bytes *bytes, size_t count);
void bytes_free(Bytes *bytes);
