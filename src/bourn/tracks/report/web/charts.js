// Plotly's charts. Plotly reads tags and templates in text, so it is never given an id or a name.

const AXIS = {
  gridcolor: "#eef1f4",
  linecolor: "#c9d1d9",
  zeroline: false,
  automargin: true,
  fixedrange: true,
};
const SHARE_AXIS = { tickformat: ".0%", range: [-0.03, 1.03] };

function plot(box, traces, { xaxis, yaxis, ...layout }) {
  Plotly.newPlot(
    box,
    traces,
    {
      font: { family: FONT, size: 11, color: "#5d6b7a" },
      margin: { l: 42, r: 8, t: 6, b: 22 },
      showlegend: false,
      xaxis: { ...AXIS, showline: true, ...xaxis },
      yaxis: { ...AXIS, ...yaxis },
      ...layout,
    },
    { displayModeBar: false, responsive: true },
  );
}

/** Lines over a track's time. Pointing at one calls `onPoint` with the index, and leaving with none. */
function timeChart(box, times, dated, traces, yaxis, onPoint) {
  const x = dated ? times.map(isoTime) : times;
  const mode = times.length > 25 ? "lines" : "lines+markers";
  const xaxis = {
    type: dated ? "date" : "linear",
    nticks: 5,
    exponentformat: "none",
    showspikes: true,
    spikemode: "across",
    spikethickness: 1,
    spikedash: "solid",
    spikecolor: "#8a99a8",
  };
  plot(
    box,
    traces.map((trace) => ({ x, mode, hoverinfo: "none", marker: { size: 4 }, ...trace })),
    { xaxis, yaxis, hovermode: "x", hoverdistance: -1 },
  );
  box.on("plotly_hover", ({ points }) => onPoint(points[0].pointIndex));
  box.on("plotly_unhover", () => onPoint());
}

/** One of the charts of `evaluate`, in a card of its own. */
function scoreChart({ name, title, caption, series }) {
  const box = element("div", { className: "plot", id: name });
  byId("charts").append(
    element(
      "div",
      { className: "card" },
      element("h2", {}, title),
      element("p", { className: "hint" }, caption),
      box,
    ),
  );
  const [share, reliability, cover] = [
    SHARES.test(name),
    name === "confidence",
    name.endsWith("cover"),
  ];
  const traces = series.map(({ name, x, y, error, count }, k) => ({
    name,
    x,
    y,
    customdata: count,
    cliponaxis: false,
    mode: reliability ? "markers" : "lines+markers",
    marker: {
      size: reliability ? count.map((n) => 4 + 22 * Math.sqrt(n / Math.max(...count))) : 6,
    },
    line: { color: k ? "#8a99a8" : PALETTE[0], width: 2 },
    error_y: { array: error, visible: !reliability, thickness: 1, width: 0 },
    hovertemplate: `%{y:${share ? ".1%" : ",.3r"}} at %{x:.0%}, from %{customdata:,} predictions`,
  }));
  const [y0, y1] = reliability ? [0, 1] : [0.9, 0.9];
  const lowest = Math.min(0.7, ...series.flatMap(({ y }) => y));
  return () =>
    plot(box, traces, {
      xaxis: {
        ...SHARE_AXIS,
        title: {
          text: reliability ? "Probability given to the first choice" : "Share of the trip done",
          font: { size: 12 },
        },
        ...(reliability ? {} : { tick0: 0.1, dtick: 0.2 }),
      },
      yaxis: share
        ? { ...SHARE_AXIS, ...(cover ? { range: [lowest - 0.05, 1.01] } : {}) }
        : { rangemode: "tozero" },
      shapes:
        reliability || cover
          ? [
              {
                type: "line",
                x0: 0,
                x1: 1,
                y0,
                y1,
                layer: "below",
                line: { color: INK, width: 1, dash: "dot" },
              },
            ]
          : [],
      margin: { l: 42, r: 16, t: 18, b: 22 },
      showlegend: series.length > 1,
      legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
    });
}
