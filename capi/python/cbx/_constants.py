"""The header's enumerations, as words. The tests compare them with the header."""

from typing import Generic, Literal, TypeVar, get_args

from ._errors import refusal

Order = Literal["auto", "stream", "during_call", "any"]
Space = Literal["unknown", "pageable", "pinned", "device", "managed"]
Route = Literal["auto", "async", "batch", "coalesce", "kernel"]
Access = Literal["none", "remote", "native"]
Kind = Literal["to", "from", "tofrom", "alloc", "value"]
Mode = Literal["host", "device", "deferred"]
Backend = Literal["cuda", "host"]
Origin = Literal["default", "environment", "call"]
Opcode = Literal["echo", "copy", "fill"]
Outcome = Literal["done", "unknown_opcode", "bad_payload", "result_too_long", "cancelled"]
RingState = Literal["running", "parked", "paused", "stopped", "failed"]

Word = TypeVar("Word", bound=str)


class Enumeration(Generic[Word]):
    def __init__(self, prefix: str, words: object, first: int = 0) -> None:
        self.prefix = prefix
        self.words: dict[int, Word] = dict(enumerate(get_args(words), first))
        self.codes = {word: code for code, word in self.words.items()}

    def code(self, word: Word, name: str, item: int | None = None) -> int:
        try:
            return self.codes[word]
        except (KeyError, TypeError):
            choices = ", ".join(repr(each) for each in self.codes)
            raise refusal(f"{name} is {word!r}; choose from {choices}", item) from None

    def words_of_bits(self, bits: int) -> frozenset[Word]:
        return frozenset(word for code, word in self.words.items() if bits >> code & 1)


ORDERS = Enumeration[Order]("CBX_ORDER_", Order)
SPACES = Enumeration[Space]("CBX_SPACE_", Space)
ROUTES = Enumeration[Route]("CBX_ROUTE_", Route)
ACCESSES = Enumeration[Access]("CBX_ACCESS_", Access)
KINDS = Enumeration[Kind]("CBX_MAP_", Kind, 1)
MODES = Enumeration[Mode]("CBX_POINTER_", Mode)
BACKENDS = Enumeration[Backend]("CBX_BACKEND_", Backend, 1)
ORIGINS = Enumeration[Origin]("CBX_ORIGIN_", Origin)
OPCODES = Enumeration[Opcode]("CBX_RING_", Opcode, 1)
OUTCOMES = Enumeration[Outcome]("CBX_RING_", Outcome)
RING_STATES = Enumeration[RingState]("CBX_RING_", RingState)

FLAG_CHECK = 1
FLAG_NO_KERNEL = 2
EXECUTOR_HOST = -1
MAX_RANK = 15
RING_FOREVER = -1
RING_INDEPENDENT = 1
RING_NO_RESULT = 2
