"""Work on a Dask cluster."""

from dodensity.cluster.remote import RemoteWork, connect

__all__ = ["RemoteWork", "connect"]
