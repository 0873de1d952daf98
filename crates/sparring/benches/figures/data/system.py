"""What the systems share. As a program, it serves one in Sparring's default wire format: SYSTEM [FAULT]."""

import importlib
import json
import sys
from typing import ClassVar

SYSTEMS = ["store", "counters", "orders"]

# An output's name, then its arguments.
Reply = tuple[object, ...]


class System:
    """Each public method of a subclass is an input. An instance has at most one of `FAULTS`."""

    FAULTS: ClassVar[dict[str, str]]

    def __init__(self, fault: str | None) -> None:
        self.fault = fault

    def has(self, fault: str) -> bool:
        assert fault in self.FAULTS, fault
        return fault == self.fault

    def call(self, name: str, *arguments: object) -> Reply:
        try:
            reply: Reply = getattr(self, name)(*arguments)
        except (ArithmeticError, LookupError, ValueError) as error:
            return ("raised", type(error).__name__)
        return reply


def load(name: str) -> type[System]:
    system: type[System] = getattr(importlib.import_module(name), name.title())
    return system


def serve(name: str, fault: str | None = None) -> None:
    system = load(name)(fault)
    for line in sys.stdin.buffer:
        action, _, rest = line.decode().removesuffix("\n").partition("(")
        if action == "reset":
            system, text = load(name)(fault), "ready"
        else:
            output, *values = system.call(action, *json.loads(f"[{rest[:-1]}]"))
            text = f"{output}({json.dumps(values)[1:-1]})" if values else str(output)
        sys.stdout.write(text + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    serve(*sys.argv[1:])
