/* The file-system calls that C lacks, for finding libraries and keeping the compiler's cache. */
#ifndef LUACUDA_DRIVER_OS_FILES_H
#define LUACUDA_DRIVER_OS_FILES_H

#include "driver/os/os.h"

#include <stdint.h>

typedef struct {
  bool is_file, is_folder;
  uint64_t size;
  int64_t modified; /* in nanoseconds */
} FileInfo;

/* Writes "folder/name". Returns false if that is too long. */
bool luacuda_path_join(char path[LUACUDA_PATH_SIZE], const char *folder, const char *name);

/* Removes the last component of a path. Returns false if it has only one. */
bool luacuda_path_parent(char *path);

/* These leave the reason for a failure in errno. */
bool luacuda_file_info(const char *path, FileInfo *info);
bool luacuda_file_read(const char *path, char *bytes, size_t size);

void luacuda_file_touch(const char *path);
void luacuda_file_remove(const char *path);

/* Creates the folder and its missing parents, accessible only to this user. The second function creates no parents. */
void luacuda_folder_make(const char *path);
void luacuda_folder_make_one(const char *path);

/* Writes the folder where this user's programs keep their caches. Returns false if there is none. */
bool luacuda_user_cache_folder(char path[LUACUDA_PATH_SIZE]);

/* Returns true to end the search. */
typedef bool (*FileVisitor)(const char *path, void *data);

/* Calls `visit` with the name of each entry of a folder, in no particular order. */
void luacuda_folder_list(const char *path, FileVisitor visit, void *data);

/* Calls `visit` with each path below `root` that matches `pattern`. Each component of the pattern may contain one `*`.
 * Names are visited in reverse order, which puts newer versions first. Returns true if the visitor ended the search. */
bool luacuda_files_visit(const char *root, const char *pattern, FileVisitor visit, void *data);

#endif
