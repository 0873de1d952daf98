"""Counters of 64 bits under numbers, and a queue of numbers in a ring that grows."""

from typing import ClassVar

from system import Reply, System

MIN, MAX = -(2**63), 2**63 - 1


def wrapped(number: int, bits: int) -> int:
    half = 1 << (bits - 1)
    return (number + half) % (2 * half) - half


class Counters(System):
    FAULTS: ClassVar = {
        "narrow": "a counter is kept in 32 bits",
        "double": "a counter passes through a double",
        "size-class": "32,768 is packed into 16 bits",
        "sentinel": "a counter at -1 reads as missing",
        "id-bits": "only the low 32 bits of an id count",
        "id-sign": "an id and its negative are one",
        "wrap": "a sum wraps around, and is not refused",
        "floor": "division rounds down, not towards zero",
        "least": "the least integer divided by -1 is not refused",
        "open-end": "a range of ids leaves out its upper end",
        "regrow": "a ring of 16 or more that grows while it is wrapped loses its order",
        "drained": "a ring that grew past 32 and was drained keeps a stale head",
        "count-8": "the queue's length is kept in 8 bits",
    }

    def __init__(self, fault: str | None) -> None:
        super().__init__(fault)
        self.cells: dict[int, int] = {}
        self.ring, self.head, self.size = [0] * 4, 0, 0

    def _cell(self, id: int) -> int:
        if self.has("id-bits"):
            return wrapped(id, 32)
        return abs(id) if self.has("id-sign") else id

    def _packed(self, number: int) -> int:
        if self.has("narrow"):
            return wrapped(number, 32)
        if self.has("double"):
            return min(int(float(number)), MAX)
        return wrapped(number, 16) if self.has("size-class") and abs(number) <= 32768 else number

    def assign(self, id: int, number: int) -> Reply:
        self.cells[self._cell(id)] = self._packed(number)
        return ("ok",)

    def read(self, id: int) -> Reply:
        held = self.cells.get(self._cell(id))
        return ("missing",) if held is None or self.has("sentinel") and held == -1 else ("number", held)

    def forget(self, id: int) -> Reply:
        return ("missing",) if self.cells.pop(self._cell(id), None) is None else ("ok",)

    def add(self, id: int, by: int) -> Reply:
        if self._cell(id) not in self.cells:
            return ("missing",)
        total = self.cells[self._cell(id)] + by
        if self.has("wrap"):
            total = wrapped(total, 64)
        return self.assign(id, total) if MIN <= total <= MAX else ("refused",)

    def divide(self, id: int, by: int) -> Reply:
        if self._cell(id) not in self.cells:
            return ("missing",)
        if by == 0:
            return ("refused",)
        held = self.cells[self._cell(id)]
        quotient = held // by if self.has("floor") or (held < 0) == (by < 0) else -(-held // by)
        if self.has("least"):
            quotient = wrapped(quotient, 64)
        return self.assign(id, quotient) if quotient <= MAX else ("refused",)

    def count(self, low: int, high: int) -> Reply:
        end = high if self.has("open-end") else high + 1
        return ("number", sum(low <= id < end for id in self.cells))

    def push(self, number: int) -> Reply:
        if self.size == len(self.ring):
            if not (self.has("regrow") and self.size >= 16):
                self.ring = self.ring[self.head :] + self.ring[: self.head]
            self.ring, self.head = self.ring + [0] * self.size, 0
        self.ring[(self.head + self.size) % len(self.ring)] = number
        self.size += 1
        return ("number", self.size & 0xFF if self.has("count-8") else self.size)

    def pop(self) -> Reply:
        if self.size == 0:
            return ("missing",)
        number = self.ring[self.head]
        self.head, self.size = (self.head + 1) % len(self.ring), self.size - 1
        if self.size == 0 and len(self.ring) > 32:
            self.ring, self.head = [0] * 4, self.head if self.has("drained") else 0
        return ("number", number)
