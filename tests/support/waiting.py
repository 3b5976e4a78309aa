"""Waiting for what a server or a controller does in the background."""

import threading
import time

news = threading.Condition()
"""Notified at each line that a controller logs."""


def until(holds, tries=1500):
    """Gives the first true result. No outcome depends on how long a try or the wait for news takes.

    Servers give no news, so that wait ends by itself too. Asking without a break would take a core from them.
    """
    began = time.monotonic()
    for _ in range(tries):
        if found := holds():
            return found
        with news:
            news.wait(min(0.005 + (time.monotonic() - began) / 8, 0.1))
    raise AssertionError("it never happened")
