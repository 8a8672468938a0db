// Meridians and parallels, or a grid in metres, labelled where they meet the map's edges.

/** The greatest of 1, 2, 5, 10, 20, ... that is at most `size`. */
function roundDown(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return power * ([5, 2].find((digit) => digit * power <= size) ?? 1);
}

function coordinate(value, axis, geographic, decimals) {
  if (!geographic) return `${value.toLocaleString("en", { maximumFractionDigits: decimals })} m`;
  const size = Math.abs(wrapped(value)).toFixed(decimals);
  return `${size}°${size % 180 ? ["EW", "NS"][axis][+(wrapped(value) < 0)] : ""}`;
}

function drawGraticule(pen, view, projection, geographic) {
  const { width, height } = view;
  const corners = range(0, 81).map((k) =>
    projection.inverse(...view.ground((width * (k % 9)) / 8, (height * Math.floor(k / 9)) / 8)),
  );
  const limits = [0, 1].map((axis) =>
    [Math.min, Math.max].map((end) => end(...corners.map((point) => point[axis]))),
  );
  for (const pole of geographic ? [0, 1] : []) {
    const [x, y] = view.screen(...projection.forward(0, 180 * pole - 90));
    if (x > 0 && x < width && y > 0 && y < height) limits[1][pole] = 180 * pole - 90;
  }
  Object.assign(pen, {
    strokeStyle: "#e3e8ed",
    fillStyle: "#75828f",
    lineWidth: 1,
    font: `11px ${FONT}`,
  });
  for (const axis of [0, 1]) {
    const [[low, high], [from, to]] = [limits[axis], limits[1 - axis]];
    const wanted = ((high - low) * 220) / [width, height][axis];
    const step = geographic && wanted >= 30 ? 30 : roundDown(wanted);
    const decimals = Math.max(0, -Math.floor(Math.log10(step)));
    for (const k of range(Math.ceil(low / step), Math.floor(high / step) + 1)) {
      const line = range(0, 97).map((j) => {
        const along = from + ((to - from) * (j + 1e-6)) / (96 + 2e-6);
        return view.screen(
          ...(axis ? projection.forward(along, k * step) : projection.forward(k * step, along)),
        );
      });
      pen.beginPath();
      for (const point of line) pen.lineTo(...point);
      pen.stroke();
      const label = coordinate(k * step, axis, geographic, decimals);
      const at = axis ? crossing(line, 0, 6) : crossing(line, 1, height - 6);
      // A parallel may stop short of the edge, round a pole or at the end of the world.
      const inside = line.find(([x, y]) => !view.side(x, y, -20));
      if (axis && at === undefined && inside) pen.fillText(label, inside[0] + 4, inside[1] - 4);
      if (!axis && at > 70 && at < width - 60) pen.fillText(label, at + 4, height - 6);
      if (axis && at > 55 && at < height - 20) pen.fillText(label, 6, at - 4);
    }
  }
}

/** The other coordinate of a line where coordinate `axis` first passes `level`. */
function crossing(line, axis, level) {
  const k = line.findIndex((point, j) => j && point[axis] < level !== line[j - 1][axis] < level);
  if (k < 0) return undefined;
  const [a, b] = [line[k - 1], line[k]];
  return a[1 - axis] + ((b[1 - axis] - a[1 - axis]) * (level - a[axis])) / (b[axis] - a[axis]);
}
