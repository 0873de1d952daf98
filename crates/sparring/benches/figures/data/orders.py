"""Orders with a price and perhaps a note, under ids that differ from run to run."""

import math
import struct
import sys
import uuid
from collections import Counter
from typing import ClassVar

from system import Reply, System


class Orders(System):
    FAULTS: ClassVar = {
        "digits": "a price is kept with 15 digits",
        "minus-zero": "-0.0 is refused as negative",
        "subnormal": "a subnormal price becomes 0",
        "cents": "a price whose cents are infinite raises an error",
        "close": "a new price within a billionth of the old one is ignored",
        "empty-note": "an empty note becomes none",
        "keep-note": "a note cannot be changed to none",
        "note-255": "a note is cut at 255 characters",
        "id-case": "ids are looked up in any case",
        "id-reuse": "ids are numbered by the count of open orders",
        "stale": "the price that was read last outlives its order",
        "level": "cancelling an order hides others of the same price from the count",
        "first-page": "the count sees only the first 100 orders",
    }

    def __init__(self, fault: str | None) -> None:
        super().__init__(fault)
        self.prices: dict[str, float] = {}
        self.notes: dict[str, str | None] = {}
        self.levels: Counter[float] = Counter()
        self.cache: dict[str, float] = {}
        self.series = uuid.uuid4().hex[:8]

    def _id(self, id: str) -> str:
        return id.lower() if self.has("id-case") else id

    def _is_negative(self, price: float) -> bool:
        return struct.pack(">d", price)[0] > 0x7F if self.has("minus-zero") else price < 0

    def _set_price(self, id: str, price: float) -> None:
        if self.has("digits"):
            price = min(float(f"{price:.15g}"), sys.float_info.max)
        if self.has("subnormal") and price < sys.float_info.min:
            price = 0.0
        if self.has("cents"):
            round(100.0 * price)
        self.prices[id] = price
        self.levels[price] += 1

    def _set_note(self, id: str, note: str | None) -> None:
        if self.has("empty-note"):
            note = note or None
        self.notes[id] = note and note[:255] if self.has("note-255") else note

    def place(self, price: float, note: str | None) -> Reply:
        if self._is_negative(price):
            return ("refused",)
        id = f"ord-{self.series}-{len(self.prices)}" if self.has("id-reuse") else f"ord-{uuid.uuid4()}"
        self._set_price(id, price)
        self._set_note(id, note)
        return ("placed", id)

    def price_of(self, id: str) -> Reply:
        id = self._id(id)
        if id not in self.cache and id in self.prices:
            self.cache = {id: self.prices[id]}
        return ("price", self.cache.get(id))

    def note_of(self, id: str) -> Reply:
        return ("note", self.notes.get(self._id(id)))

    def reprice(self, id: str, price: float) -> Reply:
        id = self._id(id)
        if self._is_negative(price):
            return ("refused",)
        if id in self.prices and not (self.has("close") and math.isclose(price, self.prices[id])):
            self.levels[self.prices[id]] -= 1
            self.cache.pop(id, None)
            self._set_price(id, price)
        return ("done", id in self.prices)

    def annotate(self, id: str, note: str | None) -> Reply:
        id = self._id(id)
        if id in self.notes and not (self.has("keep-note") and note is None):
            self._set_note(id, note)
        return ("done", id in self.notes)

    def cancel(self, id: str) -> Reply:
        id = self._id(id)
        if id not in self.prices:
            return ("done", False)
        price = self.prices.pop(id)
        del self.notes[id]
        self.levels[price] = 0 if self.has("level") else self.levels[price] - 1
        if not self.has("stale"):
            self.cache.pop(id, None)
        return ("done", True)

    def count_up_to(self, limit: float) -> Reply:
        if self.has("first-page"):
            return ("number", sum(price <= limit for price in list(self.prices.values())[:100]))
        return ("number", sum(orders for price, orders in self.levels.items() if price <= limit))
