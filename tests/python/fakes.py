"""As much of torch and CuPy as cbx touches, over cbx's own arrays. with_*.py test the real ones."""

import ctypes
from types import SimpleNamespace

import numpy as np

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
_DLTENSOR_SIZE = 48


@ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)
def _borrow(tensor, out):
    tensor.lent = tensor.storage.__dlpack__()
    ctypes.memmove(out, _capsule_pointer(tensor.lent, b"dltensor"), _DLTENSOR_SIZE)
    return 0


# Version 1.3, no earlier table, three functions that cbx does not use, and the one that it does.
_TABLE = (ctypes.c_uint64 * 7)(1 | 3 << 32, 0, 0, 0, 0, ctypes.cast(_borrow, ctypes.c_void_p).value)
_TABLE_NAME = b"dlpack_exchange_api"


class FakeTorch:
    """With `exchange` it plays 2.10 or later, else an older version."""

    def __init__(self, exchange=True):
        self.streams = {}  # the current one of each device
        self.grad_enabled = True

        class Tensor:
            __torch_dispatch__ = None
            requires_grad = conj = neg = freed = False

            def __init__(self, storage):
                self.storage = storage

            def untyped_storage(self):
                return SimpleNamespace(nbytes=lambda: 0 if self.freed else 1, held=self.storage)

            def numel(self):
                return self.storage.nbytes // self.storage.itemsize

            def is_conj(self):
                return self.conj

            def is_neg(self):
                return self.neg

        self.Tensor = Tensor
        self._C = SimpleNamespace()
        self.cuda = SimpleNamespace(is_initialized=lambda: True, current_device=lambda: 0)
        if exchange:
            Tensor.__dlpack_c_exchange_api__ = _new_capsule(_TABLE, _TABLE_NAME, None)
            self._C._cuda_getCurrentRawStream = lambda device: self.streams.get(device, 0)
        else:
            export = SimpleNamespace(to_dlpack=lambda tensor: tensor.storage.__dlpack__())
            self.utils = SimpleNamespace(dlpack=export)
            self.cuda.current_stream = lambda device: SimpleNamespace(
                cuda_stream=self.streams.get(device, 0)
            )

    def is_grad_enabled(self):
        return self.grad_enabled


class FakeCuPy:
    def __init__(self):
        self.streams = {}

        class Array:
            def __init__(self, memory):
                self.data = SimpleNamespace(ptr=memory.address, device_id=memory.device, mem=memory)
                self.dtype, self.itemsize = np.dtype(memory.dtype), memory.itemsize
                self.shape, self.strides = memory.shape, memory.strides

        self.ndarray = Array
        self.cuda = SimpleNamespace(
            get_current_stream=lambda device: SimpleNamespace(ptr=self.streams.get(device, 0))
        )


class OnlyDLPack:
    def __init__(self, array):
        self.array = array
        self.told = []

    def __dlpack__(self, *, stream=None, max_version=None):
        self.told.append(stream)
        return self.array.__dlpack__(max_version=max_version)


class OnlyOldDLPack(OnlyDLPack):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


class OnlyArrayInterface:
    def __init__(self, array):
        self.array = array
        self.__array_interface__ = array.__array_interface__


class OnlyCudaInterface:
    def __init__(self, array, stream=None):
        self.array = array
        self.__cuda_array_interface__ = {**array.__cuda_array_interface__, "stream": stream}
