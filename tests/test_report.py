"""The report, as headless Chromium shows it, with no WebGL."""

import datetime
import json
import logging
import os
import shutil

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pyproj import Geod
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.wait import WebDriverWait
from traffic import PLACES, part, streets

import bourn
from bourn.tracks import predict, report, smooth
from bourn.tracks.reading import read_tracks
from bourn.tracks.report import sheet

pytestmark = pytest.mark.large

FLAGS = """headless disable-gpu disable-3d-apis disable-quic no-first-run disable-sync
disable-background-networking disable-component-update window-size=1400,950""".split()
MOTION = {"motion": "constant-velocity", "noise": 5.0, "intensity": 0.5}
GLOBE = Geod(ellps="WGS84")


class Page:
    def __init__(self, driver, path):
        self.driver, self.path = driver, path

    def open(self, html):
        self.path.write_text(html, encoding="utf-8")
        self.driver.get(self.path.as_uri())
        self.wait("window.report !== undefined")
        return self

    def js(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def wait(self, expression):
        WebDriverWait(self.driver, 20, 0.02).until(lambda _: self.js(expression))

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        found = "[...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.js(found, selector)

    def column(self, name):
        return self.texts(f"tr[data-row] td:nth-child({self.texts('th').index(name) + 1})")

    def sort(self, name):
        self.find(f"th:nth-child({self.texts('th').index(name) + 1})").click()

    def pick(self, row):
        self.js("report.table.choose(arguments[0])", row)  # which scrolls to it
        self.js(f"document.querySelector('tr[data-row=\"{row}\"]').click()")

    def layer(self, name):
        return self.js("report.data.layers[arguments[0]]", name)

    def lines(self, chart, axis="y"):
        return self.js(f"byId(arguments[0]).data.map((line) => line.{axis})", chart)

    def pixel(self, *point):
        where = "report.map.view.screen(...report.map.projection.forward(...arguments))"
        return np.array(self.js(where, *point))

    def point_at(self, *point):
        canvas = self.find("#chosen")
        x, y = self.pixel(*point) - [canvas.size["width"] / 2, canvas.size["height"] / 2]
        return ActionChains(self.driver, 0).move_to_element_with_offset(canvas, round(x), round(y))

    def painted(self, *point):
        """Whether the fleet's canvas has any ink about a point."""
        self.wait("report.map.painted === report.map.view")
        ink = "byId('fleet').getContext('2d').getImageData(...arguments, 5, 5).data.some(Boolean)"
        return self.js(ink, *(self.pixel(*point) - 2).round().tolist())

    def requests(self):
        events = (json.loads(e["message"])["message"] for e in self.driver.get_log("performance"))
        sent = (e["params"] for e in events if e["method"] == "Network.requestWillBeSent")
        return {s["request"]["url"] for s in sent if s["documentURL"] == self.path.as_uri()}


@pytest.fixture(scope="module")
def driver():
    browser, program = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and program):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in FLAGS + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(program)) as started:
        yield started


@pytest.fixture
def page(driver, tmp_path):
    """Every page must also keep the console clean, and ask for nothing but itself."""
    opened = Page(driver, tmp_path / "report.html")
    yield opened
    assert [
        entry for entry in driver.get_log("browser") if "readback" not in entry["message"]
    ] == []
    assert opened.requests() - {"data:,"} == {opened.path.as_uri()}


@pytest.fixture(scope="module")
def history():
    return streets(80, seed=0)


@pytest.fixture(scope="module")
def model(history):
    return bourn.tracks.fit(history, PLACES)


@pytest.fixture(scope="module")
def fleet():
    """One track to each destination, 70% of the way there."""
    trips = streets(20, seed=1).filter(pl.col("track") == pl.col("track").min().over("destination"))
    return part(trips, 0, 0.7).with_columns(track="destination").drop("destination").sort("track")


def predicted(frame, destinations=None, **options):
    tracks = read_tracks(frame)
    table = predict(tracks, destinations, **options)
    return report.of_predict(tracks, table, destinations, **options), table


def smoothed(frame, **options):
    tracks = read_tracks(frame)
    return report.of_smooth(tracks, smooth(tracks, **MOTION, **options), **MOTION, **options)


