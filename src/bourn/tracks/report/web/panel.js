// The chosen row: what is known of it, and how that changed along its track.

class Panel {
  constructor(data, map, colours) {
    Object.assign(this, { data, map, colours, box: byId("panel") });
  }

  show(row) {
    const { data, map, box } = this;
    for (const chart of box.querySelectorAll(".plot")) Plotly.purge(chart);
    if (row === undefined)
      return box.replaceChildren(
        element("p", { className: "hint" }, "Click a line on the map, or a row of the table."),
      );
    const value = (name) => data.table.find((column) => column.name === name)?.values[row];
    const predictions = map.layers.predictions;
    const badges =
      predictions || map.layers.paths
        ? [value("status") !== "ok" && value("status"), value("unusual") && "unusual"]
        : [];
    box.replaceChildren(
      element(
        "h2",
        {},
        cell(data.table[0], row),
        ...badges.filter(Boolean).map((text) => element("span", { className: "badge" }, text)),
      ),
    );
    const alias = data.table
      .slice(1)
      .find(({ name }) => /^(vessel.?)?name$|^callsign$/i.test(name));
    if (alias) box.append(element("p", { className: "hint" }, cell(alias, row)));
    const rows = predictions && range(...predictions.rowsOf(map.chosen.owner));
    // The list goes in first, so that the charts are sized for any scroll bar that it brings.
    this.rest = element("div", {}, element("h3", {}, "Details"), details(data.table.slice(1), row));
    box.append(this.rest);
    if (rows?.length) {
      this.add(element("p", { id: "verdict" }, ...this.verdict(value)));
      this.evolution(predictions, rows);
    } else if (map.layers.tracks && map.chosen.rows[0] < map.chosen.rows[1]) {
      this.motion(map.layers.tracks, map.chosen.rows, this.colours.owner(map.chosen.owner));
    }
  }

  add(part) {
    this.rest.before(part);
    return part;
  }

  /** A heading with room for a reading, and the box for a chart under it. */
  section(id, title) {
    const reading = element("span", { id: `${id}-reading` });
    this.add(element("h3", {}, title, reading));
    return [this.add(element("div", { className: "plot", id })), reading];
  }

  verdict(value) {
    const [left, eta] = [
      value("eta") - value("time"),
      clock(value("eta"), this.data.dated, value("time")),
    ];
    const when =
      left > 0
        ? `Arrives about ${eta}, ${duration(left)} after its last fix.`
        : `Came to rest about ${eta}.`;
    return [
      "Most likely ",
      element("b", {}, value("destination")),
      ` (${percent(value("probability"))}). ${when}`,
    ];
  }

  evolution(layer, rows) {
    const {
      data: { dated, places },
      map,
      colours,
    } = this;
    const own = (name) => rows.map((row) => layer[name][row]);
    const times = own("time");
    const leaders = range(0, places.names.length)
      .filter((k) => layer[`place${k}`])
      .map((k) => ({ place: layer[`place${k}`][rows[0]], chances: own(`chance${k}`) }))
      .filter(({ chances }, k) => !k || Math.max(...chances) >= 0.01)
      .sort((a, b) => b.chances.at(-1) - a.chances.at(-1));
    const [chanceBox, moment] = this.section("chances", "Destination");
    const list = this.add(element("div", { id: "candidates" }));
    const [arrivalBox, arrival] = this.section("arrival", "Arrival, 90%");
    const [eta, low, high] = ["eta", "low", "high"].map(own);

    const read = (pointed) => {
      const k = pointed ?? rows.length - 1;
      const shares = new Map(leaders.map(({ place, chances }) => [place, chances[k]]));
      const lines = [...shares].map(([place, share]) => [
        places.names[place],
        share,
        colours.place(place),
      ]);
      if (leaders.length < places.names.length)
        lines.push([
          "All others",
          Math.max(
            0,
            lines.reduce((left, line) => left - line[1], 1),
          ),
          "#c9d1d9",
        ]);
      list.replaceChildren(
        ...lines.map(([name, share, colour]) =>
          element(
            "div",
            { className: "candidate" },
            dot(colour),
            element("span", { title: name }, name),
            element("div", {
              className: "meter",
              style: { background: `linear-gradient(90deg, ${colour} ${100 * share}%, #eef1f4 0)` },
            }),
            element("b", {}, percent(Math.max(1e-4, Math.min(share, 1 - 1e-4)))),
          ),
        ),
      );
      const [median, from, to] = [eta, low, high].map((values) =>
        clock(values[k], dated, times[k]),
      );
      moment.textContent = `as of ${clock(times[k], dated, times.at(-1))}`;
      arrival.textContent = `${median} (${from} to ${to})`;
      map.point(pointed === undefined ? undefined : layer, rows[k], shares);
    };

    const lines = leaders.map(({ place, chances }) => ({
      y: chances,
      line: { color: colours.place(place), width: 2 },
    }));
    timeChart(chanceBox, times, dated, lines.reverse(), SHARE_AXIS, read);
    // An early interval can be so wide that it would flatten the rest.
    const [earliest, latest] = [Math.min(...low), Math.max(...eta, high.at(-1))];
    const top = Math.min(Math.max(...high), 2 * latest - earliest);
    const onAxis = (values) => (dated ? values.map(isoTime) : values);
    const edge = { mode: "lines", line: { width: 0 } };
    const bands = [
      { ...edge, y: onAxis(low) },
      { ...edge, y: onAxis(high), fill: "tonexty", fillcolor: "#1c27331c" },
    ];
    const pad = (top - earliest) / 20 || 1;
    const yaxis = {
      type: dated ? "date" : "linear",
      nticks: 5,
      range: onAxis([earliest - pad, top + pad]),
    };
    if (dated && top - earliest < 86400)
      yaxis.tickformat = top - earliest < 300 ? "%H:%M:%S" : "%H:%M";
    timeChart(
      arrivalBox,
      times,
      dated,
      [...bands, { y: onAxis(eta), line: { color: INK, width: 2 } }],
      yaxis,
      read,
    );
    read();
  }

  motion(layer, [from, to], colour) {
    const {
      data: { dated },
      map,
    } = this;
    const stride = Math.ceil((to - from) / 5000);
    const kept = range(from, to).filter((row) => (row - from) % stride === 0 || layer.opens[row]);
    // A row that opens a segment comes twice, first with no value, which breaks the line.
    const points = kept.flatMap((row) =>
      row > from && layer.opens[row] ? [{ row, gap: true }, { row }] : [{ row }],
    );
    const charts = [
      ["speed", "Speed, m/s", (v) => `${v.toFixed(1)} m/s`],
      ["radius", "90% radius, m", metres],
    ].map(([name, title, words]) => [name, words, ...this.section(name, title)]);
    const read = (k) => {
      const row = points[k]?.row;
      for (const [name, words, , reading] of charts) {
        reading.textContent =
          layer[name][row] == null
            ? ""
            : `${words(layer[name][row])} at ${clock(layer.time[row], dated, layer.time[from])}`;
      }
      map.point(row === undefined ? undefined : layer, row);
    };
    for (const [name, , box] of charts) {
      const trace = {
        y: points.map(({ row, gap }) => (gap ? null : layer[name][row])),
        line: { color: colour, width: 1.5 },
      };
      timeChart(
        box,
        points.map(({ row }) => layer.time[row]),
        dated,
        [trace],
        { rangemode: "tozero" },
        read,
      );
    }
  }
}
