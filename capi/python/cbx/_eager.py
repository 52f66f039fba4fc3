"""Keeps torch.compile out of cbx's calls, which it would warn that it cannot trace."""

import functools
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def eager(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """As `torch.compiler.disable`, but it imports nothing, and waits until the compiler is."""
    hidden: Callable[Parameters, Result] | None = None

    @functools.wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        nonlocal hidden
        if hidden is None:
            dynamo: Any = sys.modules.get("torch._dynamo")
            if not hasattr(dynamo, "disable"):
                return function(*arguments, **keywords)
            hidden = _hide(dynamo, function, call)
        return hidden(*arguments, **keywords)

    return call


def _hide(dynamo: Any, function: Callable[..., Result], caller: Any) -> Callable[..., Result]:
    # Otherwise the calling frame is compiled again for each new list of arguments.
    dynamo.eval_frame.skip_code(caller.__code__)
    hidden: Callable[..., Result] = dynamo.disable(function)
    return hidden