def eastwards(ids, fixes=20):
    """Straight tracks at 10 m/s, 500 m apart."""
    which, step = np.indices((len(ids), fixes)).reshape(2, -1)
    columns = {"time": step * 10.0, "x": step * 100.0, "y": which * 500.0}
    return pl.DataFrame({"track": pl.Series(ids).gather(which), **columns})


def geodesic(name, start, end, speed=250):
    length = GLOBE.inv(*start, *end)[2]
    lon, lat = np.transpose(GLOBE.npts(*start, *end, 41, initial_idx=0, terminus_idx=0))
    time = np.linspace(0, length / speed, 41)
    return pl.DataFrame({"track": name, "time": time, "lat": lat, "lon": lon})


def test_the_charts_replay_what_predict_said_at_each_fix(page, model, fleet):
    page.open(predicted(fleet, model=model)[0])
    for row, name in enumerate(["home", "north", "south"]):
        page.pick(row)
        assert page.texts("#panel h2") == [name]
        assert page.texts(".candidate span")[0] == name
        own = fleet.filter(track=name)
        assert page.lines("chances", "x")[-1] == own["time"].to_list()
        for k in 3, own.height // 2, own.height - 1:
            summary, each = predict(own.head(k + 1), model=model, probabilities=True)
            chance = each.filter(destination=name)["probability"].item()
            assert page.lines("chances")[-1][k] == pytest.approx(chance, abs=1e-3)
            drawn = [line[k] for line in page.lines("arrival")]
            assert_allclose(drawn, summary.select("eta_low", "eta_high", "eta").row(0), atol=0.01)


def test_pointing_at_a_chart_shows_that_moment(page, model, fleet):
    page.open(predicted(fleet, model=model)[0]).pick(2)
    assert page.texts(".candidate b")[0] in ("99%", ">99%")
    ActionChains(page.driver, 0).move_to_element_with_offset(
        page.find("#chances"), -80, 0
    ).perform()
    page.wait("report.map.cursor")
    moment = float(page.find("#chances-reading").text.split()[2])
    so_far = fleet.filter(pl.col("time") < moment + 1, track="south")
    chance = predict(so_far, model=model, probabilities=True)[1].filter(destination="south")
    assert chance["probability"].item() < 0.6  # it has not come to the fork
    assert page.texts(".candidate b")[0] == f"{chance['probability'].item():.0%}"


def test_the_map_has_the_routes_and_the_paths(page, model, fleet):
    page.open(predicted(fleet, model=model, ahead=60)[0])
    paths, drawn = bourn.tracks.predict_paths(fleet, model), page.layer("paths")
    for name, column in ("x", "x"), ("y", "y"), ("radius", "radius_m"):
        assert_allclose(drawn[name], paths[column], atol=0.01)
    assert page.js("report.data.places.names") == ["north", "south", "home"]
    assert not page.painted(1500, 1500)
    for name in "paths", "routes":  # only they reach the last street to the south
        assert page.painted(5500, -3000)
        page.find(f"#legend input[name={name}]").click()
    assert not page.painted(5500, -3000)


def test_with_only_destinations(page, fleet):
    html, table = predicted(fleet, PLACES, **MOTION)
    page.open(html).pick(2)
    assert page.lines("chances")[-1][-1] == pytest.approx(table["probability"][2], abs=1e-3)
    assert page.lines("arrival")[-1][-1] == pytest.approx(table["eta"][2], abs=0.01)
    assert page.lines("chances")[-1][0] == pytest.approx(1 / 3, abs=1e-3)  # the prior
    halfway = predict(fleet.group_by("track", maintain_order=True).head(20), PLACES, **MOTION)
    shown = max(line[19] for line in page.lines("chances"))
    assert shown == pytest.approx(halfway["probability"][2], abs=0.05)


def test_with_no_candidates_the_path_ends_at_the_position_ahead(page):
    html, table = predicted(eastwards(["a"]), ahead=100, **MOTION)
    path = page.open(html).layer("paths")
    assert_allclose([path["x"][0], path["x"][-1]], [1900, 2900], atol=5)
    assert path["radius"][-1] == pytest.approx(table["ahead_radius_m"][0], abs=0.01)
    assert page.column("ahead_x") == [f"{table['ahead_x'][0]:.1f}"]


