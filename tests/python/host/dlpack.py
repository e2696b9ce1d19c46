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


class Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", ctypes.c_char * Managed.context.offset),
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


class FlaggedTensor(Tensor):
    """A tensor of DLPack 1, which can be read-only."""

    def __init__(self, *arguments, is_read_only):
        super().__init__(*arguments)
        self.versioned = Versioned((1, 0), flags=is_read_only)
        place = ctypes.addressof(self.versioned) + Versioned.tensor.offset
        ctypes.memmove(place, ctypes.addressof(self.managed), Versioned.tensor.size)

    def __dlpack__(self, *, stream, max_version):
        assert max_version[0] == 1
        self.streams.append(stream)
        return new_capsule(ctypes.addressof(self.versioned), b"dltensor_versioned", None)


class JaxArray(Tensor):
    """Like JAX's, it is immutable and does not say so."""

    __module__ = "jaxlib._jax"
