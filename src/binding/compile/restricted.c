/* The list of compiler options and the form of included paths that restricted mode allows. */
#include "binding/compile/restricted.h"

#include "binding/base/error.h"

#include <string.h>

static bool is_listed(const char *name, size_t length, const char *list) {
  for (size_t size; *list; list += size + 1) {
    size = strcspn(list, " ");
    if (size == length && memcmp(list, name, length) == 0) return true;
  }
  return false;
}

void luacuda_check_restricted_option(lua_State *L, const char *option) {
  static const char ALLOWED[] =
      "arch gpu-architecture dc device-c dw device-w rdc relocatable-device-code ewp extensible-whole-program G "
      "device-debug lineinfo generate-line-info dopt Ofc Ofast-compile maxrregcount ftz prec-sqrt prec-div fmad "
      "use_fast_math extra-device-vectorization define-macro undefine-macro no-source-include std w disable-warnings "
      "restrict default-device device-as-default-execution-space device-int128 diag-error diag-suppress diag-warn "
      "fdevice-syntax-only minimal ";
  if (strcmp(option, "--ptxas-options=-v") == 0) return; /* for kernel:resources */
  size_t dashes = strspn(option, "-");
  const char *name = option + dashes;
  bool macro = dashes == 1 && (*name == 'D' || *name == 'U') && name[1] != '\0';
  if (macro || (dashes > 0 && is_listed(name, strcspn(name, "="), ALLOWED) && !strpbrk(name, " \t\r\n"))) return;
  luacuda_raise(L, CUDA_ERROR_NOT_PERMITTED, "compile", "the compiler option '%s' is not allowed in restricted mode",
                option);
}

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* Whether `text` starts with a relative path, in quotes or angle brackets, that has no "..". */
static bool is_plain_path(const char *text) {
  text += strspn(text, " \t(");
  if ((*text != '"' && *text != '<') || strspn(text + 1, NAME_CHARACTERS) == 0) return false;
  size_t end = 1 + strspn(text + 1, NAME_CHARACTERS "/.-");
  for (size_t i = 1; i < end; i++)
    if (text[i] == '.' && text[i + 1] == '.') return false;
  return text[end] == (*text == '"' ? '"' : '>');
}

/* Checks the path that follows `word` at `at`, if that word is there. */
static void check_path_after(lua_State *L, const char *at, const char *word) {
  if (strncmp(at, word, strlen(word)) != 0 || is_plain_path(at + strlen(word))) return;
  size_t length = strcspn(at, "\n");
  luacuda_raise(L, CUDA_ERROR_NOT_PERMITTED, "compile",
                "restricted mode refuses '%s'; put the file's text in the `headers` option and include it by that name",
                lua_pushlstring(L, at, length < 60 ? length : 60));
}

void luacuda_check_restricted_source(lua_State *L, const char *text) {
  for (const char *at = text; *at; at++) {
    if (*at == '_') check_path_after(L, at, "__has_include");
    if (*at != '#') continue;
    const char *directive = at + 1 + strspn(at + 1, " \t");
    check_path_after(L, directive, "include");
    check_path_after(L, directive, "import");
    check_path_after(L, directive, "embed");
  }
}