@pytest.mark.parametrize("given", ["model", "destinations", None])
def test_every_status_can_be_chosen(page, model, history, given):
    whole = history.filter(track=0).select("time", "x", "y", track=pl.lit("arrived"))
    end = whole["time"].max()
    parts = [
        whole.head(1).with_columns(track=pl.lit("blank"), x=None),
        whole,
        whole[[-1] * 40].with_columns(time=end + 15 * pl.int_range(1, 41)),
        whole.head(1).with_columns(track=pl.lit("single")),
        whole.head(5).with_columns(track=pl.lit("later"), time=pl.col("time") + 1e5),
    ]
    frame = pl.concat(parts, how="vertical_relaxed")
    options = {"model": {"model": model}, "destinations": {"destinations": PLACES}}.get(given, {})
    html, table = predicted(frame, at=end + 700, **options)
    page.open(html)
    assert table["status"].n_unique() >= 3
    for row, (name, status) in enumerate(table.select("track", "status").rows()):
        page.pick(row)
        assert page.texts("#panel h2")[0].startswith(name + status * (status != "ok"))
        assert bool(page.texts(".plot")) == (status != "no position")


def test_a_click_on_the_map_chooses_and_a_drag_or_the_wheel_moves(page):
    page.open(smoothed(eastwards(["a", "b", "c"])))
    for name, y in ("c", 1000), ("b", 500):
        page.point_at(1050, y).click().perform()
        assert page.texts("#panel h2") == page.texts("#tip b") == [name]
        assert page.texts("tr[aria-selected=true] td")[0] == name
    assert_allclose(page.lines("speed")[0], 10, atol=0.5)
    before = page.pixel(0, 0)
    page.point_at(1000, 250).click_and_hold().move_by_offset(-30, 20).release().perform()
    assert_allclose(page.pixel(0, 0) - before, [-30, 20], atol=1)
    assert page.texts("#panel h2") == ["b"]
    page.point_at(1000, 250).click().perform()
    assert page.texts("#panel h2") == []
    size = page.js("report.map.view.scale")
    wheel = ScrollOrigin.from_element(page.find("#chosen"))
    ActionChains(page.driver, 0).scroll_from_origin(wheel, 0, -200).perform()
    page.wait(f"report.map.view.scale > {1.5 * size}")


