/* What the decoders and encoders of cuda.file share. */
#ifndef LUACUDA_BINDING_FILE_CODEC_H
#define LUACUDA_BINDING_FILE_CODEC_H

#include "binding/buffer/buffer.h"
#include "driver/library.h"

#include <stdio.h>

#define LUACUDA_LOAD_CALL "cuda.file.load"
#define LUACUDA_SAVE_CALL "cuda.file.save"

/* An image goes to the device in strips of about this size, which stay in the processor's cache. */
enum { STRIP_BYTES = 1 << 19 };

/* Loads the library, or raises an error that names its package. Restricted mode refuses it. */
void luacuda_need_codec(lua_State *L, Library *library, const char *call);

/* Calls `body` with the running function's arguments, and then `release`, even if `body` has raised. So `body` may keep
 * the host's memory and a library's handles in `job`. It returns one value. */
int luacuda_run_job(lua_State *L, void (*body)(lua_State *L, void *job), void (*release)(void *job), void *job);

/* The stream of one of Lua's open files. */
FILE *luacuda_arg_file(lua_State *L, int arg);

/* The packed elements of an image, from the arguments `bytes, type, width, height`. */
const unsigned char *luacuda_arg_pixels(lua_State *L, Shape *shape);

/* Writes to the buffer at `index`, from `offset` bytes into its elements, not counting padding. The bytes may be reused
 * on return. */
void luacuda_write_part(lua_State *L, int index, size_t offset, const void *bytes, size_t size);

void luacuda_register_codecs(lua_State *L);
void luacuda_register_png(lua_State *L);
void luacuda_register_jpeg(lua_State *L);
void luacuda_register_zlib(lua_State *L);
void luacuda_register_pictures(lua_State *L);

#endif
