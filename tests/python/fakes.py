"""As much of torch and CuPy as cbx touches, over cbx's own arrays. with_*.py test the real ones."""

import contextlib
import ctypes
import weakref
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
    tensor.lent = tensor.storage.__dlpack__(stream=-1)
    ctypes.memmove(out, _capsule_pointer(tensor.lent, b"dltensor"), _DLTENSOR_SIZE)
    return 0


# Version 1.3, no earlier table, three functions that cbx does not use, and the one that it does.
_TABLE = (ctypes.c_uint64 * 7)(1 | 3 << 32, 0, 0, 0, 0, ctypes.cast(_borrow, ctypes.c_void_p).value)
_TABLE_NAME = b"dlpack_exchange_api"


class FakeType(str):
    is_complex = property(lambda self: "complex" in self)


class FakeStorage:
    """What a tensor's `storage`, a cbx.Array, looks like to torch's users."""

    def __init__(self, memory, own):
        self.memory, self.device = memory, memory.device
        self.address, self.size = memory.address, memory.nbytes
        self.resizable = lambda: own

    def data_ptr(self):
        return self.address

    def nbytes(self):
        return self.size


class FakeTorch:
    """With `exchange` it plays 2.10 or later, else an older version."""

    __version__ = "0.0"
    strided = uint8 = from_dlpack = None

    def __init__(self, exchange=True):
        self.streams = {}  # the current one of each device
        self.external = set()  # the handles that torch did not make
        self.recorded = []  # an address and a handle for each record_stream
        self.backend = "native"
        self.grad_enabled = True
        torch = self

        class Tensor:
            __torch_dispatch__ = layout = None
            requires_grad = conj = neg = is_nested = is_quantized = is_meta = False

            def __init__(self, storage, own=False):
                """With `own` it plays a tensor from torch's allocator, else an imported one."""
                self.storage, self.own = storage, own
                self.made = lambda: None

            def untyped_storage(self):
                made = self.made() or FakeStorage(self.storage, self.own)
                self.made = weakref.ref(made)
                return made

            def set_(self, storage):
                self.storage = storage.memory
                return self

            def record_stream(self, stream):
                torch.recorded.append((self.storage.address, stream.cuda_stream))

            @property
            def dtype(self):
                return FakeType(self.storage.dtype)

            is_cuda = property(lambda self: self.storage.__dlpack_device__()[0] == 2)
            is_cpu = property(lambda self: not self.is_cuda)
            shape = property(lambda self: self.storage.shape)

            def data_ptr(self):
                return self.storage.address

            def element_size(self):
                return self.storage.itemsize

            def get_device(self):
                return self.storage.device

            def stride(self):
                return [step // self.storage.itemsize for step in self.storage.strides]

            def is_conj(self):
                return self.conj

            def is_neg(self):
                return self.neg

        class Stream:
            def __init__(self, handle, device=0):
                self.cuda_stream, self.device_index = handle, device
                self.stream_id = handle if handle in torch.external else 1

        self.Tensor, self.Stream = Tensor, Stream
        self.empty = lambda *shape, **options: Tensor(None)
        self._C = SimpleNamespace(
            _DisableTorchDispatch=contextlib.nullcontext,
            DisableTorchFunction=contextlib.nullcontext,
        )
        self.cuda = SimpleNamespace(
            Stream=Stream,
            is_initialized=lambda: True,
            current_device=lambda: 0,
            current_stream=lambda device: Stream(self.streams.get(device, 0), device),
            default_stream=lambda device: Stream(0, device),
            get_allocator_backend=lambda: self.backend,
        )
        if exchange:
            Tensor.__dlpack_c_exchange_api__ = _new_capsule(_TABLE, _TABLE_NAME, None)
            self._C._cuda_getCurrentRawStream = lambda device: self.streams.get(device, 0)

    def is_grad_enabled(self):
        return self.grad_enabled


class FakeCuPy:
    __version__ = "0.0"
    get_default_memory_pool = None

    def __init__(self):
        self.streams = {}

        class MemoryAsync(SimpleNamespace):
            pass

        class Array:
            def __init__(self, memory, identity="UnownedMemory", allocated_in=None):
                """`identity` is the kind of memory, as a pool names it."""
                device = memory.device or 0
                block = {"ptr": memory.address, "size": memory.nbytes, "device_id": device}
                if allocated_in is None:
                    mem = SimpleNamespace(**block, held=memory, identity=identity)
                else:
                    stream = SimpleNamespace(ptr=allocated_in)
                    mem = MemoryAsync(**block, held=memory, stream_ref=lambda: stream)
                self.data = SimpleNamespace(ptr=memory.address, device_id=device, mem=mem)
                self.dtype = np.dtype(memory.dtype)
                self.shape, self.strides = memory.shape, memory.strides

        self.ndarray = Array
        self.cuda = SimpleNamespace(
            MemoryAsync=MemoryAsync,
            get_current_stream=lambda device: SimpleNamespace(ptr=self.streams.get(device, 0)),
        )


class OnlyDLPack:
    def __init__(self, array):
        self.array = array
        self.told = []

    def __dlpack__(self, *, stream=None, max_version=None):
        self.told.append(stream)
        unordered = None if isinstance(self.array, np.ndarray) else -1
        return self.array.__dlpack__(stream=unordered, max_version=max_version)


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