def test_the_table_sorts_and_searches(page):
    tracks = read_tracks(eastwards(["b10", "007", "b9", "a"]))
    carried = {"name": ["Ada", "Bea", None, "Adalet"], "tons": [9.5, None, 100.0, 20.0]}
    table = smooth(tracks, **MOTION).hstack(pl.DataFrame(carried)[np.arange(80) // 20])
    page.open(report.of_smooth(tracks, table))
    page.sort("track")
    assert page.column("track") == ["007", "a", "b9", "b10"]
    page.sort("tons")
    assert page.column("tons") == ["9.5", "20", "100", ""]
    page.sort("tons")
    assert page.column("tons") == ["100", "20", "9.5", ""]
    assert page.painted(1000, 500)
    page.find("#search").send_keys("ADA")
    assert (page.column("track"), page.find("#count").text) == (["a", "b10"], "2 of 4 rows")
    page.js("report.map.paintFleet()")
    assert not page.painted(1000, 500)
    page.pick(3)
    page.find("#scroller").send_keys(Keys.ARROW_DOWN)
    assert page.texts("#panel h2") == ["b10"]


def test_carried_columns_of_any_type(page):
    tracks = read_tracks(eastwards([2**60 + 1]))
    carried = {
        "big": (2**60 + 3, "1152921504606846979"),
        "day": (datetime.date(2030, 1, 2), "2030-01-02"),
        "due": (datetime.datetime(2030, 1, 2, 3, tzinfo=datetime.UTC), "2030-01-02 03:00:00"),
        "list": ([1, 2], "[1, 2]"),
        "owner": (True, "yes"),
        "start": (np.inf, ""),
        "__proto__": (None, ""),
    }
    extra = pl.DataFrame({name: [value] * 20 for name, (value, _) in carried.items()})
    table = smooth(tracks, **MOTION).hstack(extra)
    cells = page.open(report.of_smooth(tracks, table)).texts("td")
    assert cells[-len(carried) :] == [shown for _, shown in carried.values()]
    assert cells[0] == "1152921504606846977"
    assert page.column("distance_m") == [f"{table['x'][-1] - table['x'][0]:,.0f}"]


def test_ids_and_names_stay_text(page):
    ids = ["<img src=x onerror='window.ran=1'>", "</script><script>window.ran=1</script>", "$data"]
    names = ["<a href='x'><b>one</b></a>", "%{y:.1f} &amp; <br>", "<!-- \u2028 é"]
    places = pl.DataFrame({"name": names, "x": 3000.0, "y": [0.0, 500.0, 1000.0]})
    tracks = read_tracks(eastwards(ids))
    table = predict(tracks, places, **MOTION).with_columns(pl.lit(ids[1]).alias("<u>kind</u>"))
    page.open(report.of_predict(tracks, table, places, **MOTION))
    assert (page.column("track"), page.column("destination")) == (
        ids,
        table["destination"].to_list(),
    )
    for row, name in enumerate(ids):
        page.point_at(1000, 500 * row).click().perform()
        assert page.texts("#panel h2") == page.texts("#tip b") == [name]
        assert sorted(page.texts(".candidate span")) == sorted(names)
        assert page.texts("#verdict b") == [table["destination"][row]]
        assert "<u>kind</u>" in page.texts("#tip dt")
        ActionChains(page.driver, 0).move_to_element(page.find("#chances")).perform()
    assert page.js("[window.ran, document.scripts.length]") == [None, 3]
    assert page.texts("img, a, u, br") == []


def test_the_policy_forbids_requests_and_other_scripts(page):
    page.open(smoothed(eastwards(["a"])))
    page.driver.execute_script("""
        window.refused = [];
        addEventListener("securitypolicyviolation", (e) => refused.push(e.effectiveDirective));
        fetch("data:,").catch(() => {});
        document.body.append(element("script", {}, "window.ran = 1"));""")
    page.wait("refused.length >= 2")
    assert sorted(page.js("refused")) == ["connect-src", "script-src-elem"]
    assert page.js("window.ran") is None
    assert page.driver.get_log("browser")  # the refusals


@pytest.mark.parametrize("every", [None, 7])
def test_an_outlier_is_marked_where_it_fell(page, every, caplog):
    frame = eastwards(["a", "b"])
    frame[25, "y"] = 900.0
    with caplog.at_level(logging.INFO, "bourn"):
        wild = page.open(smoothed(frame, every=every)).layer("outliers")
    assert (wild["starts"], wild["x"], wild["y"]) == ([0, 0, 1], [500], [900])
    assert page.column("outliers") == ["0", "1"]
    assert max(page.layer("tracks")["y"]) < 520
    assert caplog.text.count("Read:") == 1


def test_a_line_breaks_between_segments_and_at_empty_rows(page):
    tracks, x = read_tracks(eastwards(["a"])), pl.col("x")
    table = smooth(tracks, **MOTION).with_columns(
        segment=(x > 550).cast(pl.Int32), x=pl.when(~x.is_between(1150, 1350)).then(x)
    )
    page.open(report.of_smooth(tracks, table))
    drawn = [page.painted(along, 0) for along in (450, 550, 650, 1150, 1350, 1450)]
    assert drawn == [True, False, True, False, False, True]
    assert page.lines("speed")[0].count(None) == 2
    assert page.column("segments") == ["2"]


@pytest.mark.parametrize(
    ("start", "end"),
    [((179.5, 60), (-179.5, 60.3)), ((-20, 89), (150, 88)), ((-118, 34), (-74, 41))],
    ids=["antimeridian", "pole", "continent"],
)
def test_distances_and_angles_are_true_on_the_globe(page, start, end):
    frame = geodesic("a", start, end)
    page.open(smoothed(frame))
    number, unit = page.find("#scale").text.split()
    metres = float(number.replace(",", "")) * {"km": 1000, "m": 1}[unit]
    per_pixel = metres / page.find("#scale").rect["width"]
    across = np.hypot(*(page.pixel(*start) - page.pixel(*end)))
    assert across > 300
    assert across * per_pixel == pytest.approx(GLOBE.inv(*start, *end)[2], rel=0.03)
    middle = frame.select("lon", "lat").row(20)
    north, east = (
        page.pixel(*GLOBE.fwd(*middle, way, 100)[:2]) - page.pixel(*middle) for way in (0, 90)
    )
    assert_allclose(east, [-north[1], north[0]], atol=0.01 * np.hypot(*north))
    assert page.painted(*middle)


def test_a_line_round_the_world_is_cut_at_the_edge(page):
    legs = [geodesic(str(k), (lon, 10), (lon + 130, 10)) for k, lon in enumerate((-180, -60, 60))]
    page.open(smoothed(pl.concat(legs)))
    lines = page.layer("tracks")
    assert page.js("report.map.main.opens.reduce((a, b) => a + b)") == 4
    assert all(page.painted(lines["x"][k], lines["y"][k]) for k in range(0, 123, 10))


def test_five_thousand_tracks_are_thinned_and_all_reachable(page, monkeypatch):
    monkeypatch.setattr(sheet, "MOST_POINTS", 50_000)
    page.open(smoothed(eastwards(range(5000))))
    assert "50,000 of the 100,000 points of the fixes are drawn" in page.find("#notes").text
    assert page.js("report.data.layers.fixes.x.slice(9, 11)") == [1900, 0]  # the ends are kept
    assert len(page.column("track")) < 50
    page.js("byId('scroller').scrollTop = 1e9")
    page.wait("document.querySelector('tr[data-row=\"4999\"]')")
    page.find("tr[data-row='4999']").click()
    assert page.texts("#panel h2") == ["4999"]
    for _ in range(2):
        page.sort("track")
    assert page.column("track")[:2] == ["4999", "4998"]


def test_beyond_the_most_tracks_the_page_says_so(page, model, fleet, monkeypatch):
    monkeypatch.setattr(sheet, "MOST_ROWS", 2)
    page.open(predicted(fleet, model=model)[0])
    assert page.column("track") == ["home", "north"]
    assert "first 2 of 3 tracks" in page.find("#notes").text


def test_short_tracks_are_spared_by_thinning(monkeypatch):
    monkeypatch.setattr(sheet, "MOST_POINTS", 13)
    own, lengths = sheet.Sheet(pl.Series([1, 2, 3, 4]), False, False), [101, 0, 3, 9]
    x = np.concatenate([np.arange(n, dtype=float) for n in lengths])
    own.add("fixes", np.arange(4).repeat(lengths), np.c_[x, x])
    assert own.data["layers"]["fixes"]["x"].to_list() == [
        0,
        25,
        50,
        75,
        100,
        0,
        1,
        2,
        0,
        2,
        4,
        6,
        8,
    ]


def test_evaluate_plots_its_scores(page, history):
    table, scores = bourn.tracks.evaluate(history, PLACES, each=True)
    page.open(report.of_evaluate(table, scores))
    stages = table.filter(pl.col("progress") != "all")
    for name in "eta_cover", "path_cover", "accuracy", "eta_error_s", "path_error_m":
        assert_allclose(np.concatenate(page.lines(name)), stages[name].drop_nulls(), atol=1e-5)
    overall = table.filter(method="bourn", progress="all")
    (counts,) = page.lines("confidence", "customdata")
    for axis, name in ("x", "confidence"), ("y", "accuracy"):
        mean = np.average(page.lines("confidence", axis)[0], weights=counts)
        assert mean == pytest.approx(overall[name].item(), abs=1e-5)
    assert sum(counts) == 24 * 5


def test_fit_shows_the_routes_to_each_destination(page, model):
    page.open(report.of_fit(model)).point_at(4500, -3000).click().perform()
    assert page.texts("#panel h2") == ["south"]
    assert page.column("trips") == [str(n) for n in model.destinations["trips"]]


def test_a_click_picks_the_trip_or_stop_that_is_there(page):
    time = np.arange(0, 3000, 10.0)
    x = np.interp(time, [600, 1200, 1800, 2400], [0, 6000, 6000, 12000])
    noise = np.random.default_rng(0).normal(0, 3, (2, len(time)))
    tracks = read_tracks(pl.DataFrame({"time": time, "x": x + noise[0], "y": noise[1]}))
    page.open(report.of_trips(tracks, bourn.tracks.trips(tracks)))
    page.point_at(9000, 0).click().perform()
    assert page.texts("tr[aria-selected=true] td")[1] == "1"
    times = page.lines("speed", "x")[0]
    assert_allclose([times[0], times[-1]], [1800, 2400], atol=60)
    stops = bourn.tracks.stops(tracks)
    page.open(report.of_stops(tracks, stops)).point_at(12000, 0).click().perform()
    assert page.texts("tr[aria-selected=true] td")[1] == stops["place"][2]
    page.open(report.of_stops(tracks, stops.clear())).point_at(3000, 0).click().perform()
    assert page.find("#count").text == "0 rows"
