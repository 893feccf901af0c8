/* The compiler's cache on disk: a file per key, which holds a digest and then the payload. Processes need no lock,
 * since a file appears whole or not at all, and losing one only costs a compile. */
#include "binding/base/options.h"
#include "binding/compile/sha256.h"
#include "binding/file/files.h"
#include "binding/register.h"
#include "driver/os/files.h"
#include "driver/os/replace.h"
#include "driver/text/setting.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  char folder[LUACUDA_PATH_SIZE];
  uint64_t limit; /* in bytes; 0 when there is no cache */
} Cache;

typedef struct {
  uint64_t entries, bytes;
} CacheUse;

/* Writes cache entries, checks them, and keeps their folder within its bounds. */

#define SUFFIX ".luacuda"

/* Each store lists the folder, so the number of entries is bounded as well as their size. */
enum { DEFAULT_LIMIT = 256 << 20, MAX_ENTRIES = 2048, NAME_SIZE = 128 };

/* Reads LUACUDA_CACHE_DIR and LUACUDA_CACHE_SIZE; false if the size cannot be read. */
static bool cache_settings(Cache *cache) {
  char named[LUACUDA_PATH_SIZE], parent[LUACUDA_PATH_SIZE];
  const char *folder = setting_path(luacuda_path_variable("LUACUDA_CACHE_DIR", named), named, sizeof named);
  cache->limit = DEFAULT_LIMIT;
  if (!setting_number(getenv("LUACUDA_CACHE_SIZE"), (SettingRange){0, INT64_MAX, true}, &cache->limit)) return false;
  bool placed = folder ? snprintf(cache->folder, LUACUDA_PATH_SIZE, "%s", folder) < LUACUDA_PATH_SIZE
                       : luacuda_user_cache_folder(parent) && luacuda_path_join(cache->folder, parent, "luacuda");
  if (!placed) cache->limit = 0;
  return true;
}

static bool opens_with_digest(const char *text) { return strspn(text, "0123456789abcdef") == DIGEST_LENGTH; }

/* False if `key` is no digest. */
static bool cache_path(const Cache *cache, const char *key, char path[LUACUDA_PATH_SIZE]) {
  return cache->limit > 0 && opens_with_digest(key) && key[DIGEST_LENGTH] == '\0' &&
         snprintf(path, LUACUDA_PATH_SIZE, "%s/%s" SUFFIX, cache->folder, key) < LUACUDA_PATH_SIZE;
}

/* Whether the bytes of a file are undamaged. The payload starts DIGEST_LENGTH bytes in. */
static bool cache_intact(const char *bytes, size_t size) {
  char digest[DIGEST_LENGTH];
  if (size < DIGEST_LENGTH) return false;
  luacuda_sha256(bytes + DIGEST_LENGTH, size - DIGEST_LENGTH, digest);
  return memcmp(digest, bytes, DIGEST_LENGTH) == 0;
}

typedef struct {
  char name[NAME_SIZE];
  FileInfo info;
} Entry;

typedef struct {
  Entry *entries;
  size_t capacity;
  CacheUse use;
} Survey;

/* Counts our own files only, among them any temporary one that a killed process left. */
static bool add_entry(const char *path, void *data) {
  Survey *survey = data;
  const char *name = strrchr(path, '/') + 1;
  Entry entry;
  if (!opens_with_digest(name) || strncmp(name + DIGEST_LENGTH, SUFFIX, strlen(SUFFIX)) != 0) return false;
  if (snprintf(entry.name, NAME_SIZE, "%s", name) >= NAME_SIZE || !luacuda_file_info(path, &entry.info)) return false;
  if (survey->use.entries == survey->capacity) {
    Entry *entries = realloc(survey->entries, (survey->capacity * 2 + 64) * sizeof *entries);
    if (!entries) return true;
    survey->entries = entries;
    survey->capacity = survey->capacity * 2 + 64;
  }
  survey->entries[survey->use.entries++] = entry;
  survey->use.bytes += entry.info.size;
  return false;
}

static Survey take_survey(const Cache *cache) {
  Survey survey = {0};
  luacuda_files_visit(cache->folder, "*", add_entry, &survey);
  return survey;
}

