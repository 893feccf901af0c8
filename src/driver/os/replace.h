/* Replaces a file atomically. It writes a temporary file in the same folder and renames it, so that no reader ever sees
 * a partly written file. */
#ifndef LUACUDA_DRIVER_OS_REPLACE_H
#define LUACUDA_DRIVER_OS_REPLACE_H

#include <stddef.h>

typedef struct FilePiece {
  const void *bytes;
  size_t size;
} FilePiece;

typedef enum FileRole {
  /* Only this user can read the file, and it is not flushed to the disk. The temporary name starts with the path. */
  FILE_OF_CACHE,
  /* The file is flushed before the rename, and keeps the old file's permissions and attributes. Symbolic links are
   * followed, a read-only file is refused, and a pipe or a device is written in place. */
  FILE_OF_USER
} FileRole;

/* Returns NULL on success. On failure, sets errno and returns the words that go before the path in a message, such as
 * "cannot write". */
const char *luacuda_file_replace(const char *path, const FilePiece *pieces, size_t count, FileRole role);

#endif
