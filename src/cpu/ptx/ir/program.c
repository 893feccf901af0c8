/* Gives a function's registers their places in its frame. */
#include "cpu/ptx/ir/program.h"

PtxSlot luacuda_ptx_new_register(PtxFailure *failure, PtxFunction *function, PtxType type, unsigned count) {
  PtxStorage storage = ptx_storage(type);
  uint32_t size = count * ptx_register_bytes(storage);
  if ((function->register_count += count) > PTX_MAX_REGISTERS)
    PTX_REFUSE(failure, "a function uses more than the limit of %d registers", PTX_MAX_REGISTERS);
  PtxSlot slot = {function->register_bytes, PTX_BANK_FRAME, storage, type, false};
  /* Predicates are packed together, in aligned chunks between the rows. */
  bool shares_line = storage == PTX_MASK && count == 1;
  if (shares_line && function->next_predicate % PTX_ROW_ALIGNMENT)
    slot.offset = function->next_predicate;
  else
    function->register_bytes += (uint32_t)ptx_align(size, PTX_ROW_ALIGNMENT);
  if (shares_line) function->next_predicate = slot.offset + size;
  return slot;
}
