"""The frameworks that have a current stream. cbx imports neither: their arrays bring them."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from . import _core
from ._layout import ON_HOST


class Framework(ABC):
    def __init__(self, module: Any) -> None:
        self.module = module
        # A quicker way to a device's current stream, for use during one call.
        self.current_handle: Callable[[int], int] = lambda device: self.current_stream(device)[0]

    @abstractmethod
    def current_stream(self, device: int) -> tuple[int, object]:
        """The handle, and whatever keeps it valid."""

    def current_device(self) -> int:
        """Where work on host arrays alone goes, or ON_HOST if the framework has no say."""
        return ON_HOST


class Torch(Framework):
    def __init__(self, module: Any) -> None:
        super().__init__(module)
        # The public call builds an object, which takes several microseconds.
        self.current_handle = getattr(
            module._C,
            "_cuda_getCurrentRawStream",
            lambda device: module.cuda.current_stream(device).cuda_stream,
        )

    def current_stream(self, device: int) -> tuple[int, object]:
        return self.current_handle(device), None

    def current_device(self) -> int:
        cuda = self.module.cuda
        return int(cuda.current_device()) if cuda.is_initialized() else ON_HOST

    def has_known_records(self) -> bool:
        """Whether a tensor's record, and its autograd data, are where the extension would look."""
        torch = self.module
        try:
            # The caller's modes, such as selective checkpointing's, must not see the trial.
            with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
                tensor = torch.empty(1, dtype=torch.float32, device="cpu")
                return (
                    tensor._cdata == _core.torch_record_of(tensor)
                    and not _core.torch_may_require_grad(tensor)
                    and _core.torch_may_require_grad(tensor.requires_grad_())
                )
        except (AttributeError, RuntimeError):
            return False

    def export(self, tensor: Any) -> object:
        """For versions before 2.10, which lack DLPack's C exchange table."""
        return self.module.utils.dlpack.to_dlpack(tensor)

    def inspect(self, tensor: Any, autograd_tracks_write: bool) -> None:
        if tensor.is_conj() or tensor.is_neg():
            raise ValueError(
                "its conjugate or negative bit is set, so its memory does not hold its values; "
                "use resolve_conj() and resolve_neg()"
            )
        if tensor.numel() and not tensor.untyped_storage().nbytes():
            raise ValueError("its storage has been freed")
        if autograd_tracks_write:
            raise ValueError(
                "it requires grad, and autograd would not see the copy; use torch.no_grad()"
            )


class CuPy(Framework):
    def current_stream(self, device: int) -> tuple[int, object]:
        stream = self.module.cuda.get_current_stream(device)
        return stream.ptr, stream


# One of each, since the extension tells frameworks apart by identity.
torch_of = functools.cache(Torch)
cupy_of = functools.cache(CuPy)
