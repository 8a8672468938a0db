"""The track commands on Dask, which schedules the work and moves the data. See docs/cluster.md."""

from importlib.util import find_spec

from bourn.core.errors import lacking

if not all(map(find_spec, ("dask", "distributed", "pandas", "pyarrow"))):
    raise lacking("a cluster needs Dask", "dask")
