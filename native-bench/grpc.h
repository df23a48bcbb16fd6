/*
 * The subset of HTTP/2 and of Triton's gRPC service that a streaming call needs. It decodes neither
 * headers nor messages, so every call is answered alike. Each result is valid until the next call.
 */
#pragma once

#include "stream.h"

/* Consumes whole frames until a request ends. Returns its stream id, or 0 when more must come. */
uint32_t grpc_next_call(Link *link);
const Bytes *grpc_head(const Stream *stream);
/* The next token, with the final response and the status after the last one. */
const Bytes *grpc_next_token(const Stream *stream);
