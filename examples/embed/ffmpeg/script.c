/* Lends each CUDA frame to a Lua script, and takes it back. */
#define _POSIX_C_SOURCE 200809L /* st_mtim, strdup */
#include "script.h"

#include "fail.h"

#include <errno.h>
#include <lauxlib.h>
#include <luacuda.h>
#include <lualib.h>
#include <string.h>
#include <sys/stat.h>

/* FFmpeg's header wants these two of cuda.h, and skips that file when CUDA_VERSION is defined. */
#define CUDA_VERSION 11000
typedef struct CUctx_st *CUcontext;
typedef struct CUstream_st *CUstream;
#include <libavutil/hwcontext.h>
#include <libavutil/hwcontext_cuda.h>

/* The stack holds the filter function, or nil while the script does not load; and during a frame, what is lent. */
enum { FILTER = 1, Y, UV, STREAM };

struct Script {
  lua_State *L;
  const char *path;
  struct stat loaded;
  char *last_report;
};

static void must(lua_State *L, int failed) {
  if (failed) die("%s", luacuda_error_text(L, -1));
}

/* A filter needs no io, os or debug, and neither does luacuda. */
static void open_libraries(lua_State *L) {
  static const luaL_Reg libraries[] = {{LUA_GNAME, luaopen_base},        {LUA_LOADLIBNAME, luaopen_package},
                                       {LUA_STRLIBNAME, luaopen_string}, {LUA_TABLIBNAME, luaopen_table},
                                       {LUA_MATHLIBNAME, luaopen_math},  {NULL, NULL}};
  for (const luaL_Reg *library = libraries; library->name; library++) luaL_requiref(L, library->name, library->func, 1);
  lua_settop(L, 0);
}

/* stdout may be the video. */
static int print_to_stderr(lua_State *L) {
  for (int i = 1, count = lua_gettop(L); i <= count; i++, lua_pop(L, 1))
    fprintf(stderr, "%s%s", i > 1 ? "\t" : "", luaL_tolstring(L, i, NULL));
  fputc('\n', stderr);
  return 0;
}

Script *script_open(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0) die("%s: %s", path, strerror(errno));
  Script *script = allocated(calloc(1, sizeof *script));
  lua_State *L = script->L = allocated(luaL_newstate());
  script->path = path;
  open_libraries(L);
  lua_register(L, "print", print_to_stderr);
  must(L, luacuda_preload(L));
  must(L, luacuda_restrict(L));
  must(L, luacuda_set_quota(L, (size_t)1 << 30));
  lua_pushnil(L);
  return script;
}

/* Pops the error. The same one on frame after frame is reported once. */
static void report(Script *script, long number) {
  lua_State *L = script->L;
  const char *text = luacuda_error_text(L, -1);
  if (luacuda_error_is_fatal(luacuda_error_code(L, -2))) die("frame %ld: %s", number, text);
  if (!script->last_report || strcmp(script->last_report, text) != 0)
    fprintf(stderr, "frame %ld passes through: %s\n", number, text);
  free(script->last_report);
  script->last_report = allocated(strdup(text));
  lua_pop(L, 2);
}

/* A message handler. error(table) and error(text, 0) name no line, so they are given the script's innermost. */
static int add_line(lua_State *L) {
  if (luacuda_error_code(L, 1)) return 1;
  bool has_text = lua_isstring(L, 1) || luaL_getmetafield(L, 1, "__tostring") != LUA_TNIL;
  const char *text = has_text ? luacuda_error_text(L, 1) : lua_pushfstring(L, "raised a %s", luaL_typename(L, 1));
  lua_Debug at;
  for (int level = 1; lua_getstack(L, level, &at) && lua_getinfo(L, "Sl", &at); level++) {
    if (at.source[0] != '@') continue;
    if (!strstr(text, at.short_src)) lua_pushfstring(L, "%s:%d: %s", at.short_src, at.currentline, text);
    break;
  }
  return 1;
}

/* Calls the function below its arguments. An error is reported, and leaves no results. */
static bool try_call(Script *script, int arguments, int results, long number) {
  lua_State *L = script->L;
  int handler = lua_gettop(L) - arguments;
  lua_pushcfunction(L, add_line);
  lua_insert(L, handler);
  bool worked = lua_pcall(L, arguments, results, handler) == LUA_OK;
  if (!worked) report(script, number);
  lua_remove(L, handler);
  return worked;
}

static void forget_report(Script *script) {
  free(script->last_report);
  script->last_report = NULL;
}

