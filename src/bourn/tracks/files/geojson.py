"""Read GeoJSON: lines with a time for each vertex, or else a fix for each point."""

import json
from collections import Counter
from pathlib import Path
from typing import IO, Any

from bourn.core.errors import InputError
from bourn.tracks.files import names, records
from bourn.tracks.tables import Table, plain

Feature = dict[str, Any]

_LINES = "LineString", "MultiLineString"
_TIMES = "coordTimes", "times", "timestamps", "datetimes", "time"
_IDS = frozenset(map(plain, names.IDS))


def read_geojson(file: IO[bytes], name: str, *, places: bool) -> Table:
    text = records.whole_text(file, name)
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot read {name} as JSON: {error}") from None
    if not isinstance(found, dict) or found.get("type") not in ("FeatureCollection", "Feature"):
        raise InputError(f"{name} is JSON, but not GeoJSON features; save it as GeoJSON or CSV")
    try:
        features = found["features"] if found["type"] == "FeatureCollection" else [found]
        crs = (found.get("crs") or {}).get("properties", {}).get("name", "OGC:CRS84")
        lines = [] if places else [f for f in features if _kind(f) in _LINES and _times(f)]
        if lines:
            return _of_lines(lines, _others(features, lines), name, crs)
        points = [feature for feature in features if _kind(feature) == "Point"]
        fixes = [_properties(point) | _at(_coordinates(point)) for point in points]
        return records.tabulate(fixes, name, _others(features, points), crs=crs)
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise InputError(f"{name} is not valid GeoJSON: {error!r}") from None


def _of_lines(lines: list[Feature], skipped: Counter[str], name: str, crs: str) -> Table:
    """Lines that share an id are pieces of one track. With no id, each line is a track."""
    named = any(plain(key) in _IDS for line in lines for key in _properties(line))
    titles = [_properties(line).get("name") or line.get("id") for line in lines]
    ids = names.unique([Path(name).stem if title is None else str(title) for title in titles])
    fixes: list[dict[str, Any]] = []
    pieces: list[int] = []
    for line, own in zip(lines, ids, strict=True):
        parts, given = _coordinates(line), _properties(line)
        parts = parts if _kind(line) == "MultiLineString" else [parts]
        vertices, times = _flat(parts), _flat(_times(line))
        if len(times) != len(vertices):
            raise InputError(
                f"{name}: line {own!r} has {len(vertices):,} points but {len(times):,} times"
            )
        common = {k: v for k, v in given.items() if k not in (*_TIMES, "coordinateProperties")}
        if not named:
            common = {k: v for k, v in common.items() if k != "name"} | {"track": own}
        arrays = common | (given.get("coordinateProperties") or {})
        each = {k: _flat(v) for k, v in arrays.items() if isinstance(v, list) and k not in _TIMES}
        each = {k: v for k, v in each.items() if len(v) == len(vertices)} | {"time": times}
        for vertex, *values in zip(vertices, *each.values(), strict=True):
            fixes.append(common | dict(zip(each, values, strict=True)) | _at(vertex))
        for part in parts:
            pieces += [len(pieces)] * len(part)
    return records.tabulate(fixes, name, skipped, pieces=pieces, own_ids=not named, crs=crs)


def _others(features: list[Feature], taken: list[Feature]) -> Counter[str]:
    reasons = {"Point": "waypoints"} | dict.fromkeys(_LINES, "lines without times")
    kinds = Counter(map(_kind, features)) - Counter(map(_kind, taken))
    return Counter(reasons.get(kind, "other shapes") for kind in kinds.elements())


def _kind(feature: Feature) -> str:
    """A feature with no geometry is a fix with no position."""
    return str((feature.get("geometry") or {"type": "Point"})["type"])


def _coordinates(feature: Feature) -> Any:
    return (feature.get("geometry") or {}).get("coordinates") or [None, None]


def _properties(feature: Feature) -> dict[str, Any]:
    return feature.get("properties") or {}


def _times(line: Feature) -> list[Any]:
    given = _properties(line) | (_properties(line).get("coordinateProperties") or {})
    return next((given[key] for key in _TIMES if isinstance(given.get(key), list)), [])


def _flat(parts: list[Any]) -> list[Any]:
    return [item for part in parts for item in (part if isinstance(part, list) else [part])]


def _at(vertex: list[Any]) -> dict[str, Any]:
    return records.at(vertex[1], vertex[0]) | ({"ele": vertex[2]} if len(vertex) > 2 else {})
