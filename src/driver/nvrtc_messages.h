/* What the binding and the program luacuda_nvrtc (src/nvrtc/main.c) say to each other.
 *
 * A number is 8 bytes in the machine's order, and a string is its length followed by its bytes. A list is a count
 * followed by that many strings.
 *
 * A request is NVRTC_PROTOCOL and then the lists of NvrtcList. A reply is an NvrtcOutcome and then five parts: the
 * strings of a message, the log, the PTX and the cubin, and the list of the expressions' mangled names. */
#ifndef LUACUDA_DRIVER_NVRTC_MESSAGES_H
#define LUACUDA_DRIVER_NVRTC_MESSAGES_H

#include "driver/os/process.h"

/* Change it with the messages. */
enum { NVRTC_PROTOCOL = 1 };

typedef enum {
  LIST_UNIT, /* the strings of NvrtcUnit */
  LIST_HEADER_NAMES,
  LIST_HEADER_TEXTS,
  LIST_OPTIONS,
  LIST_EXPRESSIONS,
  NVRTC_LISTS
} NvrtcList;

typedef enum { UNIT_LIBRARY, UNIT_SOURCE, UNIT_NAME, UNIT_STRINGS } NvrtcUnit;

/* An nvrtcResult, or this if the program cannot use NVRTC at all. */
typedef uint64_t NvrtcOutcome;
#define NVRTC_UNAVAILABLE UINT64_MAX

static inline bool luacuda_send_number(Channel channel, uint64_t number) {
  return luacuda_channel_write(channel, &number, sizeof number);
}

static inline bool luacuda_receive_number(Channel channel, uint64_t *number) {
  return luacuda_channel_read(channel, number, sizeof *number);
}

static inline bool luacuda_send_string(Channel channel, const char *bytes, size_t size) {
  return luacuda_send_number(channel, size) && luacuda_channel_write(channel, bytes, size);
}

#endif
