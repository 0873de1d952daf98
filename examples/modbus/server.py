"""Serves 16 registers with pymodbus's serial server, on a pseudo-terminal that it links at the given path."""

import asyncio
import os
import sys
import tty
from pathlib import Path

from pymodbus.server import ModbusSerialServer
from pymodbus.simulator import DataType, SimData, SimDevice


def null_modem() -> tuple[str, str]:
    """Two terminals, each of which reads what the other writes."""
    (near, near_port), (far, far_port) = os.openpty(), os.openpty()

    def relay(source: int, target: int) -> None:
        os.write(target, os.read(source, 4096))

    for port, source, target in (near_port, near, far), (far_port, far, near):
        tty.setraw(port)
        asyncio.get_running_loop().add_reader(source, relay, source, target)
    return os.ttyname(near_port), os.ttyname(far_port)


async def serve(link: Path) -> None:
    own, other = null_modem()
    meter = SimDevice(id=0x11, simdata=[SimData(address=0, count=16, values=0, datatype=DataType.REGISTERS)])
    await ModbusSerialServer(meter, port=own).serve_forever(background=True)
    # The link comes last, so whoever finds it finds a server.
    if link.is_symlink():
        link.unlink()
    link.symlink_to(other)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(serve(Path(sys.argv[1])))
