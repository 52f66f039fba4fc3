"""The frameworks that have a current stream. cbx imports neither: the program does."""

import functools
import platform
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from . import _core
from ._layout import ON_HOST, Description

# The releases whose private records torch_records.hpp may read, on x86-64, with the two offsets
# that differ between them. To add one, list it and run tests/python/with_cpu_torch.py in it.
CHECKED_TORCH = {
    "2.11.0": (176, 59),
    "2.12.0": (176, 59),
    "2.12.1": (176, 59),
    "2.13.0": (168, 59),
    "2.14.0": (168, 59),
    "2.14.1": (168, 59),
    "2.15.0": (168, 59),
    "2.16.0": (168, 60),
}

# The releases whose memory pool `CuPy._was_allocated_in` may look into.
CHECKED_CUPY = ("14.2.0",)

Places = list[tuple[int, int]]  # each a stream's handle and its device


@functools.cache
def _name_of(torch_dtype: object) -> str:
    return sys.intern(str(torch_dtype).removeprefix("torch."))


class Framework(ABC):
    """The extension calls these methods by name."""

    current_handle: Callable[[int], int]
    """Gives the handle of a device's current stream."""

    def __init__(self, module: Any) -> None:
        self.module = module

    @abstractmethod
    def is_started(self) -> bool:
        """Whether it may have work on a GPU."""

    @abstractmethod
    def current_stream(self, device: int) -> object:
        """The framework's own object, which keeps the handle valid."""

    @abstractmethod
    def take_over(self, arrays: list[Any], places: Places) -> list[bool]:
        """Says for each of its own device arrays whether cbx may let go of it.

        That is so if the allocator will not reuse the memory before the work so far in `places`.
        """


class Torch(Framework):
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        # The public call builds an object, which takes several microseconds.
        self.current_handle = getattr(
            module._C,
            "_cuda_getCurrentRawStream",
            lambda device: module.cuda.current_stream(device).cuda_stream,
        )
        self._streams: dict[tuple[int, int], object] = {}

    def is_started(self) -> bool:
        return bool(self.module.cuda.is_initialized())

    def current_device(self) -> int:
        """Where work on host tensors alone goes."""
        return int(self.module.cuda.current_device())

    def current_stream(self, device: int) -> Any:
        return self.module.cuda.current_stream(device)

    def use_records(self) -> bool:
        """Lets the extension read this release's records, if they have been checked."""
        offsets = CHECKED_TORCH.get(self.module.__version__.partition("+")[0])
        if offsets is None or platform.machine() != "x86_64":
            return False
        _core.set_torch_offsets(*offsets)
        return True

    def has_caching_allocator(self) -> bool:
        return self.module.cuda.get_allocator_backend() in ("native", "cudaMallocAsync")

    def describe(self, tensor: Any, written: bool) -> Description:
        """For releases before 2.10, which lack DLPack's C exchange table.

        Their capsules are made by an operator, which the caller's modes would see.
        """
        dtype, on_gpu = tensor.dtype, tensor.is_cuda
        if dtype.is_complex or tensor.is_quantized:
            self.inspect(tensor)
        if not on_gpu and not tensor.is_cpu:
            raise ValueError(f"it is on the device {tensor.device}, not in host or CUDA memory")
        size, device = tensor.element_size(), tensor.get_device() if on_gpu else ON_HOST
        shape, strides = tuple(tensor.shape), [step * size for step in tensor.stride()]
        return tensor.data_ptr(), _name_of(dtype), size, shape, strides, device, False, False, None

    def unwrap(self, tensor: Any) -> object:
        """The tensor that a subclass such as PyG's EdgeIndex keeps its values in, else itself.

        Other wrappers hold a part of their values, or values yet to arrive, so this takes only one
        that offers the inner tensor through `as_tensor()`.
        """
        if not hasattr(tensor, "as_tensor") or tensor.requires_grad:
            return tensor
        inner = tensor.as_tensor()
        is_kept = type(inner) is self.module.Tensor and inner is tensor.as_tensor()
        is_alike = is_kept and (inner.shape, inner.dtype) == (tensor.shape, tensor.dtype)
        return inner if is_alike else tensor

    def inspect(self, tensor: Any) -> None:
        """Raises if a tensor is of a kind whose memory does not simply hold its values."""
        if tensor.is_nested:
            raise ValueError("it is a nested tensor; pass the list that unbind() gives")
        if tensor.layout != self.module.strided:
            raise ValueError(f"its layout is {tensor.layout}; use to_dense()")
        if tensor.is_quantized:
            raise ValueError("it is quantized; use int_repr() or dequantize()")
        if tensor.is_meta:
            raise ValueError("it is a meta tensor, which has no memory")
        if tensor.is_conj() or tensor.is_neg():
            raise ValueError(
                "its conjugate or negative bit is set, so its memory does not hold its values; "
                "use resolve_conj() and resolve_neg()"
            )
        try:
            tensor.untyped_storage().data_ptr()
        except RuntimeError:
            raise ValueError("it has no memory of its own; pass a plain tensor") from None

    def note_stream(self, stream: Any) -> None:
        """Remembers a torch.cuda.Stream for `take_over`, if torch made it and so never destroys it.

        The allocator records an event in the stream whenever the tensor is freed. By then an
        external stream may be gone. Those have their handle for an id.
        """
        if stream.cuda_stream == 0 or stream.stream_id != stream.cuda_stream:
            self._streams[stream.cuda_stream, stream.device_index] = stream

    def take_over(self, arrays: list[Any], places: Places) -> list[bool]:
        """Takes tensors or storages."""
        torch = self.module
        for handle, device in places:
            if (handle, device) not in self._streams:
                self.note_stream(torch.cuda.default_stream(device))
                self.note_stream(self.current_stream(device))
        if any(place not in self._streams for place in places):
            return [False] * len(arrays)
        # The caller's modes, such as selective checkpointing's, must not see these operators.
        with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
            for array in arrays:
                tensor = array
                if not isinstance(array, torch.Tensor):
                    tensor = torch.empty(0, dtype=torch.uint8, device=array.device).set_(array)
                for place in places:
                    torch.Tensor.record_stream(tensor, self._streams[place])
        return [True] * len(arrays)


