"""Read the tracks of a GPX file, or its waypoints."""

from collections import Counter
from pathlib import Path
from typing import IO, Any

import gpxpy
from gpxpy.gpx import GPXException, GPXTrackPoint, GPXWaypoint

from bourn.core.errors import InputError
from bourn.tracks.files import names, records
from bourn.tracks.tables import Table

_FIELDS = {
    "name": "name",
    "ele": "elevation",
    "speed": "speed",
    "course": "course",
    "hdop": "horizontal_dilution",
    "pdop": "position_dilution",
    "sat": "satellites",
}


def read_gpx(file: IO[bytes], name: str, *, places: bool) -> Table:
    text = records.whole_text(file, name)
    try:
        found = gpxpy.parse(text)
    except (GPXException, ValueError) as error:
        raise InputError(f"cannot read {name} as GPX: {error}") from None
    if places:
        return records.tabulate([_record(point) for point in found.waypoints], name, Counter())
    tracks = [track for track in found.tracks if track.get_points_no()]
    ids = names.unique([(track.name or "").strip() or Path(name).stem for track in tracks])
    lines = [(own, s) for own, track in zip(ids, tracks, strict=True) for s in track.segments]
    skipped = {
        "waypoints": len(found.waypoints),
        "points of planned routes": sum(len(route.points) for route in found.routes),
    }
    return records.tabulate(
        [_record(point) | {"track": own} for own, line in lines for point in line.points],
        name,
        Counter(skipped),
        pieces=[k for k, (_, line) in enumerate(lines) for _ in line.points],
        own_ids=True,
    )


def _record(point: GPXTrackPoint | GPXWaypoint) -> dict[str, Any]:
    own = {tag: getattr(point, field, None) for tag, field in _FIELDS.items()}
    extended = {
        str(leaf.tag).rpartition("}")[2]: leaf.text
        for extension in point.extensions
        for leaf in extension.iter()
        if not len(leaf)
    }
    return {
        **{tag: value for tag, value in own.items() if value is not None},
        **extended,
        "time": point.time and point.time.isoformat(),
        **records.at(point.latitude, point.longitude),
    }
