/* The texture and surface instructions: what decode_texture.c hands to texture.c. */
#ifndef LUACUDA_CPU_PTX_RUN_TEXTURE_H
#define LUACUDA_CPU_PTX_RUN_TEXTURE_H

#include "cpu/ptx/ir/program.h"

/* An instruction's `extra`. Its slot PTX_A holds the handle and PTX_SECOND a fetch's predicate. `type` and `count` are
 * those of `data`, and `second_type` that of the coordinates. */
typedef struct {
  int rank;
  PtxSlot coordinates[TEXTURE_AXES], shifts[TEXTURE_AXES], data[TEXTURE_CHANNELS];
} PtxTextureOperands;

/* The `variant` of a fetch: the channel that a tld4 gathers, or this for tex. */
enum { PTX_TEX_SAMPLES = TEXTURE_CHANNELS };

/* The `variant` of suld and sust: what an access outside the surface does. In the order of PTX_BOUNDARY_NAMES. */
enum { PTX_BOUNDARY_TRAP, PTX_BOUNDARY_CLAMP, PTX_BOUNDARY_ZERO };
#define PTX_BOUNDARY_NAMES "trap clamp zero"

/* The `variant` of txq and suq is the axis that they measure, or this. */
enum { PTX_QUERY_NORMALIZED = TEXTURE_AXES };

PtxStep luacuda_ptx_step_fetch, luacuda_ptx_step_surface_load, luacuda_ptx_step_surface_store,
    luacuda_ptx_step_texture_query, luacuda_ptx_step_surface_query;

#endif
