/* Helpers that the Windows files of this folder share, mainly to convert paths for Windows' wide-character calls. */
#ifndef LUACUDA_DRIVER_OS_WINDOWS_H
#define LUACUDA_DRIVER_OS_WINDOWS_H

#include "driver/os/os.h"

/* Converts UTF-8 to UTF-16, and slashes to backslashes. A path that is not valid UTF-8 is read in the process's code
 * page, which Lua's `arg` and `os.getenv` use. If the path is too long, sets errno and returns false. */
bool luacuda_path_widen(wchar_t wide[LUACUDA_PATH_SIZE], const char *path);

/* Converts UTF-16 to UTF-8. Returns false if the result is too long. */
bool luacuda_path_narrow(char path[LUACUDA_PATH_SIZE], const wchar_t *wide);

/* Sets errno from GetLastError, and returns false. */
bool luacuda_windows_failed(void);

/* How many of `size` bytes to pass to one call of ReadFile or WriteFile. */
static inline unsigned long luacuda_io_piece(size_t size) { return size < 1 << 24 ? (unsigned long)size : 1 << 24; }

#endif
