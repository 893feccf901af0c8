/* Character classes of ASCII. Those of <ctype.h> follow the host program's locale: in Turkish, "i" and "I" differ by
 * more than case. */
#ifndef LUACUDA_DRIVER_TEXT_ASCII_H
#define LUACUDA_DRIVER_TEXT_ASCII_H

#include <stdbool.h>

static inline bool ascii_is_digit(int c) { return c >= '0' && c <= '9'; }
static inline bool ascii_is_upper(int c) { return c >= 'A' && c <= 'Z'; }
static inline int ascii_lower(int c) { return ascii_is_upper(c) ? c - 'A' + 'a' : c; }
static inline bool ascii_is_letter(int c) { return ascii_lower(c) >= 'a' && ascii_lower(c) <= 'z'; }
static inline bool ascii_is_alnum(int c) { return ascii_is_letter(c) || ascii_is_digit(c); }
static inline bool ascii_is_space(int c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

#endif
