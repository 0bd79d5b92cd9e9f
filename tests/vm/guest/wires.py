"""What is wired to the PL061 GPIO chip. It goes by the registers, whoever owns the pins.

wires.py watch          prints the uptime and the state at each change of the relay
wires.py wiegand BITS   sends a frame as a card reader does
"""

import ctypes
import mmap
import os
import sys
import time

RELAY, D0, D1 = 5, 6, 7
ADDRESS, DIRECTION = 0x0903_0000, 0x400 // 4

page = mmap.mmap(os.open("/dev/mem", os.O_RDWR | os.O_SYNC), 4096, offset=ADDRESS)
# Below DIRECTION, an index is the mask of the pins that are read or written.
registers = (ctypes.c_uint32 * 1024).from_buffer(page)


def watch():
    last = None
    while True:
        # Low unlocks. An input is locked, by the resistor that the wiring guide asks for.
        unlocked = bool(registers[DIRECTION] & 1 << RELAY and not registers[1 << RELAY])
        if unlocked != last:
            print(time.clock_gettime(time.CLOCK_BOOTTIME), "unlocked" if unlocked else "locked")
            last = unlocked
        time.sleep(0.02)


def wiegand(bits):
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    for pin in D0, D1:
        _apply(pin, 1)
    for bit in bits:
        for level, seconds in (0, 0.0001), (1, 0.002):
            _apply(D1 if bit == "1" else D0, level)
            time.sleep(seconds)


def _apply(pin, level):
    """The emulated chip raises its interrupt when a pin is an input again, with another level."""
    registers[DIRECTION] |= 1 << pin
    registers[1 << pin] = level << pin
    registers[DIRECTION] &= ~(1 << pin)


{"watch": watch, "wiegand": wiegand}[sys.argv[1]](*sys.argv[2:])
