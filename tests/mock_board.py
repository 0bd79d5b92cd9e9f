"""`facelatch-edge` on a pretend Pi: python -m tests.mock_board FOLDER ARGUMENTS...

Each change of a pin is appended to FOLDER/pins. The clock is trusted while FOLDER/synchronized
exists. Standard input takes "pin NUMBER LEVEL", "wiegand D0 D1 BITS", "jump SECONDS",
"record COUNT", and "disk full" or "disk free".
"""

import gc
import os
import resource
import sys
import threading
import time
from pathlib import Path

STAND_INS = Path(__file__).with_name("stand_ins")


def main(folder, arguments):
    from edge_runtime import cli
    from edge_runtime.host import clock
    from edge_runtime.log.journal import Journal

    os.environ["PINS"] = str(folder / "pins")
    (folder / "pins").touch()
    sys.path.insert(0, str(STAND_INS))
    import lgpio

    def obey():
        with open(0, "rb", buffering=0) as commands:
            for line in commands:
                match line.decode().split():
                    case "pin", number, level:
                        lgpio.apply(int(number), int(level))
                    case "wiegand", *pins, bits:
                        start = time.monotonic_ns()
                        for index, bit in enumerate(bits):
                            lgpio.pulse(int(pins[int(bit)]), start + index * 2_000_000)
                    case "jump", seconds:
                        time.time = lambda was=time.time, by=float(seconds): was() + by
                    case "record", count:
                        journal = next(o for o in gc.get_objects() if type(o) is Journal)
                        for _ in range(int(count)):
                            journal.record("door", "opened")
                            time.sleep(0.002)
                    case "disk", state:
                        # Small files can still be rewritten in place, as on a full card.
                        limit = 2048 if state == "full" else resource.RLIM_INFINITY
                        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))

    clock.time_source = lambda *_: "time_server" if (folder / "synchronized").exists() else None
    threading.Thread(target=obey, daemon=True).start()
    return cli.main(arguments)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
