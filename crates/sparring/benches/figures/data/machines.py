"""The three models as Hypothesis machines. As a program, it tests one system: SYSTEM SEED INPUTS [FAULT].

Keys and ids come from bundles, and values from the default strategies, bounded only to what the systems take.
A rule gives one input, or only adds to a bundle.
"""

import json
import sys
from collections import deque
from dataclasses import dataclass

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import Flaky
from hypothesis.stateful import Bundle, MultipleResults, RuleBasedStateMachine, multiple, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine
from system import Reply, System, load

MIN, MAX = -(2**63), 2**63 - 1
INTEGERS = st.integers(MIN, MAX)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
NOTES = st.none() | st.text()


class Spent(BaseException):
    """Ends a test. Hypothesis would take an `Exception` for a failure."""


class Mismatch(Exception):
    pass


@dataclass
class Tally:
    budget: int
    # Up to the first failure.
    inputs: int = 0
    # Of the last run that failed, which in the end is the shrunk one.
    trace: list[str] | None = None


class Machine(RuleBasedStateMachine):
    def __init__(self, system: System, tally: Tally) -> None:
        super().__init__()
        self.system, self.tally = system, tally
        self.sent: list[tuple[object, ...]] = []

    def send(self, name: str, *arguments: object) -> Reply:
        if self.tally.trace is None:
            if self.tally.inputs == self.tally.budget:
                raise Spent
            self.tally.inputs += 1
        self.sent.append((name, *arguments))
        return self.system.call(name, *arguments)

    def require(self, holds: bool) -> None:
        if not holds:
            self.tally.trace = [f"?{name}({json.dumps(values)[1:-1]})" for name, *values in self.sent]
            raise Mismatch


class Store(Machine):
    keys: Bundle[str] = Bundle("keys")

    def __init__(self, system: System, tally: Tally) -> None:
        super().__init__(system, tally)
        self.held: dict[str, str] = {}

    @rule(target=keys, key=st.text())
    def new_key(self, key: str) -> str:
        return key

    @rule(key=keys, text=st.text())
    def put(self, key: str, text: str) -> None:
        self.held[key] = text
        self.require(self.send("put", key, text) == ("ok",))

    @rule(key=keys)
    def get(self, key: str) -> None:
        expected = ("value", self.held[key]) if key in self.held else ("missing",)
        self.require(self.send("get", key) == expected)

    @rule(key=keys)
    def length(self, key: str) -> None:
        expected = ("number", len(self.held[key])) if key in self.held else ("missing",)
        self.require(self.send("length", key) == expected)

    @rule(key=keys)
    def delete(self, key: str) -> None:
        expected = ("missing",) if self.held.pop(key, None) is None else ("ok",)
        self.require(self.send("delete", key) == expected)

    @rule(old=keys, new=keys)
    def rename(self, old: str, new: str) -> None:
        expected = ("ok",) if old in self.held else ("missing",)
        if old in self.held:
            self.held[new] = self.held.pop(old)
        self.require(self.send("rename", old, new) == expected)

    @rule(prefix=keys)
    def count(self, prefix: str) -> None:
        expected = ("number", sum(key.startswith(prefix) for key in self.held))
        self.require(self.send("count", prefix) == expected)


