"""A calculator on the JSON Lines protocol. With `--wrap`, a sum that overflows wraps around."""

import json
import sys
from typing import Any

SIZE = 1 << 64


class Refused(Exception):
    """A term has no value. The argument is the outcome."""


def evaluate(term: Any, cell: int | None) -> int:
    match term:
        case {"number": int(n)}:
            return n
        case {"shift": [inner, int(places)]}:
            return (evaluate(inner, cell) << places) % SIZE
        case {"mask": [a, b]}:
            return evaluate(a, cell) & evaluate(b, cell)
        case {"add": [a, b]}:
            total = evaluate(a, cell) + evaluate(b, cell)
            if total >= SIZE and "--wrap" not in sys.argv:
                raise Refused("overflow")
            return total % SIZE
    if cell is None:
        raise Refused("empty")
    return cell


def say(name: str, value: object) -> None:
    print(json.dumps({"type": "output", "name": name, "args": [value]}), flush=True)


def main() -> None:
    cell: int | None = None
    total, count = 0.0, 0
    for line in sys.stdin:
        message = json.loads(line)
        if message["type"] == "reset":
            cell, total, count = None, 0.0, 0
            print(json.dumps({"type": "ready"}), flush=True)
        elif message["name"] == "mean":
            say("average", total / count if count else None)
        else:
            try:
                cell = evaluate(message["args"][0], cell)
            except Refused as refusal:
                say("result", refusal.args[0])
            else:
                total, count = total + cell, count + 1
                say("result", {"value": cell})


if __name__ == "__main__":
    main()
