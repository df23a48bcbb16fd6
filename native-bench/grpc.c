#include "grpc.h"

#include <arpa/inet.h>
#include <string.h>

#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define FRAME_HEADER_BYTES 9

enum { DATA = 0, HEADERS = 1, SETTINGS = 4, PING = 6, WINDOW_UPDATE = 8 };
enum { END_STREAM = 1, ACK = 1, END_HEADERS = 4 };

#define LITERAL(text) text, sizeof text - 1

static Bytes wire;

static void add_frame(int type, int flags, uint32_t id, const char *payload, size_t length) {
  char header[FRAME_HEADER_BYTES] = {length >> 16, length >> 8, length, type, flags};
  memcpy(header + 5, &(uint32_t){htonl(id)}, 4);
  bytes_append(&wire, header, sizeof header);
  bytes_append(&wire, payload, length);
}

uint32_t grpc_next_call(Link *link) {
  Bytes *input = &link->input;
  uint32_t ended = 0;
  wire.length = 0;
  if (input->length >= strlen(PREFACE) && !memcmp(input->data, LITERAL(PREFACE))) {
    bytes_drop(input, strlen(PREFACE));
    /* Windows of 1 GiB for each stream and for the connection, which no benchmark uses up. */
    add_frame(SETTINGS, 0, 0, LITERAL("\x00\x04\x40\x00\x00\x00"));
    add_frame(WINDOW_UPDATE, 0, 0, LITERAL("\x40\x00\x00\x00"));
  }

  while (!ended && input->length >= FRAME_HEADER_BYTES) {
    const unsigned char *frame = (const unsigned char *)input->data;
    size_t length = frame[0] << 16 | frame[1] << 8 | frame[2];
    if (input->length < FRAME_HEADER_BYTES + length) break;

    int type = frame[3];
    int flags = frame[4];
    if (type == SETTINGS && !(flags & ACK)) add_frame(SETTINGS, ACK, 0, "", 0);
    if (type == PING && !(flags & ACK)) add_frame(PING, ACK, 0, input->data + FRAME_HEADER_BYTES, length);
    if (type == DATA && (flags & END_STREAM)) {
      memcpy(&ended, frame + 5, 4);
      ended = ntohl(ended);
    }
    bytes_drop(input, FRAME_HEADER_BYTES + length);
  }
  if (wire.length > 0) link_send(link, &wire);
  return ended;
}

const Bytes *grpc_head(const Stream *stream) {
  wire.length = 0;
  /* HPACK: the indexed `:status 200`, and a literal value for the indexed name `content-type`. */
  add_frame(HEADERS, END_HEADERS, stream->call_id, LITERAL("\x88\x0f\x10\x10" "application/grpc"));
  return &wire;
}

/* A protobuf field of wire type 2, of under 16,384 bytes. */
static void add_field(Bytes *into, int number, const char *data, size_t length) {
  bytes_append(into, &(char){number << 3 | 2}, 1);
  if (length < 128) bytes_append(into, &(char){length}, 1);
  else bytes_append(into, (char[]){length | 128, length >> 7}, 2);
  bytes_append(into, data, length);
}

static void add_tensor(Bytes *response, const char *name, const char *type) {
  static Bytes tensor;
  tensor.length = 0;
  add_field(&tensor, 1, name, strlen(name));
  add_field(&tensor, 2, type, strlen(type));
  add_field(&tensor, 3, LITERAL("\x01"));
  add_field(response, 5, tensor.data, tensor.length);
}

/* As from the vLLM back end, with four tensors. The prompt's length is the serial number plus 1. */
static void add_response(const Stream *stream, bool final) {
  static Bytes parameter, response, message;
  parameter.length = response.length = message.length = 0;
  add_field(&parameter, 1, LITERAL("triton_final_response"));
  add_field(&parameter, 2, (char[]){8, final}, 2);
  add_field(&response, 4, parameter.data, parameter.length);
  if (!final) {
    add_tensor(&response, "text_output", "BYTES");
    add_tensor(&response, "finish_reason", "BYTES");
    add_tensor(&response, "num_input_tokens", "UINT32");
    add_tensor(&response, "num_output_tokens", "UINT32");
    add_field(&response, 6, LITERAL("\x05\0\0\0 word"));
    add_field(&response, 6, LITERAL("\x04\0\0\0None"));
    add_field(&response, 6, (char *)&(int){stream->serial + 1}, 4);
    add_field(&response, 6, (char *)&(int){1}, 4);
  }

  bytes_append(&message, LITERAL("\0\0\0\0\0"));
  add_field(&message, 2, response.data, response.length);
  memcpy(message.data + 1, &(uint32_t){htonl(message.length - 5)}, 4);
  add_frame(DATA, 0, stream->call_id, message.data, message.length);
}

const Bytes *grpc_next_token(const Stream *stream) {
  wire.length = 0;
  add_response(stream, false);
  if (stream->tokens_made + 1 < stream->request.output_tokens) return &wire;

  add_response(stream, true);
  add_frame(HEADERS, END_HEADERS | END_STREAM, stream->call_id, LITERAL("\x00\x0bgrpc-status\x01" "0"));
  return &wire;
}
