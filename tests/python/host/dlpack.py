"""A framework of its own, whose tensors have no memory."""

import ctypes
import itertools

TYPES = {
    "i32": (0, 32),
    "i64": (0, 64),
    "u8": (1, 8),
    "f16": (2, 16),
    "f32": (2, 32),
    "bf16": (4, 16),
    "complex_f32": (5, 64),
    "bool": (6, 8),
    "e4m3": (10, 8),
    "e4m3_fnuz": (11, 8),
    "e5m2": (12, 8),
}
CPU, CUDA = 1, 2


class Managed(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
    )


new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
addresses = itertools.count(1 << 40, 1 << 32)


class Tensor:
    def __init__(self, dtype, *shape, strides=None, offset=0, device=(CUDA, 0)):
        sizes = ctypes.c_int64 * len(shape)
        self.managed = Managed(
            next(addresses),
            device,
            len(shape),
            *TYPES[dtype],
            1,
            sizes(*shape),
            strides and sizes(*strides),
            offset,
        )
        self.streams = []

    def __dlpack_device__(self):
        return tuple(self.managed.device)

    def __dlpack__(self, *, stream):
        self.streams.append(stream)
        return new_capsule(ctypes.addressof(self.managed), b"dltensor", None)