class CuPy(Framework):
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        self.current_handle = lambda device: self.current_stream(device).ptr

    # CuPy can be imported although its CUDA runtime does not suit the driver.
    @functools.cached_property
    def _works(self) -> bool:
        try:
            self.current_stream(0)
        except RuntimeError:
            return False
        return True

    def is_started(self) -> bool:
        return self._works

    def current_stream(self, device: int) -> Any:
        return self.module.cuda.get_current_stream(device)

    def take_over(self, arrays: list[Any], places: Places) -> list[bool]:
        """CuPy reuses a block only in the stream that allocated it, so there that is safe."""
        return [all(self._was_allocated_in(each.data.mem, *at) for at in places) for each in arrays]

    def _was_allocated_in(self, memory: Any, stream: int, device: int) -> bool:
        cuda = self.module.cuda
        if memory.device_id != device:
            return False
        if isinstance(memory, cuda.MemoryAsync):
            return bool(getattr(memory.stream_ref(), "ptr", None) == stream)
        if not hasattr(memory, "pool") or self.module.__version__ not in CHECKED_CUPY:
            return False
        # No public call names a pooled block's stream. The block's pickled state starts with its
        # chunk, which belongs to the arena that the pool keeps for that stream.
        pool, chunk = memory.pool(), memory.__reduce__()[2][0]
        return pool is not None and chunk.arena is pool._arena(stream)


# One of each, since the extension tells frameworks apart by identity.
torch_of = functools.cache(Torch)
cupy_of = functools.cache(CuPy)


def loaded_framework(name: str) -> Framework | None:
    """None while the module is still being imported, or if it only has that name."""
    module = sys.modules.get(name)
    if name == "torch":
        return torch_of(module) if hasattr(module, "from_dlpack") else None
    return cupy_of(module) if hasattr(module, "get_default_memory_pool") else None
