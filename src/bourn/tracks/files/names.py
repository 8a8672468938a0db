"""What columns are usually called. Case and punctuation do not matter, and earlier names win."""

from bourn.tracks.files.options import Reading
from bourn.tracks.tables import plain

AIRCRAFT = "icao24 icao hex".split()
IDS = [
    *"track track_id trip mmsi".split(),
    *AIRCRAFT,
    *"individual-local-identifier individual_id animal_id".split(),
    *"vehicle_id vehicle.vehicle.id vessel_id ship_id flight_id device_id object_id".split(),
    *"trajectory_id traj_id track_fid trip_id tag-local-identifier tag_id".split(),
    *"vehicle vessel ship flight device animal individual id".split(),
]
LABELS = "name vessel_name ship_name callsign".split()  # ids, if there is nothing better
TIMES = [
    *"time timestamp base_date_time date_time t".split(),
    *"time_utc timestamp_utc date_time_utc utc vehicle.timestamp position_timestamp".split(),
    *"gps_time fix_time recorded_at unix_time epoch time_s".split(),
]
DATES = "date date_utc day".split()
LATITUDES = [
    *"lat latitude location-lat position.latitude vehicle.position.latitude".split(),
    *"lat_deg latitude_deg latitude_degrees decimal_latitude gps_lat gps_latitude".split(),
]
LONGITUDES = [
    *"lon longitude lng long location-long position.longitude vehicle.position.longitude".split(),
    *"lon_deg longitude_deg longitude_degrees decimal_longitude gps_lon gps_longitude".split(),
]
XS, YS = "x x_m easting utm-easting".split(), "y y_m northing utm-northing".split()
GEOMETRY = "geometry.y", "geometry.x"  # as the readers of shapes name their coordinates

SPEEDS = [
    *"sog speed ground-speed velocity position.speed vehicle.position.speed".split(),
    *"speed_over_ground speed_kmh speed_km/h speed_mph speed_knots speed_kn speed_m/s".split(),
]
COURSES = "cog course_over_ground course course_deg true_track".split()
HEADINGS = "bearing position.bearing vehicle.position.bearing heading".split()
ACCURACIES = [
    *"accuracy accuracy_m horizontal_accuracy hacc gps:horizontal-accuracy-estimate".split(),
    *"eobs:horizontal-accuracy-estimate location-error-numerical argos:error-radius".split(),
    *"hdop gps:hdop gps:dop pdop".split(),
]
OUTLIER_MARKS = "manually-marked-outlier algorithm-marked-outlier import-marked-outlier".split()

_KNOWN = frozenset(map(plain, [*IDS, *LABELS, *TIMES, *DATES, *LATITUDES, *LONGITUDES, *XS, *YS]))


def expected(options: Reading) -> frozenset[str]:
    """The names by which a header can be told from a title."""
    asked = ",".join(str(options.get(flag) or "") for flag in ("id", "time", "lat", "lon"))
    return _KNOWN | {plain(name) for name in asked.split(",") if plain(name).strip("0123456789")}


def unique(names: list[str]) -> list[str]:
    """The names, with a number after any that has come before."""
    taken: dict[str, None] = {}
    counts: dict[str, int] = {}
    for name in names:
        own = name
        while own in taken:
            counts[name] = counts.get(name, 1) + 1
            own = f"{name} ({counts[name]})"
        taken[own] = None
    return list(taken)
