/* Paths and searches, on top of the system calls in files_posix.c and files_windows.c. */
#define _POSIX_C_SOURCE 200809L
#include "driver/os/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_separator(char c) { return c == '/' || c == LUACUDA_SEPARATOR; }

bool luacuda_path_join(char path[LUACUDA_PATH_SIZE], const char *folder, const char *name) {
  return snprintf(path, LUACUDA_PATH_SIZE, "%s/%s", folder, name) < LUACUDA_PATH_SIZE;
}

bool luacuda_path_parent(char *path) {
  size_t length = strlen(path);
  while (length > 0 && !is_separator(path[length - 1])) length--;
  if (length > 0) path[length - 1] = '\0';
  return length > 0;
}

void luacuda_folder_make(const char *path) {
  char part[LUACUDA_PATH_SIZE];
  for (size_t i = 0; path[i] && i + 1 < sizeof part; i++) {
    part[i] = path[i];
    part[i + 1] = '\0';
    if (path[i + 1] == '\0' || is_separator(path[i + 1])) luacuda_folder_make_one(part);
  }
}

typedef struct {
  const char *pattern;
  char **names;
  size_t count, capacity;
} Listing;

static bool matches(const char *name, const char *pattern) {
  size_t head = strcspn(pattern, "*"), tail = strlen(pattern + head + 1), length = strlen(name);
  return *name != '.' && length >= head + tail && strncmp(name, pattern, head) == 0 &&
         strcmp(name + length - tail, pattern + head + 1) == 0;
}

static bool add_name(Listing *listing, const char *name) {
  if (listing->count == listing->capacity) {
    size_t capacity = listing->capacity * 2 + 16;
    char **names = realloc(listing->names, capacity * sizeof *names);
    if (!names) return false;
    listing->names = names;
    listing->capacity = capacity;
  }
  char *copy = strdup(name);
  if (copy) listing->names[listing->count++] = copy;
  return copy != NULL;
}

static int compare_descending(const void *a, const void *b) { return strcmp(*(char *const *)b, *(char *const *)a); }

static bool add_match(const char *name, void *data) {
  Listing *listing = data;
  return matches(name, listing->pattern) && !add_name(listing, name);
}

static Listing list_matches(const char *folder, const char *pattern) {
  Listing listing = {.pattern = pattern};
  luacuda_folder_list(folder, add_match, &listing);
  if (listing.count > 1) qsort(listing.names, listing.count, sizeof *listing.names, compare_descending);
  return listing;
}

bool luacuda_files_visit(const char *root, const char *pattern, FileVisitor visit, void *data) {
  FileInfo info;
  if (*pattern == '\0') return luacuda_file_info(root, &info) && visit(root, data);
  char part[256], path[LUACUDA_PATH_SIZE];
  size_t length = strcspn(pattern, "/");
  const char *rest = pattern + length + (pattern[length] == '/');
  (void)snprintf(part, sizeof part, "%.*s", (int)length, pattern);
  if (!strchr(part, '*')) return luacuda_path_join(path, root, part) && luacuda_files_visit(path, rest, visit, data);
  Listing listing = list_matches(root, part);
  bool ended = false;
  for (size_t i = 0; i < listing.count; i++) {
    ended = ended || (luacuda_path_join(path, root, listing.names[i]) && luacuda_files_visit(path, rest, visit, data));
    free(listing.names[i]);
  }
  free(listing.names);
  return ended;
}
