/* The module cuda.mpi.native, and the methods of a link. lua/cuda/meta/mpi.lua describes each. */
#define _GNU_SOURCE /* for RTLD_DEFAULT and RTLD_NOLOAD */
#define LUACUDA_MODULE

#include "luacuda.h"
#include "mpi/mpi_module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define LINK_TYPE "cuda.mpi.link"

enum { SENDING, RECEIVING, DIRECTIONS };
enum { INBOX_SIZE = 1 << 16 };

/* Its user values keep what is being sent and what is being received into. */
typedef struct Link {
  MPI_Comm comm;
  MPI_Request requests[DIRECTIONS];
  bool is_open, must_free, fills_inbox;
  char inbox[INBOX_SIZE];
} Link;

static Link *check_link(lua_State *L) {
  Link *link = luaL_checkudata(L, 1, LINK_TYPE);
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (finalized || !link->is_open)
    luacuda_mpi_raise(L, "deinitialized", "cuda.mpi", "MPI has been finalized, or the Lua state is closing");
  return link;
}

static Link *push_link(lua_State *L) {
  Link *link = lua_newuserdatauv(L, sizeof *link, DIRECTIONS);
  link->is_open = link->must_free = link->fills_inbox = false;
  link->requests[SENDING] = link->requests[RECEIVING] = MPI_REQUEST_NULL;
  luaL_setmetatable(L, LINK_TYPE);
  return link;
}

static int opened(Link *link) {
  link->is_open = link->must_free = true;
  return 1;
}

static int link_gc(lua_State *L) {
  Link *link = lua_touserdata(L, 1);
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (link->must_free && !finalized) MPI_Comm_free(&link->comm);
  link->is_open = link->must_free = false;
  return 0;
}

static int check_int(lua_State *L, int arg) {
  lua_Integer value = luaL_checkinteger(L, arg);
  luaL_argcheck(L, value >= 0 && value <= INT_MAX, arg, "out of range");
  return (int)value;
}

static size_t span_of(const luacuda_Buffer *buffer) {
  return buffer->depth ? ((buffer->depth - 1) * buffer->slice_height + buffer->height) * buffer->pitch : 0;
}

typedef struct Range {
  void *address;
  int size;
} Range;

/* Reads `buffer, offset, size` from `arg` on. The caller has waited for the buffer's work. */
static Range check_range(lua_State *L, int arg, bool is_written) {
  luacuda_Buffer buffer = LUACUDA_BUFFER_INIT;
  luacuda_check_buffer(L, arg, LUACUDA_NO_STREAM, &buffer);
  if (is_written && buffer.read_only)
    luacuda_mpi_raise(L, "not_permitted", "cuda.mpi", "the host has lent this memory read-only; receive into a copy");
  lua_Integer offset = luaL_checkinteger(L, arg + 1);
  int size = check_int(L, arg + 2);
  luaL_argcheck(L, offset >= 0 && (size_t)offset + (size_t)size <= span_of(&buffer), arg + 1, "outside the buffer");
  return (Range){(void *)(uintptr_t)(buffer.address + (size_t)offset), size};
}

/* An error between a start and its wait leaves the peer in the middle of a message. */
static MPI_Request *begin(lua_State *L, Link *link, int direction) {
  if (link->requests[direction] != MPI_REQUEST_NULL)
    luacuda_mpi_raise(L, "illegal_state", "cuda.mpi", "an earlier transfer was cut short by an error");
  lua_pushvalue(L, 4);
  lua_setiuservalue(L, 1, direction + 1);
  return &link->requests[direction];
}

static int link_start_send(lua_State *L) {
  Link *link = check_link(L);
  int rank = check_int(L, 2), tag = check_int(L, 3);
  size_t length = 0;
  Range range = {lua_type(L, 4) == LUA_TSTRING ? (void *)lua_tolstring(L, 4, &length) : NULL, 0};
  luaL_argcheck(L, length <= INBOX_SIZE, 4, "too long");
  range = range.address ? (Range){range.address, (int)length} : check_range(L, 4, false);
  CALL_MPI(L, MPI_Isend, range.address, range.size, MPI_BYTE, rank, tag, link->comm, begin(L, link, SENDING));
  return 0;
}

static int link_start_receive(lua_State *L) {
  Link *link = check_link(L);
  int rank = check_int(L, 2), tag = check_int(L, 3);
  bool fills_inbox = lua_isnoneornil(L, 4);
  Range range = fills_inbox ? (Range){link->inbox, INBOX_SIZE} : check_range(L, 4, true);
  lua_settop(L, 4);
  CALL_MPI(L, MPI_Irecv, range.address, range.size, MPI_BYTE, rank, tag, link->comm, begin(L, link, RECEIVING));
  link->fills_inbox = fills_inbox;
  return 0;
}

static int link_wait(lua_State *L) {
  Link *link = check_link(L);
  int direction = MPI_UNDEFINED, size = 0;
  MPI_Status status;
  luacuda_mpi_check(L, luacuda_mpi_wait(DIRECTIONS, link->requests, &direction, &status), "MPI_Testany");
  if (direction == MPI_UNDEFINED) return 0;
  lua_pushnil(L);
  lua_setiuservalue(L, 1, direction + 1);
  lua_pushboolean(L, direction == RECEIVING);
  if (direction == SENDING || !link->fills_inbox) return 1;
  CALL_MPI(L, MPI_Get_count, &status, MPI_BYTE, &size);
  lua_pushlstring(L, link->inbox, (size_t)size);
  return 2;
}

