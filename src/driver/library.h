/* Finds and loads the optional libraries, such as NVRTC and libzstd. Each is loaded on first use and never unloaded.
 *
 * To add a library, follow compression.h and compression.c:
 *
 * 1. List its functions in an X-macro, as X(name, required, result, (parameters)). A function is required if every
 *    version of the library has it, so that a file without it must be some other library.
 * 2. Declare its function table, a struct that opens with LUACUDA_LIBRARY_FIELDS.
 * 3. Define the table with LUACUDA_LIBRARY, which takes the description of the library.
 * 4. Add it to libraries.c, for `luacuda info`, and to spec/driver/library_spec.lua, which compares the declarations
 *    with the library's own header. */
#ifndef LUACUDA_DRIVER_LIBRARY_H
#define LUACUDA_DRIVER_LIBRARY_H

#include "driver/os/os.h"

#include <pthread.h>
#include <stdatomic.h>

enum { LIBRARY_MAX_FILE_NAMES = 8 };

/* What a library's file is called on one operating system. */
typedef struct LibraryFiles {
  const char *names[LIBRARY_MAX_FILE_NAMES]; /* in order of preference */
  const char *pattern; /* optional, with one `*`: used instead of `names` when we search a folder ourselves */
} LibraryFiles;

typedef struct LibrarySymbol {
  const char *name;
  bool required;
} LibrarySymbol;

typedef struct Library {
  /* The description. Errors read "<purpose> needs <name>, which was not found. Install it (<package>)". */
  const char *name, *purpose, *package;
  const char *note;     /* optional: a last sentence for that error */
  const char *variable; /* optional: an environment variable that names the file or its folder */
  LibraryFiles posix, windows;
  bool is_from_nvidia; /* whether to look in CUDA toolkits and in pip's nvidia packages */
  /* Optional: called once the functions and `path` are set. Returns NULL to accept the file, or why it is unusable. */
  const char *(*prepare)(void);

  char path[LUACUDA_PATH_SIZE]; /* of the file, once it is loaded */

  /* The rest is private to the loader. */
  const LibrarySymbol *symbols;
  LibraryFunction *functions;
  pthread_mutex_t lock;
  atomic_bool loaded;
} Library;

typedef struct LibraryError {
  char message[1024]; /* has no paths, so it may be shown in restricted mode */
  char tried[8192];   /* each place that was tried and the outcome, as indented lines that start with a newline */
} LibraryError;

/* Loads the library unless it is loaded already. After a failure, the next call searches again. Safe from any thread.
 * The pointers in the function table may be read only after this has returned true. */
bool luacuda_library_load(Library *library, LibraryError *error);

/* The same for one file, with no search. It is for a program that has one thread at a time. */
bool luacuda_library_load_file(Library *library, const char *file, LibraryError *error);

/* Loads the library of a function table, and checks that it has this function. If not, fills `error` and is false:
 *
 *   if (!LUACUDA_LIBRARY_HAS(luacuda_zstd, ZSTD_decompress, &error)) return report(error.message);
 *   luacuda_zstd.ZSTD_decompress(...); */
#define LUACUDA_LIBRARY_HAS(table, function, error)                                                                    \
  (luacuda_library_load(&(table).library, error) &&                                                                    \
   ((table).function || (luacuda_library_describe_missing(&(table).library, #function, error), false)))

/* The fields of a function table: `library`, and a pointer named after each function, which is NULL if the loaded
 * version lacks it. The loader sees the same pointers as the array `functions`. */
#define LUACUDA_LIBRARY_FIELDS(FUNCTIONS)                                                                              \
  Library library;                                                                                                     \
  union {                                                                                                              \
    struct {                                                                                                           \
      FUNCTIONS(LUACUDA_LIBRARY_POINTER)                                                                               \
    };                                                                                                                 \
    LibraryFunction functions[0 FUNCTIONS(LUACUDA_LIBRARY_PLUS_ONE)];                                                  \
  }

/* The initializer of the function table `table`. The other arguments set the fields of the description. */
#define LUACUDA_LIBRARY(table, FUNCTIONS, ...)                                                                         \
  {                                                                                                                    \
    .library = {                                                                                                       \
      .symbols = (const LibrarySymbol[]){FUNCTIONS(LUACUDA_LIBRARY_SYMBOL){NULL, false}},                              \
      .functions = (table).functions,                                                                                  \
      .lock = PTHREAD_MUTEX_INITIALIZER,                                                                               \
      __VA_ARGS__                                                                                                      \
    }                                                                                                                  \
  }

/* The rest is used only by the macros above. */

/* NOLINTBEGIN(bugprone-macro-parentheses): these are not expressions */
#define LUACUDA_LIBRARY_POINTER(name, required, result, parameters) result(*name) parameters;
#define LUACUDA_LIBRARY_SYMBOL(name, required, result, parameters) {#name, required},
#define LUACUDA_LIBRARY_PLUS_ONE(name, required, result, parameters) +1
/* NOLINTEND(bugprone-macro-parentheses) */

void luacuda_library_describe_missing(const Library *library, const char *function, LibraryError *error);

#endif
