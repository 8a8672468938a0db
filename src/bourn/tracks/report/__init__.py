"""`--report`: a command's results as one HTML page that works offline.

Each function returns the page's text, to be saved as UTF-8. Python gathers the data, and the files
in web/ draw it. docs/report.md describes what is shown.
"""

from bourn.tracks.report.calibration import of_evaluate
from bourn.tracks.report.pages import of_fit, of_predict, of_smooth, of_stops, of_trips

__all__ = ["of_evaluate", "of_fit", "of_predict", "of_smooth", "of_stops", "of_trips"]
