"""A lock that runs out, on standard input and output. Its options make the timer wrong."""

import argparse
import os
import re
import select
import time


class Lease:
    def __init__(self, stretch: float, notice: float) -> None:
        self.stretch = stretch
        self.notice = notice
        self.holder: int | None = None
        self.until = 0.0

    def until_notice(self) -> float | None:
        """The seconds until the holder is to be told."""
        return None if self.holder is None else max(0.0, self.until + self.notice - time.monotonic())

    def answer(self, name: str, client: int, ms: int = 0) -> str:
        if name == "valid":
            is_valid = client == self.holder and time.monotonic() < self.until
            return f"answer({client}, {str(is_valid).lower()})"
        if self.holder is not None:
            return f"busy({client})"
        self.holder, self.until = client, time.monotonic() + self.stretch * ms / 1000
        return f"granted({client})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stretch", type=float, default=1.0, help="multiply each lifetime by this")
    parser.add_argument("--notice", type=float, default=0.0, help="tell the holder so many seconds late")
    options = parser.parse_args()
    lease, unread = Lease(options.stretch, options.notice), b""
    while True:
        if lease.until_notice() == 0:
            print(f"expired({lease.holder})", flush=True)
            lease.holder = None
        if not select.select([0], [], [], lease.until_notice())[0]:
            continue
        if not (data := os.read(0, 4096)):
            return
        *lines, unread = (unread + data).split(b"\n")
        for line in lines:
            name, *numbers = re.findall(r"\w+", line.decode())
            print(lease.answer(name, *map(int, numbers)), flush=True)


if __name__ == "__main__":
    main()
