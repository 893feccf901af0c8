/* A run of bytes that belongs to someone else, and need not end in a NUL. */
#ifndef LUACUDA_BINDING_IMAGE_SPAN_H
#define LUACUDA_BINDING_IMAGE_SPAN_H

#include <stdbool.h>
#include <string.h>

typedef struct {
  const char *text;
  size_t length;
} Span;

static inline bool span_starts_with(Span span, const char *text) {
  return span.length >= strlen(text) && memcmp(span.text, text, strlen(text)) == 0;
}

static inline bool span_is(Span span, const char *text) {
  return span.length == strlen(text) && span_starts_with(span, text);
}

#endif
