/* Parses the values of environment variables, for both the binding and the CPU driver. Letter case is ignored, and so
 * are spaces and quotes around a value. Each function takes the result of getenv, which may be NULL. */
#ifndef LUACUDA_DRIVER_TEXT_SETTING_H
#define LUACUDA_DRIVER_TEXT_SETTING_H

#include "driver/text/ascii.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct SettingText {
  const char *at, *end;
} SettingText;

static inline SettingText setting_trim(SettingText text) {
  while (text.at < text.end && ascii_is_space(*text.at)) text.at++;
  while (text.at < text.end && ascii_is_space(text.end[-1])) text.end--;
  return text;
}

/* Windows' `set` and Docker's env files leave the quotes in a value. */
static inline SettingText setting_text(const char *value) {
  if (!value) value = "";
  SettingText text = setting_trim((SettingText){value, value + strlen(value)});
  bool quoted = text.end - text.at >= 2 && (*text.at == '"' || *text.at == '\'') && text.end[-1] == *text.at;
  return quoted ? setting_trim((SettingText){text.at + 1, text.end - 1}) : text;
}

static inline bool setting_equals(SettingText text, const char *word) {
  while (text.at < text.end && ascii_lower(*text.at) == *word) text.at++, word++;
  return text.at == text.end && *word == '\0';
}

/* Whether the value is this word, which is given in lower case. */
static inline bool setting_is(const char *value, const char *word) { return setting_equals(setting_text(value), word); }

static inline bool setting_is_blank(const char *value) { return setting_is(value, ""); }

/* The power of two that a unit stands for, or -1. K, KB and KiB all mean 1024 bytes. */
static inline int setting_unit_shift(SettingText unit) {
  static const char prefixes[] = "kmgt";
  const char *prefix = unit.at < unit.end ? strchr(prefixes, ascii_lower(*unit.at)) : NULL;
  if (prefix) unit.at++;
  if (!setting_equals(unit, "") && !setting_equals(unit, "b") && !(prefix && setting_equals(unit, "ib"))) return -1;
  return prefix ? 10 * (int)(prefix - prefixes + 1) : 0;
}

typedef struct SettingRange {
  uint64_t min, max;
  bool is_size; /* whether a unit of bytes may follow */
} SettingRange;

/* Reads a whole number. A blank value leaves `number` as it is, and a bad one returns false. */
static inline bool setting_number(const char *value, SettingRange range, uint64_t *number) {
  SettingText text = setting_text(value);
  if (text.at == text.end) return true;
  if (!ascii_is_digit(*text.at)) return false;
  uint64_t count = 0;
  for (; text.at < text.end && ascii_is_digit(*text.at); text.at++)
    if (__builtin_mul_overflow(count, 10, &count) || __builtin_add_overflow(count, *text.at - '0', &count))
      return false;
  int shift = range.is_size ? setting_unit_shift(setting_trim(text)) : text.at == text.end ? 0 : -1;
  if (shift < 0 || count > range.max >> shift || count << shift < range.min) return false;
  *number = count << shift;
  return true;
}

/* The path that a value names, with a leading "~/" as the home folder, or NULL if it is blank. The result is written to
 * `storage`, which may overlap `value`. A path that does not fit is returned unchanged, and fails when it is used. */
static inline const char *setting_path(const char *value, char *storage, size_t size) {
  SettingText text = setting_text(value);
  if (text.at == text.end) return NULL;
  const char *home = text.end - text.at >= 2 && memcmp(text.at, "~/", 2) == 0 ? getenv("HOME") : NULL;
  size_t before = home ? strlen(home) : 0;
  if (before > 0) text.at++;
  size_t length = (size_t)(text.end - text.at);
  if (before + length >= size) return value;
  memmove(storage + before, text.at, length);
  if (before > 0) memcpy(storage, home, before);
  storage[before + length] = '\0';
  return storage;
}

#endif
