"""The same work, spread over a Dask cluster."""
