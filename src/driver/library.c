/* Searches for an optional library and fills its function table.
 *
 * If the library's environment variable is set, only that file or folder is tried. Otherwise, NVIDIA's libraries are
 * sought in the active toolkit or Python environment, on the system's library path, and then in the default install
 * folders. Other libraries are sought on the system's library path and then in the active conda environment. */
#include "driver/library.h"

#include "driver/os/files.h"
#include "driver/text/setting.h"

#include <stdio.h>
#include <string.h>

/* The folders that match `pattern` below the folder that an environment variable names. With no variable, the pattern
 * starts at the root. A list of these ends with a NULL pattern. */
typedef struct Folders {
  const char *variable, *pattern;
} Folders;

#ifdef _WIN32
static const Folders NVIDIA_ACTIVE[] = {{"CUDA_PATH", "bin/x64"},
                                        {"CUDA_PATH", "bin"},
                                        {"CONDA_PREFIX", "Library/bin"},
                                        {"CONDA_PREFIX", "Lib/site-packages/nvidia/*/bin"},
                                        {"VIRTUAL_ENV", "Lib/site-packages/nvidia/*/bin/x86_64"},
                                        {"VIRTUAL_ENV", "Lib/site-packages/nvidia/*/bin"},
                                        {NULL, NULL}};
static const Folders NVIDIA_DEFAULT[] = {{"ProgramFiles", "NVIDIA GPU Computing Toolkit/CUDA/v*/bin/x64"},
                                         {"ProgramFiles", "NVIDIA GPU Computing Toolkit/CUDA/v*/bin"},
                                         {NULL, NULL}};
static const Folders CONDA[] = {{"CONDA_PREFIX", "Library/bin"}, {NULL, NULL}};

static const LibraryFiles *files_of(const Library *library) { return &library->windows; }
#else
static const Folders NVIDIA_ACTIVE[] = {{"CUDA_HOME", "lib*"},
                                        {"CUDA_PATH", "lib*"},
                                        {"VIRTUAL_ENV", "lib/python*/site-packages/nvidia/*/lib"},
                                        {"CONDA_PREFIX", "lib"},
                                        {"CONDA_PREFIX", "lib/python*/site-packages/nvidia/*/lib"},
                                        {NULL, NULL}};
static const Folders NVIDIA_DEFAULT[] = {{NULL, "usr/local/cuda/lib*"},
                                         {NULL, "usr/local/cuda-*/lib*"},
                                         {NULL, "opt/cuda/lib*"},
                                         {"HOME", ".local/lib/python*/site-packages/nvidia/*/lib"},
                                         {NULL, "usr/local/lib/python*/*-packages/nvidia/*/lib"},
                                         {NULL, NULL}};
static const Folders CONDA[] = {{"CONDA_PREFIX", "lib"}, {NULL, NULL}};

static const LibraryFiles *files_of(const Library *library) { return &library->posix; }
#endif

typedef struct Search {
  Library *library;
  LibraryError *error;
} Search;

/* Adds a line to the list of places tried, and returns false. */
static bool reject(const Search *search, const char *place, const char *outcome, const char *detail) {
  char *tried = search->error->tried;
  size_t length = strlen(tried);
  (void)snprintf(tried + length, sizeof search->error->tried - length, "\n  %.1024s: %.1024s%s", place, outcome,
                 detail);
  return false;
}

/* Fills the function table and the path. Returns the name of a required function that the file lacks, or NULL. */
static const char *resolve(Library *library, void *handle, const char *file) {
  bool has_path = false;
  for (size_t i = 0; library->symbols[i].name; i++) {
    LibraryFunction function = library->functions[i] = luacuda_library_function(handle, library->symbols[i].name);
    if (!function && library->symbols[i].required) return library->symbols[i].name;
    if (function && !has_path) has_path = luacuda_library_path(function, library->path);
  }
  if (!has_path) (void)snprintf(library->path, sizeof library->path, "%s", file);
  return NULL;
}

