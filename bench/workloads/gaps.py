"""gaps.py SECONDS: prints the percentage of a busy loop's time that went in gaps.

That is what interrupts, pauses and other programs took from it. Unlike a rate of work, it does not
wander with the processor's speed. It is Python, so that py-spy can watch it too.
"""

import sys
import time

GAP_NS = 2000
SETTLE_S = 0.5


def lost_percent(seconds: float) -> float:
    clock = time.monotonic_ns
    start = last = clock()
    end, lost = start + int(seconds * 1e9), 0
    while last < end:
        now = clock()
        if now - last > GAP_NS:
            lost += now - last
        last = now
    return 100 * lost / (last - start)


if __name__ == "__main__":
    lost_percent(SETTLE_S)
    print(f"lost {lost_percent(float(sys.argv[1]))}")
