/* The system calls behind files.h, for POSIX. */
#define _POSIX_C_SOURCE 200809L
#include "driver/os/files.h"

#ifndef _WIN32
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <utime.h>

static int64_t modified(const struct stat *status) {
  return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec);
}

bool luacuda_user_cache_folder(char path[LUACUDA_PATH_SIZE]) {
  const char *folder = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
  if (folder && *folder == '/') return snprintf(path, LUACUDA_PATH_SIZE, "%s", folder) < LUACUDA_PATH_SIZE;
  return home && *home && luacuda_path_join(path, home, ".cache");
}

bool luacuda_file_info(const char *path, FileInfo *info) {
  struct stat status;
  if (stat(path, &status) != 0) return false;
  *info = (FileInfo){S_ISREG(status.st_mode), S_ISDIR(status.st_mode), (uint64_t)status.st_size, modified(&status)};
  return true;
}

bool luacuda_file_read(const char *path, char *bytes, size_t size) {
  FILE *file = fopen(path, "rb");
  if (!file) return false;
  bool whole = fread(bytes, 1, size, file) == size;
  (void)fclose(file);
  if (!whole) errno = EIO;
  return whole;
}

void luacuda_file_touch(const char *path) { (void)utime(path, NULL); }

void luacuda_file_remove(const char *path) { (void)remove(path); }

void luacuda_folder_make_one(const char *path) { (void)mkdir(path, S_IRWXU); }

void luacuda_folder_list(const char *path, FileVisitor visit, void *data) {
  DIR *stream = opendir(*path ? path : "/");
  if (!stream) return;
  for (struct dirent *entry; (entry = readdir(stream));)
    if (visit(entry->d_name, data)) break;
  (void)closedir(stream);
}
#endif
