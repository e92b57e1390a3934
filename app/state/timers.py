"""Timers that defer work, registered so that a caller can wait for that work."""

from typing import ClassVar
from weakref import WeakSet

from PySide6.QtCore import QObject, QTimer
from shiboken6 import isValid


class DelayTimer(QTimer):
    """A single-shot timer for debounced or deferred work."""

    _instances: ClassVar[WeakSet[DelayTimer]] = WeakSet()

    def __init__(self, parent: QObject, interval_ms: int = 0) -> None:
        super().__init__(parent, singleShot=True, interval=interval_ms)
        self._instances.add(self)

    @classmethod
    def is_any_due(cls, within_ms: int) -> bool:
        """Return whether any instance is running and will time out within `within_ms`."""
        timers = filter(isValid, cls._instances)
        return any(0 <= timer.remainingTime() < within_ms for timer in timers)