class Counters(Machine):
    ids: Bundle[int] = Bundle("ids")

    def __init__(self, system: System, tally: Tally) -> None:
        super().__init__(system, tally)
        self.cells: dict[int, int] = {}
        self.waiting: deque[int] = deque()

    def change(self, id: int, result: int | None) -> Reply:
        if id not in self.cells:
            return ("missing",)
        if result is None or not MIN <= result <= MAX:
            return ("refused",)
        self.cells[id] = result
        return ("ok",)

    @rule(target=ids, id=INTEGERS)
    def new_id(self, id: int) -> int:
        return id

    @rule(id=ids, number=INTEGERS)
    def assign(self, id: int, number: int) -> None:
        self.cells[id] = number
        self.require(self.send("assign", id, number) == ("ok",))

    @rule(id=ids)
    def read(self, id: int) -> None:
        expected = ("number", self.cells[id]) if id in self.cells else ("missing",)
        self.require(self.send("read", id) == expected)

    @rule(id=ids)
    def forget(self, id: int) -> None:
        expected = ("missing",) if self.cells.pop(id, None) is None else ("ok",)
        self.require(self.send("forget", id) == expected)

    @rule(id=ids, by=INTEGERS)
    def add(self, id: int, by: int) -> None:
        self.require(self.send("add", id, by) == self.change(id, self.cells.get(id, 0) + by))

    @rule(id=ids, by=INTEGERS)
    def divide(self, id: int, by: int) -> None:
        held = self.cells.get(id, 0)
        quotient = abs(held) // abs(by) * (-1 if held * by < 0 else 1) if by else None
        self.require(self.send("divide", id, by) == self.change(id, quotient))

    @rule(low=ids, high=ids)
    def count(self, low: int, high: int) -> None:
        self.require(self.send("count", low, high) == ("number", sum(low <= id <= high for id in self.cells)))

    @rule(number=INTEGERS)
    def push(self, number: int) -> None:
        self.waiting.append(number)
        self.require(self.send("push", number) == ("number", len(self.waiting)))

    @rule()
    def pop(self) -> None:
        expected = ("number", self.waiting.popleft()) if self.waiting else ("missing",)
        self.require(self.send("pop") == expected)


class Orders(Machine):
    ids: Bundle[str] = Bundle("ids")

    def __init__(self, system: System, tally: Tally) -> None:
        super().__init__(system, tally)
        self.prices: dict[str, float] = {}
        self.notes: dict[str, str | None] = {}

    @rule(target=ids, id=st.text())
    def unknown_id(self, id: str) -> str:
        return id

    @rule(target=ids, amount=FLOATS, text=NOTES)
    def place(self, amount: float, text: str | None) -> MultipleResults[str]:
        reply = self.send("place", amount, text)
        if amount < 0:
            self.require(reply == ("refused",))
            return multiple()
        id = str(reply[-1])
        self.require(reply[0] == "placed" and id not in self.prices)
        self.prices[id], self.notes[id] = amount, text
        return multiple(id)

    @rule(id=ids)
    def price_of(self, id: str) -> None:
        self.require(self.send("price_of", id) == ("price", self.prices.get(id)))

    @rule(id=ids)
    def note_of(self, id: str) -> None:
        self.require(self.send("note_of", id) == ("note", self.notes.get(id)))

    @rule(id=ids, amount=FLOATS)
    def reprice(self, id: str, amount: float) -> None:
        if amount >= 0 and id in self.prices:
            self.prices[id] = amount
        expected = ("refused",) if amount < 0 else ("done", id in self.prices)
        self.require(self.send("reprice", id, amount) == expected)

    @rule(id=ids, text=NOTES)
    def annotate(self, id: str, text: str | None) -> None:
        if id in self.notes:
            self.notes[id] = text
        self.require(self.send("annotate", id, text) == ("done", id in self.notes))

    @rule(id=ids)
    def cancel(self, id: str) -> None:
        self.notes.pop(id, None)
        self.require(self.send("cancel", id) == ("done", self.prices.pop(id, None) is not None))

    @rule(limit=FLOATS)
    def count_up_to(self, limit: float) -> None:
        expected = ("number", sum(price <= limit for price in self.prices.values()))
        self.require(self.send("count_up_to", limit) == expected)


def test(name: str, number: str, budget: str, fault: str | None = None) -> Tally:
    machine = {"store": Store, "counters": Counters, "orders": Orders}[name]
    system, tally = load(name), Tally(int(budget))

    @seed(int(number))
    def start() -> Machine:
        return machine(system(fault), tally)

    options = settings(
        settings.get_profile("default"),
        max_examples=tally.budget,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        database=None,
        deadline=None,
        verbosity=Verbosity.quiet,
        suppress_health_check=list(HealthCheck),
    )
    try:
        run_machine(start, settings=options)  # type: ignore[arg-type]  # documented to take any factory
    except Mismatch:
        return tally
    except (Spent, Flaky):
        # A run that is cut short looks flaky if an earlier one began alike.
        if tally.trace is None and tally.inputs == tally.budget:
            return tally
        raise
    raise RuntimeError(f"Hypothesis stopped after {tally.inputs} inputs")


if __name__ == "__main__":
    print(json.dumps(vars(test(*sys.argv[1:]))))
