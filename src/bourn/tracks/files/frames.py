"""Read tables that have types: Parquet files, and Polars, pandas, GeoPandas and Arrow frames."""

import contextlib
from collections.abc import Iterator
from typing import IO, Any

import polars as pl

from bourn.core.errors import InputError
from bourn.tracks.files import names
from bourn.tracks.tables import Table


def read_parquet(file: IO[bytes], name: str, rows: slice = slice(None)) -> Table:
    with _as_parquet(name):
        return read_frame(pl.scan_parquet(file)[rows].collect(), name)


def parquet_rows(file: IO[bytes], name: str) -> int:
    with _as_parquet(name):
        return int(pl.scan_parquet(file).select(pl.len()).collect().item())


@contextlib.contextmanager
def _as_parquet(name: str) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise InputError(f"cannot read {name} as Parquet: {error}".splitlines()[0]) from None


def read_frame(source: Any, name: str) -> Table:
    crs = None
    if hasattr(source, "active_geometry_name") and source.active_geometry_name is not None:
        source, crs = _with_coordinates(source, name), source.crs
    frame = _convert(source, name)
    return Table(frame, name, pl.int_range(1, frame.height + 1, eager=True), crs=crs)


def _with_coordinates(source: Any, name: str) -> Any:
    """A GeoPandas frame as a plain one."""
    if kinds := set(source.geom_type.dropna()) - {"Point"}:
        raise InputError(f"{name} holds a {min(kinds)}; give a row for each point, with its time")
    rest = source.drop(columns=source.select_dtypes("geometry").columns)
    y, x = source.geometry.y.to_numpy(), source.geometry.x.to_numpy()
    return rest.assign(**dict(zip(names.GEOMETRY, (y, x), strict=True)))


def _convert(source: Any, name: str) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame):
        return source
    if isinstance(source, pl.LazyFrame):
        return source.collect()
    if not isinstance(source, dict) and not hasattr(source, "__arrow_c_stream__"):
        raise InputError(f"{name} must be a path or a data frame, not {type(source).__name__}")
    if hasattr(source, "reset_index"):  # pandas, which may be indexed by time or id
        dated = source.index.dtype.kind == "M" and "time" not in source.columns
        if dated and not source.index.name:
            source = source.rename_axis("time")
        if any(source.index.names):
            source = source.reset_index(allow_duplicates=True)
            source = source.loc[:, ~source.columns.duplicated(keep="last")]
    try:
        return pl.DataFrame(source, strict=False)
    except (pl.exceptions.PolarsError, TypeError, ValueError, ImportError) as error:
        raise InputError(f"cannot read {name} as a table: {error}".splitlines()[0]) from None
