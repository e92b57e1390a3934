"""The executor of pairwise work: local threads, unless the user names a Dask scheduler."""

from concurrent.futures import Executor
from dataclasses import dataclass

import morpho_core as mc


@dataclass
class Scheduler:
    """The window sets `address` from the preferences, and a batch run from `--scheduler`."""

    address: str = ""

    def create_executor(self) -> Executor | None:
        return mc.Cluster(self.address) if self.address else None


SCHEDULER = Scheduler()
