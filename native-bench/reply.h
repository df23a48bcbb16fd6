/* The bytes of replies, with the fields and sizes of vLLM's. Each is valid until the next call. */
#pragma once

#include "stream.h"

/* The whole answer on a route that generates nothing. */
const Bytes *reply_at_once(Route route);
const Bytes *reply_stream_head(void);
/* The next token, with the role before the first one, and the ending after the last one. */
const Bytes *reply_next_token(const Stream *stream);
const Bytes *reply_unstreamed(const Stream *stream);