static CacheUse cache_use(const Cache *cache) {
  Survey survey = take_survey(cache);
  free(survey.entries);
  return survey.use;
}

static int newest_first(const void *a, const void *b) {
  int64_t first = ((const Entry *)a)->info.modified, second = ((const Entry *)b)->info.modified;
  return (first < second) - (first > second);
}

static void trim(const Cache *cache) {
  Survey survey = take_survey(cache);
  CacheUse use = survey.use;
  if (use.entries > 1) qsort(survey.entries, use.entries, sizeof *survey.entries, newest_first);
  while (use.entries > 0 && (use.bytes > cache->limit || use.entries > MAX_ENTRIES)) {
    const Entry *oldest = &survey.entries[--use.entries];
    char path[LUACUDA_PATH_SIZE];
    if (luacuda_path_join(path, cache->folder, oldest->name)) luacuda_file_remove(path);
    use.bytes -= oldest->info.size;
  }
  free(survey.entries);
}

/* Writes an entry if it can, and drops those least recently used to stay within the limit. */
static void cache_store(const Cache *cache, const char *key, const char *payload, size_t size) {
  char path[LUACUDA_PATH_SIZE], digest[DIGEST_LENGTH];
  if (!cache_path(cache, key, path) || size + DIGEST_LENGTH > cache->limit) return;
  luacuda_sha256(payload, size, digest);
  luacuda_folder_make(cache->folder);
  const FilePiece pieces[] = {{digest, sizeof digest}, {payload, size}};
  const char *failure = luacuda_file_replace(path, pieces, 2, FILE_OF_CACHE);
  if (!failure) trim(cache);
}

/* The core's functions for the cache. They need no `io` library, and restricted mode refuses them. */

/* core.digest(bytes) -> SHA-256 in hexadecimal */
static int digest(lua_State *L) {
  size_t size;
  const char *bytes = luaL_checklstring(L, 1, &size);
  char text[DIGEST_LENGTH];
  luacuda_sha256(bytes, size, text);
  lua_pushlstring(L, text, sizeof text);
  return 1;
}

static void open_cache(lua_State *L, Cache *cache) {
  luacuda_forbid_if_restricted(L, "using the compiler's cache");
  if (!cache_settings(cache))
    luacuda_raise(
        L, CUDA_ERROR_INVALID_VALUE, "compile",
        "LUACUDA_CACHE_SIZE is '%s'; give a whole number of bytes, or a size such as 64M or 2G, or 0 for no cache",
        getenv("LUACUDA_CACHE_SIZE"));
}

/* core.cache_get(key) -> payload, or nothing */
static int cache_get(lua_State *L) {
  Cache cache;
  char path[LUACUDA_PATH_SIZE];
  open_cache(L, &cache);
  if (!cache_path(&cache, luaL_checkstring(L, 1), path) || luacuda_push_file(L, path)) return 0;
  size_t size;
  const char *bytes = lua_tolstring(L, -1, &size);
  if (!cache_intact(bytes, size)) return 0;
  luacuda_file_touch(path);
  lua_pushlstring(L, bytes + DIGEST_LENGTH, size - DIGEST_LENGTH);
  return 1;
}

/* core.cache_put(key, payload) */
static int cache_put(lua_State *L) {
  Cache cache;
  size_t size;
  const char *key = luaL_checkstring(L, 1), *payload = luaL_checklstring(L, 2, &size);
  open_cache(L, &cache);
  cache_store(&cache, key, payload, size);
  return 0;
}

/* core.cache_info() -> folder, entries, bytes, limit; or nothing if there is no cache */
static int cache_info(lua_State *L) {
  Cache cache;
  open_cache(L, &cache);
  if (cache.limit == 0) return 0;
  CacheUse use = cache_use(&cache);
  lua_pushstring(L, cache.folder);
  lua_pushinteger(L, (lua_Integer)use.entries);
  lua_pushinteger(L, (lua_Integer)use.bytes);
  lua_pushinteger(L, (lua_Integer)cache.limit);
  return 4;
}

void luacuda_register_cache(lua_State *L) {
  static const luaL_Reg functions[] = {{"digest", digest},
                                       {"cache_get", cache_get},
                                       {"cache_put", cache_put},
                                       {"cache_info", cache_info},

                                       {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
