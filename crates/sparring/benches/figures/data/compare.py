"""Runs Sparring and Hypothesis on systems with planted data faults, and prints a table."""

import argparse
import importlib.util
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from system import SYSTEMS, load

HERE = Path(__file__).resolve().parent
INPUTS = 5000


@dataclass(frozen=True)
class Trial:
    system: str
    fault: str | None
    seed: int

    def row(self) -> str:
        return f"{self.system}/{self.fault or 'sound'}"

    def planted(self) -> list[str]:
        return [self.fault] if self.fault else []


@dataclass
class Result:
    # Up to the failure, over all runs, without shrinking.
    inputs: int
    # The inputs of the shrunk failure, if there was one.
    trace: list[str] | None


def output_of(command: list[str], folder: str, statuses: set[int]) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in statuses:
        sys.exit(f"`{shlex.join(command)}` exits with {done.returncode}:\n{done.stderr}{done.stdout[:2000]}")
    return done.stdout


def sparring(program: str, options: list[str], trial: Trial) -> Result:
    serve = [sys.executable, "-S", str(HERE / "system.py"), trial.system, *trial.planted()]
    # Events are inputs, their replies, and a few silences.
    command = [program, "test", f"{trial.system}.spar", "--json", "--steps", str(2 * INPUTS + INPUTS // 10)]
    command += ["--run", shlex.join(serve), "--reset-line", "reset", "--reset-reply", "ready"]
    command += ["--seed", str(trial.seed), "--quiet-after", "2ms", "--patience", "10s", *options]
    # In a new folder there is no saved failure to replay.
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(HERE / f"{trial.system}.spar", folder)
        result = json.loads(output_of(command, folder, {0, 1}))
    if result["verdict"] == "fail" and (result["inputs"] <= INPUTS or not trial.fault):
        return Result(result["inputs"], [event for event in result["trace"] if event.startswith("?")])
    return Result(min(result["inputs"], INPUTS), None)


def hypothesis(kept: Path | None, trial: Trial) -> Result | None:
    file = kept and kept / f"{trial.system}-{trial.fault}-{trial.seed}.json"
    if file and file.exists():
        text = file.read_text()
    elif importlib.util.find_spec("hypothesis"):
        command = [sys.executable, str(HERE / "machines.py"), trial.system, str(trial.seed), str(INPUTS)]
        with tempfile.TemporaryDirectory() as folder:
            text = output_of(command + trial.planted(), folder, {0})
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
    else:
        return None
    result = json.loads(text)
    return Result(result["inputs"], result["trace"])


def lengths(results: list[Result]) -> list[int]:
    return [len(result.trace) for result in results if result.trace is not None]


def cells(results: list[Result]) -> str:
    """The seeds that fail, and over those the median inputs, and the median and range of shrunk lengths."""
    found = lengths(results)
    if not found:
        return f"0 of {len(results)} | | " if results else " | | "
    inputs = statistics.median(result.inputs for result in results if result.trace is not None)
    middle = statistics.median(found)
    spread = f" ({min(found)} to {max(found)})" if max(found) > min(found) else ""
    return f"{len(found)} of {len(results)} | {inputs:,.0f} | {middle:g}{spread}"


def summarise(rows: dict[str, list[list[Result]]]) -> None:
    faulty = {name: [lengths(own) for own in row] for name, row in rows.items() if not is_sound(name)}
    print()
    for column, tool in enumerate(["Sparring", "Hypothesis"]):
        runs = sum(len(rows[name][column]) for name in faulty)
        found = [len(row[column]) for row in faulty.values()]
        if runs:
            print(
                f"{tool} finds {sum(map(bool, found))} of {len(faulty)} faults, "
                f"and fails in {sum(found)} of {runs} runs ({sum(found) / runs:.0%})."
            )
    both = {name: row for name, row in faulty.items() if all(rows[name])}
    rarer = [name for name, (own, peer) in both.items() if len(own) < len(peer)]
    median = statistics.median
    longer = [name for name, (own, peer) in both.items() if own and peer and median(own) > min(peer)]
    if both:
        print(f"Sparring finds with fewer seeds: {', '.join(rarer) or 'none'}.")
        print(f"Its median trace is longer than Hypothesis's best for: {', '.join(longer) or 'none'}.")


def is_sound(row: str) -> bool:
    return row.endswith("/sound")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="such as `store`, `store/page` or `sound` [default: all]")
    parser.add_argument("--sparring", type=os.path.abspath, help="the program; without it, it is left out")
    parser.add_argument("--options", type=shlex.split, default="--max-unanswered 1", help="for its `test`")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--kept", type=Path, help="a folder that keeps Hypothesis's results for next time")
    parser.add_argument("--traces", action="store_true", help="print each shrunk trace on standard error")
    parser.add_argument("--list", action="store_true", help="only describe the faults")
    given = parser.parse_args()

    def names(trial: Trial) -> set[str]:
        return {trial.row(), *trial.row().split("/")}

    every = [Trial(system, fault, 0) for system in SYSTEMS for fault in [None, *load(system).FAULTS]]
    if unknown := set(given.rows).difference(*map(names, every)):
        parser.error(f"no row is called {', '.join(sorted(unknown))}; see --list")
    chosen = [trial for trial in every if not given.rows or names(trial) & set(given.rows)]
    if given.list:
        for trial in chosen:
            print(f"{trial.row():22}{load(trial.system).FAULTS.get(trial.fault or '', 'no fault')}")
        return

    tools: dict[str, Callable[[Trial], Result | None]] = {
        "Sparring": lambda trial: given.sparring and sparring(given.sparring, given.options, trial),
        "Hypothesis": lambda trial: hypothesis(given.kept, trial),
    }
    print("| system | fault | Sparring: seeds | inputs | trace | Hypothesis: seeds | inputs | trace |")
    print("|---" * 8 + "|")
    rows: dict[str, list[list[Result]]] = {}
    for row in chosen:
        columns = rows[row.row()] = [[] for _ in tools]
        for seed in range(1, given.seeds + 1):
            for column, (tool, run) in zip(columns, tools.items(), strict=True):
                if result := run(Trial(row.system, row.fault, seed)):
                    column.append(result)
                    if given.traces and result.trace:
                        print(f"{tool}, seed {seed}: {' '.join(result.trace)[:400]}", file=sys.stderr)
        print(f"| {row.system} | {row.fault or 'none'} | {' | '.join(map(cells, columns))} |", flush=True)
    summarise(rows)
    if alarms := [name for name, row in rows.items() if is_sound(name) and any(map(lengths, row))]:
        sys.exit(f"false alarms: {', '.join(alarms)}")


if __name__ == "__main__":
    main()
