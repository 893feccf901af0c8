/* Carries a file's owner, group, mode, ACL and extended attributes over to the file that replaces it, on Linux. */
#ifndef LUACUDA_DRIVER_OS_RIGHTS_H
#define LUACUDA_DRIVER_OS_RIGHTS_H

#include <stdbool.h>

struct stat;

/* `to` is the descriptor of a new file that only its owner can open, and `old` the status of `from`. Where the system
 * refuses the old group, permissions are reduced so that nobody gains access.
 * On failure the reason is in errno. */
bool luacuda_copy_rights(int to, const char *from, const struct stat *old);

#endif
