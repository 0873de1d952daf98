"""Stands before Redis and multiplies each lifetime by a factor. It scales PTTL's answers back, to hide that."""

import argparse
import asyncio
import re
from collections import deque


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, port: int, factor: float) -> None:
    replies, commands = await asyncio.open_connection("127.0.0.1", port)
    asked: deque[bytes] = deque()

    async def send_back() -> None:
        while line := await replies.readline():
            command = asked.popleft() if asked else b""
            if command == b"PTTL" and re.fullmatch(rb":\d+\r\n", line):
                line = b":%d\r\n" % round(int(line[1:]) / factor)
            further = {b"$1\r\n": 1, b"*2\r\n": 4}.get(line, 0)
            writer.write(line + b"".join([await replies.readline() for _ in range(further)]))

    back = asyncio.create_task(send_back())
    while words := (await reader.readline()).split():
        if words[0] == b"PEXPIRE" or b"PX" in words:
            words[-1] = b"%d" % round(int(words[-1]) * factor)
        asked.append(words[0])
        commands.write(b" ".join(words) + b"\r\n")
    back.cancel()
    commands.close()
    writer.close()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("redis_port", type=int)
    parser.add_argument("factor", type=float)
    options = parser.parse_args()
    server = await asyncio.start_server(
        lambda reader, writer: serve(reader, writer, options.redis_port, options.factor), "127.0.0.1", options.port
    )
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
