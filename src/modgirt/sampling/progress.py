"""Tell the user what a fit is doing, in a terminal, a notebook or a cluster's log."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from time import monotonic


class Progress:
    """Writes a line for each stage to standard error, and a bar while chains run."""

    def __init__(self, shown: bool = True) -> None:
        self.shown = shown
        self.started = monotonic()
        self._redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._bar_started = self._bar_drawn = self.started

    @property
    def seconds(self) -> float:
        return monotonic() - self.started

    def stage(self, text: str) -> None:
        self._write(f"[{self.seconds:4.0f} s] {text}\n")
        self._bar_started = self._bar_drawn = monotonic()

    @contextmanager
    def waiting(self, text: str) -> Iterator[None]:
        """A stage of unknown length, with a clock that shows that work goes on."""
        self.stage(text)
        finished = Event()

        def tick() -> None:
            while not finished.wait(1 if self._redraws else 15):
                self._write(f"[{self.seconds:4.0f} s] ..." + ("\r" if self._redraws else "\n"))

        clock = Thread(target=tick, daemon=True)
        clock.start()
        try:
            yield
        finally:
            finished.set()
            clock.join()

    def bar(self, done: int, total: int) -> None:
        """Show how many draws are done. A log gets a new line now and then."""
        now = monotonic()
        if done < total and now - self._bar_drawn < (0.25 if self._redraws else 10):
            return
        self._bar_drawn = now
        left = (now - self._bar_started) * (total - done) / max(done, 1)
        estimate = f", about {left:.0f} s left" if 0 < done < total else ""
        line = f"[{self.seconds:4.0f} s] |{'#' * (24 * done // total):24}| {done}/{total}{estimate}"
        self._write(f"{line:72}" + ("\r" if self._redraws and done < total else "\n"))

    def _write(self, text: str) -> None:
        if self.shown:
            print(text, end="", file=sys.stderr, flush=True)
