"""Finds what lies beside the calling test: its model, and its saved failures."""

import hashlib
import inspect
import os
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path


def _callers() -> Iterator[tuple[Path, str]]:
    """The file and the name of each function of the user's that has led here, the innermost first."""
    installed = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib", "scripts")]
    frame = inspect.currentframe()
    while frame is not None:
        file = Path(frame.f_code.co_filename).absolute()
        if file.is_file() and not any(file.is_relative_to(own) for own in [Path(__file__).parent, *installed]):
            yield file, frame.f_code.co_name
        frame = frame.f_back


def near(path: str | os.PathLike[str]) -> Path:
    """`path`, or else the file of that name beside a caller, if only that exists."""
    places = [Path(path), *(file.parent / path for file, _ in _callers())]
    return next((place for place in places if os.path.exists(place)), places[0])


def failure_folder(model: Path, adapter: object) -> Path | None:
    """A folder for just this test, model and adapter. None if no failures are to be kept."""
    callers = list(_callers()) or [(Path.cwd() / "-", "")]
    file, function = next((own for own in callers if own[1].startswith("test")), callers[0])
    root = os.environ.get("SPARRING_SAVED_FAILURES") or file.parent / ".sparring" / "failures"
    if root == "off":
        return None
    # pytest's name for a test also holds its parameters.
    test = os.environ.get("PYTEST_CURRENT_TEST", "").partition("::")[2].rpartition(" ")[0] or function
    maker = getattr(adapter, "func", adapter)
    key = (file.name, test, os.path.relpath(model, file.parent), getattr(maker, "__qualname__", ""))
    name = re.sub(r"\W+", "-", test, flags=re.ASCII).strip("-")[:60]
    return Path(root) / f"{name or 'test'}-{hashlib.sha256(repr(key).encode()).hexdigest()[:12]}"
