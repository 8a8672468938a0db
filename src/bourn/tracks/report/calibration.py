"""The page of `evaluate`: whether the probabilities and the intervals mean what they say."""

from typing import Any

import polars as pl

from bourn.tracks.report import columns, document

_BINS = 10
_BY_PROGRESS = {
    "eta_cover": ("Arrival intervals", "Arrivals between eta_low and eta_high. The aim is 90%."),
    "path_cover": (
        "Position radii",
        "Positions ahead that fell within the radius. The aim is 90%.",
    ),
    "accuracy": ("First choice right", "How often the most probable destination was the true one."),
    "eta_error_s": ("Arrival error", "The mean absolute error, in seconds."),
    "path_error_m": (
        "Position error",
        "The mean distance from the true position ahead, in metres.",
    ),
}


def of_evaluate(table: pl.DataFrame, scores: pl.DataFrame) -> str:
    """From the two tables of ``evaluate(each=True)``."""
    own = scores.filter(method="bourn")
    bins = (pl.col("confidence") * _BINS).floor().clip(upper_bound=_BINS - 1)
    reliability = {
        "name": "confidence",
        "title": "Reliability of the probabilities",
        "caption": "How often the first choice was right. The aim is the diagonal.",
        "series": [_means("bourn", own, bins, "confidence", "accuracy")],
    }
    staged = scores.with_columns(pl.col("progress").str.strip_suffix("%").cast(pl.Float64) / 100)
    methods = staged.partition_by("method", as_dict=True).items()
    charts = [
        {
            "name": name,
            "title": title,
            "caption": caption,
            "series": [
                _means(str(method), rows, pl.col("progress"), "progress", name)
                for (method,), rows in methods
                if rows[name].count()
            ],
        }
        for name, (title, caption) in _BY_PROGRESS.items()
    ]
    data = {
        "facts": [
            ("later trip", own.height // own["progress"].n_unique()),
            ("prediction", len(own)),
        ],
        "notes": [
            "Learned from the earlier trips and scored on the later ones. A larger circle stands "
            "for more predictions, and a bar is one standard error."
        ],
        "charts": [reliability, *charts],
        "table": columns.described(table),
    }
    return document.render("Evaluation", data)


def _means(name: str, scores: pl.DataFrame, group: pl.Expr, x: str, y: str) -> dict[str, Any]:
    value = pl.col(y)
    means = (
        scores.drop_nulls(y)
        .group_by(group=group)
        .agg(
            x=pl.col(x).mean(), y=value.mean(), error=value.std() / pl.len().sqrt(), count=pl.len()
        )
        .sort("x")
        .drop("group")
    )
    return {"name": name} | {column.name: columns.numbers(column, 6) for column in means}