/* An editor that saves by renaming leaves a moment with no file, which counts as no change. */
static bool has_changed(Script *script) {
  struct stat now, then = script->loaded;
  if (stat(script->path, &now) != 0) return false;
  script->loaded = now;
  return now.st_ino != then.st_ino || now.st_size != then.st_size || now.st_mtim.tv_sec != then.st_mtim.tv_sec ||
         now.st_mtim.tv_nsec != then.st_mtim.tv_nsec;
}

static int load_filter(lua_State *L) {
  const char *path = lua_touserdata(L, 1);
  if (luaL_loadfilex(L, path, "t") != LUA_OK) return lua_error(L);
  lua_call(L, 0, 1);
  if (!lua_isfunction(L, -1)) return luaL_error(L, "%s must return a function, not %s", path, luaL_typename(L, -1));
  return 1;
}

static void reload(Script *script, long number) {
  lua_State *L = script->L;
  forget_report(script);
  lua_pushcfunction(L, load_filter);
  lua_pushlightuserdata(L, (void *)script->path);
  if (!try_call(script, 1, 1, number)) lua_pushnil(L);
  lua_replace(L, FILTER);
}

static void release_frame(void *data) {
  AVFrame *frame = data;
  av_frame_free(&frame);
}

static const AVCUDADeviceContext *device_of(const AVFrame *frame) {
  return ((AVHWFramesContext *)frame->hw_frames_ctx->data)->device_ctx->hwctx;
}

/* Pushes Y, UV and STREAM. The upload may still be under way, so its stream is named as the producer. */
static void lend(lua_State *L, const AVFrame *frame) {
  const AVCUDADeviceContext *cuda = device_of(frame);
  luacuda_Buffer planes[2] = {LUACUDA_BUFFER_INIT, LUACUDA_BUFFER_INIT};
  for (int i = 0; i < 2; i++) {
    planes[i].context = cuda->cuda_ctx;
    planes[i].address = (uintptr_t)frame->data[i];
    planes[i].type = i ? "u8x2" : "u8";
    planes[i].width = (size_t)AV_CEIL_RSHIFT(frame->width, i);
    planes[i].height = (size_t)AV_CEIL_RSHIFT(frame->height, i);
    planes[i].pitch = (size_t)frame->linesize[i];
  }
  luacuda_Loan loan = LUACUDA_LOAN_INIT;
  loan.producer = cuda->stream;
  loan.release = release_frame;
  loan.data = allocated(av_frame_clone(frame));
  must(L, luacuda_push_planes(L, planes, 2, &loan));
  must(L, luacuda_push_stream(L, cuda->cuda_ctx, cuda->stream));
}

/* Takes the whole stack, and the frame's number. */
static int call_filter(lua_State *L) {
  static const char *const fields[] = {"y", "uv", "stream", "number"};
  lua_pushvalue(L, FILTER);
  lua_createtable(L, 0, 4);
  for (int i = 0; i < 4; i++) {
    lua_pushvalue(L, Y + i);
    lua_setfield(L, -2, fields[i]);
  }
  lua_call(L, 1, 0);
  return 0;
}

/* luacuda_revoke would give only the code of a failed check. A wait raises it with the script's line. */
static int finish_work(lua_State *L) {
  lua_getfield(L, 1, "synchronize");
  lua_insert(L, 1);
  lua_call(L, 1, 0);
  return 0;
}

static bool run(Script *script, long number) {
  lua_State *L = script->L;
  lua_pushcfunction(L, call_filter);
  for (int i = FILTER; i <= STREAM; i++) lua_pushvalue(L, i);
  lua_pushinteger(L, number);
  return try_call(script, STREAM + 1, 0, number);
}

static bool finish(Script *script, const AVFrame *frame, long number) {
  lua_State *L = script->L;
  lua_pushcfunction(L, finish_work);
  must(L, luacuda_push_context(L, device_of(frame)->cuda_ctx));
  return try_call(script, 1, 0, number);
}

bool script_filter(Script *script, const AVFrame *frame, long number) {
  lua_State *L = script->L;
  if (has_changed(script)) reload(script, number);
  if (lua_isnil(L, FILTER)) return false;
  lend(L, frame);
  bool called = run(script, number), finished = finish(script, frame, number);
  int failure = luacuda_revoke(L, Y); /* UV goes with it, even if the script has kept either */
  if (failure) die("frame %ld: the script's work failed: %s", number, luacuda_error_name(failure));
  lua_settop(L, FILTER);
  if (called && finished) forget_report(script);
  return called && finished;
}

void script_close(Script *script) {
  lua_close(script->L);
  free(script->last_report);
  free(script);
}