/* `file` is a path, or a bare name for the system to find. */
static bool try_file(const char *file, void *data) {
  const Search *search = data;
  LibraryFailure failure;
  void *handle = luacuda_library_open(file, &failure);
  if (!handle) return reject(search, file, failure.absent ? "not found" : failure.reason, "");
  const char *missing = resolve(search->library, handle, file);
  if (missing) return reject(search, file, "it has no ", missing);
  const char *problem = search->library->prepare ? search->library->prepare() : NULL;
  return problem ? reject(search, file, problem, "") : true;
}

static bool try_matches(Search *search, const char *root, const char *folders, const char *file) {
  char pattern[256], place[LUACUDA_PATH_SIZE];
  (void)snprintf(pattern, sizeof pattern, "%s%s%s", folders, *folders ? "/" : "", file);
  size_t length_before = strlen(search->error->tried);
  if (luacuda_files_visit(root, pattern, try_file, search)) return true;
  bool matched = strlen(search->error->tried) > length_before;
  if (!matched && luacuda_path_join(place, root, pattern)) reject(search, place, "not found", "");
  return false;
}

static bool try_below(Search *search, const char *root, const char *folders) {
  const LibraryFiles *files = files_of(search->library);
  if (files->pattern) return try_matches(search, root, folders, files->pattern);
  for (size_t i = 0; i < LIBRARY_MAX_FILE_NAMES && files->names[i]; i++)
    if (try_matches(search, root, folders, files->names[i])) return true;
  return false;
}

static bool try_folders(Search *search, const Folders *list) {
  for (const Folders *folders = list; folders->pattern; folders++) {
    char storage[LUACUDA_PATH_SIZE];
    const char *root = folders->variable ? luacuda_path_variable(folders->variable, storage) : "";
    if (folders->variable && !(root && *root)) continue;
    if (try_below(search, root, folders->pattern)) return true;
  }
  return false;
}

static bool try_system(Search *search) {
  const LibraryFiles *files = files_of(search->library);
  for (size_t i = 0; i < LIBRARY_MAX_FILE_NAMES && files->names[i]; i++)
    if (try_file(files->names[i], search)) return true;
  return false;
}

static bool try_file_or_folder(Search *search, const char *path) {
  FileInfo info;
  if (!luacuda_file_info(path, &info) || !info.is_folder) return try_file(path, search);
  return try_below(search, path, "") || try_below(search, path, "lib*");
}

/* There is no fallback from a library that the user has named, because getting another would be a surprise. */
static bool find(Search *search) {
  char storage[LUACUDA_PATH_SIZE];
  const char *variable = search->library->variable;
  const char *named = variable ? setting_path(luacuda_path_variable(variable, storage), storage, sizeof storage) : NULL;
  if (named) return try_file_or_folder(search, named);
  if (!search->library->is_from_nvidia) return try_system(search) || try_folders(search, CONDA);
  return try_folders(search, NVIDIA_ACTIVE) || try_system(search) || try_folders(search, NVIDIA_DEFAULT);
}

static void describe_absent(const Library *library, LibraryError *error) {
  const char *variable = library->variable, *note = library->note;
  (void)snprintf(error->message, sizeof error->message, "%s needs %s, which was not found. Install it (%s)%s%s.%s%s",
                 library->purpose, library->name, library->package, variable ? ", or name its library in " : "",
                 variable ? variable : "", note ? " " : "", note ? note : "");
}

bool luacuda_library_load(Library *library, LibraryError *error) {
  if (atomic_load(&library->loaded)) return true;
  error->tried[0] = '\0';
  pthread_mutex_lock(&library->lock);
  bool loaded = atomic_load(&library->loaded) || find(&(Search){library, error});
  atomic_store(&library->loaded, loaded);
  pthread_mutex_unlock(&library->lock);
  if (!loaded) describe_absent(library, error);
  return loaded;
}

bool luacuda_library_load_file(Library *library, const char *file, LibraryError *error) {
  *error = (LibraryError){0};
  if (!library->loaded) library->loaded = try_file(file, &(Search){library, error});
  return library->loaded;
}

void luacuda_library_describe_missing(const Library *library, const char *function, LibraryError *error) {
  error->tried[0] = '\0';
  (void)snprintf(error->message, sizeof error->message,
                 "this version of %s has no function %s. Install a newer one (%s).", library->name, function,
                 library->package);
}
