/* Tells a program's variables from the constant data that compilers also put in global memory. */
#include "binding/image/variables.h"

#include "binding/image/cubin.h"
#include "binding/image/ptx_scan.h"

#include <ctype.h>

static Span after(Span span, size_t count) { return (Span){span.text + count, span.length - count}; }

/* libcu++'s tag objects, such as cuda::std::in_place. Internal linkage puts a namespace _INTERNAL_... around them. */
static bool is_library_tag(Span name) {
  if (!span_starts_with(name, "_ZN")) return false;
  name = after(name, 3);
  Span word = name;
  size_t length = 0;
  for (; word.length > 0 && isdigit((unsigned char)*word.text) && length < name.length; word = after(word, 1))
    length = length * 10 + (size_t)(*word.text - '0');
  if (span_starts_with(word, "_INTERNAL_") && length <= word.length) name = after(word, length);
  return span_starts_with(name, "4cuda3std") || span_starts_with(name, "4cuda3ptx");
}

static bool is_writable(Span name) {
  /* String literals, math tables, function names, and the tables of classes with virtual functions. */
  static const char *const CONSTANT[] = {"$str", "__cudart_", "__unnamed", "_ZTV", "_ZTT", "_ZTC", "_ZTI", "_ZTS"};
  for (size_t i = 0; i < sizeof CONSTANT / sizeof *CONSTANT; i++)
    if (span_starts_with(name, CONSTANT[i])) return false;
  bool temporary = span_starts_with(name, "__T") && name.length > 3 && isdigit((unsigned char)name.text[3]);
  /* A Lua kernel's constants, and any checked kernel's list of failed launches, which needs no order among them. */
  bool of_lua_kernel =
      span_is(name, "fault_names") || span_starts_with(name, "lua_constants_") || span_is(name, "lua_failed_launches");
  return !temporary && !is_library_tag(name) && !of_lua_kernel && !span_is(name, "luacuda_failed_launches");
}

bool luacuda_has_variables(Span ptx, Span image) {
  return ptx.length > 0 ? luacuda_ptx_any_variable(ptx, is_writable) : luacuda_image_any_variable(image, is_writable);
}