static int link_broadcast(lua_State *L) {
  Link *link = check_link(L);
  int rank = 0;
  CALL_MPI(L, MPI_Comm_rank, link->comm, &rank);
  Range range = check_range(L, 3, rank != check_int(L, 2));
  CALL_MPI(L, MPI_Bcast, range.address, range.size, MPI_BYTE, check_int(L, 2), link->comm);
  return 0;
}

static int link_allreduce(lua_State *L) {
  Link *link = check_link(L);
  Reduction reduction = luacuda_mpi_reduction(L, 2);
  Range range = check_range(L, 4, true);
  CALL_MPI(L, MPI_Allreduce, MPI_IN_PLACE, range.address, range.size / reduction.scalar_size, reduction.type,
           reduction.operation, link->comm);
  return 0;
}

/* Pushes the sequence of each rank's `size` bytes. */
static int push_gathered(lua_State *L, const Link *link, const char *mine, int size) {
  int ranks = 0;
  CALL_MPI(L, MPI_Comm_size, link->comm, &ranks);
  char *all = lua_newuserdatauv(L, (size_t)ranks * (size_t)size, 0);
  luacuda_mpi_check(L, luacuda_mpi_gather(link->comm, mine, size, all), "MPI_Iallgather");
  lua_createtable(L, ranks, 0);
  for (int rank = 0; rank < ranks; rank++) {
    lua_pushlstring(L, all + (size_t)rank * (size_t)size, (size_t)size);
    lua_rawseti(L, -2, rank + 1);
  }
  return 1;
}

static int link_gather(lua_State *L) {
  size_t size = 0;
  const char *mine = luaL_checklstring(L, 2, &size);
  luaL_argcheck(L, size <= INBOX_SIZE, 2, "too long");
  return push_gathered(L, check_link(L), mine, (int)size);
}

static int link_disagreement(lua_State *L) {
  Link *link = check_link(L);
  char description[DESCRIPTION_SIZE] = "";
  bool same = false;
  snprintf(description, sizeof description, "%s", luaL_checkstring(L, 2));
  luacuda_mpi_check(L, luacuda_mpi_agree(link->comm, description, &same), "MPI_Iallreduce");
  return same ? 0 : push_gathered(L, link, description, DESCRIPTION_SIZE);
}

static int link_split(lua_State *L) {
  const Link *link = check_link(L);
  bool by_machine = lua_toboolean(L, 3);
  int colour = lua_isnoneornil(L, 2) ? MPI_UNDEFINED : check_int(L, 2);
  Link *part = push_link(L);
  if (by_machine)
    CALL_MPI(L, MPI_Comm_split_type, link->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &part->comm);
  else
    CALL_MPI(L, MPI_Comm_split, link->comm, colour, 0, &part->comm);
  return part->comm == MPI_COMM_NULL ? 0 : opened(part);
}

static int link_place(lua_State *L) {
  const Link *link = check_link(L);
  int rank = 0, size = 0;
  CALL_MPI(L, MPI_Comm_rank, link->comm, &rank);
  CALL_MPI(L, MPI_Comm_size, link->comm, &size);
  lua_pushinteger(L, rank);
  lua_pushinteger(L, size);
  return 2;
}

static int start(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  lua_setfield(L, LUA_REGISTRYINDEX, "cuda.mpi.raise");
  Link *link = push_link(L);
  link->comm = luacuda_mpi_start(L);
  opened(link);
  link->must_free = !luacuda_mpi_announce_end_on(link->comm);
  return 1;
}

static int library(lua_State *L) {
  char text[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0, (*query)(void) = NULL;
  CALL_MPI(L, MPI_Get_library_version, text, &length);
  Dl_info mpi;
  void *handle = dladdr((void *)MPI_Init, &mpi) ? dlopen(mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  *(void **)&query = dlsym(handle ? handle : RTLD_DEFAULT, "MPIX_Query_cuda_support");
  lua_pushstring(L, text);
  lua_pushboolean(L, query && query());
  return 2;
}

static int is_libcuda(lua_State *L) {
  void *ours = dlopen(luaL_checkstring(L, 1), RTLD_LAZY | RTLD_NOLOAD);
  lua_pushboolean(L, ours && ours == dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD));
  return 1;
}

static int layout(lua_State *L) {
  luacuda_Buffer buffer = LUACUDA_BUFFER_INIT;
  luacuda_check_buffer(L, 1, LUACUDA_NO_STREAM, &buffer);
  lua_pushinteger(L, (lua_Integer)buffer.address);
  lua_pushinteger(L, (lua_Integer)span_of(&buffer));
  return 2;
}

static int takes_device_memory(lua_State *L) {
  lua_pushboolean(L, luacuda_mpi_reduction(L, 1).is_mpis_own);
  return 1;
}

__attribute__((visibility("default"))) int luaopen_cuda_mpi_native(lua_State *L) {
  static const luaL_Reg methods[] = {{"start_send", link_start_send},
                                     {"start_receive", link_start_receive},
                                     {"wait", link_wait},
                                     {"broadcast", link_broadcast},
                                     {"allreduce", link_allreduce},
                                     {"gather", link_gather},
                                     {"disagreement", link_disagreement},
                                     {"split", link_split},
                                     {"place", link_place},
                                     {NULL, NULL}};
  static const luaL_Reg functions[] = {{"start", start},
                                       {"library", library},
                                       {"layout", layout},
                                       {"is_libcuda", is_libcuda},
                                       {"takes_device_memory", takes_device_memory},
                                       {NULL, NULL}};
  if (luacuda_require(L)) return lua_error(L);
  luaL_newmetatable(L, LINK_TYPE);
  lua_pushcfunction(L, link_gc);
  lua_setfield(L, -2, "__gc");
  luaL_newlib(L, methods);
  lua_setfield(L, -2, "__index");
  luaL_newlib(L, functions);
  return 1;
}
