"""The adapter's side of the JSON Lines protocol."""

import base64
import inspect
import json
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any, TextIO


@dataclass(frozen=True)
class Input:
    """An input of the model. Enums are strings, bytes are `bytes`, sets are lists, and maps and records are dicts.

    A variant with values is a dict of one entry, such as `{"pair": [1, 2]}`, and `none` is `None`.
    """

    name: str
    args: tuple[Any, ...]
    channel: str


class _Misuse(Exception):
    """A fault of the adapter, which says nothing about the system."""


class Adapter:
    """Connects one system to Sparring. A new one is made for each run.

    The input `say("hi")` calls `self.on_say("hi")`. An exception there counts as a crash of the system.
    """

    _tell: Callable[[dict[str, object]], None] | None = None

    def start(self) -> None:
        """Bring the system to its initial state. Outputs count from this call on."""

    def stop(self) -> None:
        """End the system. Its outputs no longer count."""

    def crash(self) -> None:
        """For `inject="crash"`: end the system without warning, and start it again from what it has stored."""
        raise _Misuse(f"{type(self).__name__} has no method crash")

    def input(self, action: Input) -> None:
        """Take one input. Override this where the names of inputs are no identifiers."""
        method = getattr(self, f"on_{action.name}", None)
        if method is None:
            raise _Misuse(f"{type(self).__name__} has no method on_{action.name}")
        try:
            inspect.signature(method).bind(*action.args)
        except TypeError as error:
            raise _Misuse(f"on_{action.name} does not take {action.args}: {error}") from error
        method(*action.args)

    def output(self, name: str, *args: object) -> None:
        """Give an output of the model, from any thread."""
        if self._tell is not None:
            self._tell({"type": "output", "name": name, "args": args})


def plain(value: object) -> object:
    """`value` with lists for its sets, and its bytes in base64."""
    if isinstance(value, bytes | bytearray | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    return value


def _refuse(value: object) -> object:
    raise _Misuse(f"an output has the value {value!r}, which JSON cannot hold")


def _arguments(message: dict[str, Any]) -> tuple[Any, ...]:
    """Those of an input, with `bytes` at the places that it names."""

    def change(path: list[Any], convert: Callable[[Any], object]) -> None:
        holder = message["args"]
        for step in path[:-1]:
            holder = holder[step]
        holder[path[-1]] = convert(holder[path[-1]])

    for path in message.get("bytes", []):
        change(path, base64.b64decode)
    # Inner maps come first, since their paths hold the keys of outer ones.
    for path in reversed(message.get("byte_keys", [])):
        change(path, lambda entries: {base64.b64decode(key): item for key, item in entries.items()})
    return tuple(message["args"])


class Conversation:
    """Answers Sparring on one stream, until it ends."""

    def __init__(self, make: Callable[[], Adapter], out: TextIO) -> None:
        self.make = make
        self.out = out
        self.lock = threading.Lock()
        self.adapter: Adapter | None = None
        self.crash: str | None = None
        """The traceback of the latest exception that counted as a crash."""

    def tell(self, message: dict[str, object], speaker: Adapter | None = None) -> None:
        line = json.dumps(plain(message), default=_refuse)
        with self.lock:
            if speaker is None or speaker is self.adapter:
                try:
                    self.out.write(line + "\n")
                    self.out.flush()
                except (OSError, ValueError):
                    # Sparring has its verdict, and has gone.
                    pass

    def end_run(self) -> None:
        with self.lock:
            adapter, self.adapter = self.adapter, None
        if adapter is not None:
            adapter.stop()

    def reset(self) -> None:
        self.end_run()
        adapter = self.make()
        self.bring_up(adapter, adapter.start)

    def bring_up(self, adapter: Adapter, start: Callable[[], None]) -> None:
        early: list[dict[str, object]] | None = []
        gate = threading.Lock()

        # What comes before `ready` is dropped, and `ready` must wait for `start`.
        def speak(message: dict[str, object]) -> None:
            with gate:
                if early is None:
                    self.tell(message, adapter)
                else:
                    early.append(message)

        adapter._tell = speak
        self.adapter = adapter
        start()
        with gate:
            self.tell({"type": "ready"})
            for message in early or []:
                self.tell(message)
            early = None

    def deliver(self, message: dict[str, Any]) -> None:
        if self.adapter is None:
            return
        try:
            self.adapter.input(Input(message["name"], _arguments(message), message["channel"]))
        except _Misuse:
            raise
        except Exception:  # noqa: BLE001 - any crash of the system closes its channel
            self.crash = traceback.format_exc()
            self.tell({"type": "closed", "channel": message["channel"]})
            self.end_run()

    def hold(self, lines: Iterable[str]) -> None:
        try:
            for line in lines:
                message = json.loads(line)
                if message["type"] == "reset":
                    self.reset()
                elif message["type"] == "crash" and self.adapter is not None:
                    self.bring_up(self.adapter, self.adapter.crash)
                elif message["type"] == "crash":
                    self.tell({"type": "ready"})
                else:
                    self.deliver(message)
        except ConnectionResetError:
            # Sparring has left with outputs unread.
            pass
        except Exception as error:  # noqa: BLE001 - Sparring reports it
            cause = str(error) if isinstance(error, _Misuse) else traceback.format_exc()
            self.tell({"type": "error", "message": cause})
        finally:
            self.end_run()


def serve(make: Callable[[], Adapter]) -> None:
    """Be the program of `sparring test --protocol jsonl --run`. What it prints goes to standard error."""
    conversation = Conversation(make, sys.stdout)
    with redirect_stdout(sys.stderr):
        conversation.hold(sys.stdin)
