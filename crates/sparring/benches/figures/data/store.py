"""A store of strings under strings."""

import re
import unicodedata
from typing import ClassVar

from system import Reply, System


class Store(System):
    FAULTS: ClassVar = {
        "key-case": "keys that differ in case are one",
        "key-padding": "spaces at the end of a key are ignored",
        "key-cut": "only the first 64 bytes of a key count",
        "empty": "an empty value reads as missing",
        "numeric": "a value that spells an integer comes back as Python prints it",
        "tombstone": "the value `null` reads as missing",
        "nul": "a value ends at its first NUL",
        "quote": "a `'` in a value comes back doubled",
        "line-end": "CR LF in a value becomes LF",
        "composed": "values are normalised to NFC",
        "astral": "lengths count UTF-16 units",
        "page": "a value is cut at 4,096 bytes",
        "length-16": "a value's length is kept in 16 bits",
        "wildcard": "`%` and `_` in a prefix are wildcards",
        "self-rename": "renaming a key to itself deletes it",
        "rehash": "growing past 128 keys loses the oldest",
    }

    def __init__(self, fault: str | None) -> None:
        super().__init__(fault)
        # Each slot has the key as it was given, and the value.
        self.slots: dict[bytes, tuple[str, str]] = {}

    def _slot(self, key: str) -> bytes:
        if self.has("key-case"):
            key = key.lower()
        if self.has("key-padding"):
            key = key.rstrip(" ")
        return key.encode()[:64] if self.has("key-cut") else key.encode()

    def _encoded(self, value: str) -> str:
        if self.has("numeric") and re.fullmatch(r"[+-]?[0-9]{1,18}", value):
            return str(int(value))
        if self.has("nul"):
            return value.partition("\0")[0]
        if self.has("quote"):
            return value.replace("'", "''")
        if self.has("line-end"):
            return value.replace("\r\n", "\n")
        if self.has("composed"):
            return unicodedata.normalize("NFC", value)
        if self.has("page"):
            return value.encode()[:4096].decode(errors="ignore")
        if self.has("length-16"):
            return value.encode()[: len(value.encode()) & 0xFFFF].decode(errors="ignore")
        return value

    def put(self, key: str, value: str) -> Reply:
        self.slots[self._slot(key)] = key, self._encoded(value)
        if self.has("rehash") and len(self.slots) > 128:
            del self.slots[next(iter(self.slots))]
        return ("ok",)

    def get(self, key: str) -> Reply:
        if self._slot(key) not in self.slots:
            return ("missing",)
        _, value = self.slots[self._slot(key)]
        if self.has("empty") and not value or self.has("tombstone") and value == "null":
            return ("missing",)
        return ("value", value)

    def length(self, key: str) -> Reply:
        if self._slot(key) not in self.slots:
            return ("missing",)
        _, value = self.slots[self._slot(key)]
        return ("number", len(value.encode("utf-16-le")) // 2 if self.has("astral") else len(value))

    def delete(self, key: str) -> Reply:
        return ("ok",) if self.slots.pop(self._slot(key), None) else ("missing",)

    def rename(self, old: str, new: str) -> Reply:
        if self._slot(old) not in self.slots:
            return ("missing",)
        _, value = self.slots.pop(self._slot(old))
        if not (self.has("self-rename") and old == new):
            self.slots[self._slot(new)] = new, value
        return ("ok",)

    def count(self, prefix: str) -> Reply:
        keys = [key for key, _ in self.slots.values()]
        if self.has("wildcard"):
            return ("number", sum(is_like(key, prefix) for key in keys))
        return ("number", sum(key.startswith(prefix) for key in keys))


def is_like(key: str, prefix: str) -> bool:
    """SQL's `key LIKE prefix || '%'`."""
    if "%" not in prefix and "_" not in prefix:
        return key.startswith(prefix)
    first, *others = (re.escape(part).replace("_", ".") for part in prefix.split("%"))
    found = re.compile(first, re.DOTALL).match(key)
    for part in others:
        found = found and re.compile(part, re.DOTALL).search(key, found.end())
    return found is not None
