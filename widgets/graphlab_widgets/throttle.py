"""Limiting how often the page is updated."""

import threading
import time
from collections.abc import Callable


class Throttle:
    """Calls an action at once, or, in a burst of requests, after a pause. The last is never lost.

    Jupyter's server drops messages that come too fast, which would leave the page stale.
    """

    def __init__(self, action: Callable[[], None], pause: float = 0.03) -> None:
        self._action, self.pause = action, pause
        self._lock = threading.RLock()
        self._not_before = 0.0
        self._timer: threading.Timer | None = None

    def request(self) -> None:
        with self._lock:
            wait = self._not_before - time.monotonic()
            if wait <= 0:
                self.flush()
            elif self._timer is None:
                self._timer = threading.Timer(wait, self.flush)
                self._timer.daemon = True
                try:
                    self._timer.start()
                except RuntimeError:  # there are no threads, as in a browser's own Python
                    self.flush()

    def flush(self) -> None:
        """Call the action now."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer = None
            try:
                self._action()
            finally:
                self._not_before = time.monotonic() + self.pause
