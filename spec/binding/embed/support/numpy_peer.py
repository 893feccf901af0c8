"""Exchanges tensors between NumPy and a Lua state, as a host would: python numpy_peer.py HOST_LIBRARY.

NumPy has its own declarations of DLPack, and it takes pinned memory as its own. Prints "ok" if all agrees.
"""
import ctypes
import gc
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p, py_object

import numpy as np

lib, api = ctypes.PyDLL(sys.argv[1]), ctypes.pythonapi
lib.new_state.restype = api.PyCapsule_GetPointer.restype = c_void_p
lib.run.restype, lib.in_use.restype, api.PyCapsule_New.restype = c_char_p, c_size_t, py_object
L = c_void_p(lib.new_state())
NAMES = {True: b"dltensor_versioned", False: b"dltensor"}
USED = {True: b"used_dltensor_versioned", False: b"used_dltensor"}


def lua(source):
    return lib.run(L, source.encode()).decode()


class FromLua:
    def __init__(self, versioned):
        self.versioned = versioned

    def __dlpack__(self, **_):
        tensor = c_void_p()
        assert lib.export_buffer(L, c_int(self.versioned), byref(tensor)) == 0
        return api.PyCapsule_New(tensor, NAMES[self.versioned], None)


def to_lua(array, versioned):
    capsule = py_object(array.__dlpack__(max_version=(1, 0) if versioned else None))
    tensor = c_void_p(api.PyCapsule_GetPointer(capsule, NAMES[versioned]))
    api.PyCapsule_SetName(capsule, USED[versioned])
    return lib.import_tensor(L, c_int(versioned), tensor)


lua("ctx = require('cuda').context()")
for scalar in "u8 i8 u16 i16 u32 i32 u64 i64 f16 f32 f64".split():
    for versioned in True, False:
        lua(f"""local values = {{}} for i = 1, 120 do values[i] = i - 1 end
                buffer = ctx:alloc_host('{scalar}x3', 5, 4, 2):write(values):view(1, 1, 0, 3, 2, 2)""")
        array = np.from_dlpack(FromLua(versioned))
        expected = np.arange(120).reshape(2, 4, 5, 3)[:, 1:3, 1:4]
        assert array.dtype == np.dtype(f"{scalar[0]}{int(scalar[1:]) // 8}"), scalar
        assert array.shape == expected.shape and (array == expected).all(), scalar

        # NumPy makes what came unversioned read-only, and so cannot hand it on.
        part = np.from_dlpack(FromLua(True))[1, :, 1:]
        references = sys.getrefcount(part)
        assert to_lua(part, versioned) == 0 and sys.getrefcount(part) == references + 1
        assert lua("return back.type .. ' ' .. back.width .. ' ' .. back.height") == f"{scalar}x3 2 2"
        values = lua("return table.concat(back:totable(), ' ')").split()
        assert [float(value) for value in values] == expected[1, :, 1:].flatten().tolist()
        lua("back:close()")
        assert sys.getrefcount(part) == references, "the deleter was not called"

assert to_lua(part.T, True) == to_lua(np.zeros(3), True) == to_lua(array, True) == 801
lua("buffer = nil collectgarbage() collectgarbage()")
assert lib.in_use(L) == 120 * 8 and (array == expected).all()
del array, part
gc.collect()
lua("collectgarbage()")
assert lib.in_use(L) == 0

lua("buffer = ctx:alloc_host('u8', 64):fill(1)")
memory = np.from_dlpack(FromLua(True))
for part, expected in ((memory.view(bool).reshape(1, 2, 4, 8), "u8 8 4 2"), (memory.view("c8").reshape(2, 2, 2), "f32x2 2 2 2"),
                       (memory.view("c16"), "f64x2 4 1 1"), (memory[:0].reshape(3, 0), "u8 0 3 1")):
    references = sys.getrefcount(part)
    assert to_lua(part, True) == 0
    assert lua("return table.concat({ back.type, back.width, back.height, back.depth }, ' ')") == expected
    lua("back:close()")
    assert sys.getrefcount(part) == references, "the deleter was not called"

# DLPack numbers kDLCUDA 2, kDLCUDAHost 3 and kDLCUDAManaged 13. An unversioned tensor's device follows its pointer.
for allocate, label in ("alloc_managed", 13), ("alloc_host", 3):
    lua(f"buffer = ctx:{allocate}('u8', 3):write('abc')")
    assert np.from_dlpack(FromLua(True)).tobytes() == b"abc"
    for as_device, expected in ("false", label), ("true", 2):
        lua(f"tensor = buffer:to_dlpack {{ versioned = false, as_device = {as_device} }}")
        assert c_int.from_address(int(lua("return ('%p'):format(tensor)"), 16) + 8).value == expected
        assert lua("return ctx:from_dlpack(tensor):read()") == "abc"
print("ok")
