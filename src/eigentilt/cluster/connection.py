"""The way to a Dask scheduler that someone else runs."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from eigentilt.errors import EigentiltError, needs_extra

with needs_extra("cluster"):
    import dask.config
    from distributed import Client, KilledWorker
    from distributed.client import ClosedClientError
    from distributed.comm.core import CommClosedError


class ClusterError(EigentiltError):
    """The cluster can't be reached, or can't do the work."""


@contextmanager
def connected(address: str, *, patience: float = 10) -> Iterator[Client]:
    """A client, which is Dask's default one inside the block. `patience` is in seconds."""
    if not address.strip():  # Dask would read it as any free port
        raise ClusterError("The scheduler's address is empty. It looks like tcp://host:8786.")
    before = dask.config.get("scheduler", None)
    try:
        client = Client(address, timeout=patience)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        dask.config.set(scheduler=before)  # a client makes itself the default even if it fails to connect
        raise ClusterError(
            f"{address}: no Dask scheduler answers there ({error}). An address looks like tcp://host:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=3 * patience)
        except TimeoutError as error:
            raise ClusterError(
                f"{address}: the scheduler has no workers. Start one with: dask worker {address}"
            ) from error
        try:
            yield client
        except KilledWorker as error:
            raise ClusterError(
                f"{address}: every worker that took one part of the work died, perhaps for lack of memory. "
                "Their logs say why."
            ) from error
        except (CancelledError, ClosedClientError, CommClosedError) as error:
            raise ClusterError(f"{address}: the connection to the scheduler was lost.") from error
