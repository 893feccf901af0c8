/* The engine's limits of size and nesting. docs/topics/ptx.md states them for users. */
#ifndef LUACUDA_CPU_PTX_IR_LIMITS_H
#define LUACUDA_CPU_PTX_IR_LIMITS_H

enum {
  PTX_MAX_TEXT = 64 << 20,     /* bytes in one PTX text */
  PTX_MAX_ARENA = 1536 << 20,  /* bytes of syntax, and of decoded code, for one program */
  PTX_MAX_NESTING = 64,        /* of blocks, initialisers and constant expressions */
  PTX_MAX_NAME = 65535,        /* characters in a name or a string */
  PTX_MAX_OPERANDS = 8192,     /* in one instruction or list */
  PTX_MAX_MODIFIERS = 15,      /* on one instruction */
  PTX_MAX_REGISTERS = 1 << 18, /* that one function uses */
  PTX_MAX_ALIGNMENT = 1 << 16,
  PTX_MAX_VERSION = 92, /* ten times the newest PTX ISA version known */
  PTX_MAX_TARGET = 121,

  PTX_MAX_PARAMETER_BYTES = 32764,
  PTX_MAX_OLD_PARAMETER_BYTES = 4352, /* before PTX 8.1 or sm_70 */
  PTX_MAX_CONST_BYTES = 64 << 10,
  PTX_MAX_STATIC_SHARED_BYTES = 48 << 10,
  PTX_MAX_LOCAL_BYTES = 512 << 10, /* in one function */
  PTX_MAX_FRAME_BYTES = 4 << 20,   /* of local memory and call arguments together, in one function */

  PTX_WIDEST_ACCESS = 16, /* bytes; a variable is aligned on the host as its address is, up to this */
  PTX_WARP_SIZE = 32,
  PTX_MAX_WARPS = 32,
  PTX_BARRIERS = 16,
  PTX_MAX_CALL_DEPTH = 1024,
  PTX_MAX_BLOCK_MEMORY = 1 << 30, /* bytes of registers and stacks that one running block holds */
};

#endif
