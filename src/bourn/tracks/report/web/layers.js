// The map's layers, and how each is drawn. They are painted on a plain canvas, because Plotly needs
// WebGL for more than a few thousand points.

const FONT = getComputedStyle(document.body).fontFamily;
const INK = "#1c2733";

/** Points in runs, one run for each owner. `X`, `Y` and `R` are on the projection's plane. */
class Layer {
  constructor(columns, projection) {
    Object.assign(this, columns);
    const size = this.x.length;
    [this.X, this.Y, this.R] = range(0, 3).map(() => new Float64Array(size));
    this.opens = new Uint8Array(size);
    for (let i = 0; i < size; i++) {
      [this.X[i], this.Y[i]] = projection.forward(this.x[i], this.y[i]);
      if (this.radius) this.R[i] = this.radius[i] * projection.stretch(this.X[i], this.Y[i]);
      this.opens[i] = Math.abs(this.X[i] - this.X[i - 1]) > projection.seam;
    }
    for (const rows of [this.starts, this.breaks]) for (const i of rows ?? []) this.opens[i] = 1;
  }

  rowsOf(owner) {
    return [this.starts[owner] ?? 0, this.starts[owner + 1] ?? 0];
  }

  /** Widen `box`, which is [left, bottom, right, top], to hold those rows. */
  enclose(box, [from, to] = [0, this.x.length], radii = false) {
    for (let i = from; i < to; i++) {
      const r = radii ? this.R[i] : 0;
      box[0] = Math.min(box[0], this.X[i] - r);
      box[1] = Math.min(box[1], this.Y[i] - r);
      box[2] = Math.max(box[2], this.X[i] + r);
      box[3] = Math.max(box[3], this.Y[i] + r);
    }
  }

  /** The row whose point, or the line up to it if `joined`, is nearest; and how far that is. */
  nearest(x, y, [from, to], joined) {
    let [best, least] = [-1, Infinity];
    for (let i = from; i < to; i++) {
      const j = joined && !this.opens[i] ? i - 1 : i;
      const [dx, dy] = [this.X[j] - this.X[i], this.Y[j] - this.Y[i]];
      const [px, py] = [x - this.X[i], y - this.Y[i]];
      const share = Math.max(0, Math.min(1, (px * dx + py * dy) / (dx * dx + dy * dy) || 0));
      const square = (px - share * dx) ** 2 + (py - share * dy) ** 2;
      if (square < least) [best, least] = [share > 0.5 ? j : i, square];
    }
    return [best, Math.sqrt(least)];
  }
}

function circle(pen, x, y, r) {
  pen.moveTo(x + r, y);
  pen.arc(x, y, r, 0, 2 * Math.PI);
}

/** Call `draw(x, y, radius, row)`, in pixels, for each of the rows that is in sight. */
function eachPoint(view, layer, [from, to], draw) {
  for (let i = from; i < to; i++) {
    const [x, y, r] = [view.across(layer.X[i]), view.down(layer.Y[i]), layer.R[i] * view.scale];
    if (!view.side(x, y, r + 10)) draw(x, y, r, i);
  }
}

/** `draw`, except where the mark would fall within `pixels` of the one before it. */
function spaced(pixels, draw) {
  let lastX, lastY;
  return (x, y) => {
    if (Math.abs(x - lastX) + Math.abs(y - lastY) < pixels) return;
    draw(x, y);
    [lastX, lastY] = [x, y];
  };
}

/** A line, less the steps that are out of sight or under a pixel long. */
function stroke(pen, view, layer, [from, to], width, dash = []) {
  let lastX, lastY, lastSide, lifted;
  pen.beginPath();
  for (let i = from; i < to; i++) {
    const [x, y] = [view.across(layer.X[i]), view.down(layer.Y[i])];
    const side = view.side(x, y, 10);
    if (i === from || layer.opens[i] || side & lastSide) {
      lifted = true;
    } else if (
      i + 1 < to &&
      !layer.opens[i + 1] &&
      Math.abs(x - lastX) + Math.abs(y - lastY) < 1.5
    ) {
      continue;
    } else {
      if (lifted) pen.moveTo(lastX, lastY);
      pen.lineTo(x, y);
      lifted = false;
    }
    lastX = x;
    lastY = y;
    lastSide = side;
  }
  pen.lineWidth = width;
  pen.setLineDash(dash);
  pen.stroke();
  pen.setLineDash([]);
}

function halo(pen, view, layer, rows) {
  pen.save();
  paint(pen, "#ffffffd0");
  stroke(pen, view, layer, rows, 5.5);
  pen.restore();
}

/** The ground swept by the radius along a line, filled once so that overlaps are no darker. */
function corridor(pen, view, layer, rows, opacity) {
  let last;
  pen.beginPath();
  eachPoint(view, layer, rows, (x, y, r, i) => {
    const joined = last?.i === i - 1 && !layer.opens[i];
    const apart = last ? Math.hypot(x - last.x, y - last.y) : Infinity;
    if (joined && apart + Math.abs(r - last.r) < 2 + r / 20) {
      last.i = i;
      return;
    }
    if (r > 2) circle(pen, x, y, r);
    if (joined && apart > Math.abs(r - last.r) && r + last.r > 4) {
      // Between the circles' common tangents, wound the same way as the circles.
      const [ahead, aside] = [Math.atan2(y - last.y, x - last.x), Math.acos((last.r - r) / apart)];
      const touch = (c, sign) => [
        c.x + c.r * Math.cos(ahead + sign * aside),
        c.y + c.r * Math.sin(ahead + sign * aside),
      ];
      pen.moveTo(...touch(last, -1));
      for (const corner of [touch({ x, y, r }, -1), touch({ x, y, r }, 1), touch(last, 1)])
        pen.lineTo(...corner);
    }
    last = { x, y, r, i };
  });
  faintly(pen, opacity, () => pen.fill());
}

function faintly(pen, opacity, draw) {
  const before = pen.globalAlpha;
  pen.globalAlpha = opacity;
  draw();
  pen.globalAlpha = before;
}

function paint(pen, colour) {
  pen.strokeStyle = pen.fillStyle = colour;
}

/** A small mark for a position, and for the chosen track its radius too. */
const position =
  (hollow) =>
  (pen, view, layer, rows, { chosen }) => {
    pen.lineWidth = 1.2;
    pen.beginPath();
    eachPoint(view, layer, rows, (x, y, r) => {
      const size = chosen ? 4.5 : 2.5;
      if (hollow) circle(pen, x, y, size);
      else pen.rect(x - size, y - size, 2 * size, 2 * size);
      if (chosen) circle(pen, x, y, r);
    });
    pen.stroke();
  };

// In the order of painting. `draw` gets a pen in the owner's colour, and `how`: whether the owner is
// `chosen`, how many are on the map in the `crowd`, and whether routes are `alone`, without tracks.
const STYLES = {
  routes: {
    label: "Learned routes",
    draw(pen, view, layer, rows, { chosen, alone }) {
      if (!alone) paint(pen, "#8a99a8");
      faintly(pen, chosen ? 0.8 : 0.25, () =>
        eachPiece(layer, rows, (piece) => stroke(pen, view, layer, piece, 1)),
      );
    },
  },
  draws: {
    label: "Possible trips",
    onlyChosen: true,
    draw(pen, view, layer, rows, { placeColour }) {
      eachPiece(layer, rows, (piece) => {
        if (layer.place) paint(pen, placeColour(layer.place[piece[0]]));
        faintly(pen, 0.5, () => stroke(pen, view, layer, piece, 1));
      });
    },
  },
  paths: {
    label: "Predicted path, 90%",
    draw(pen, view, layer, rows, { chosen, crowd }) {
      if (chosen || crowd <= 5) corridor(pen, view, layer, rows, chosen ? 0.16 : 0.07);
      if (chosen) halo(pen, view, layer, rows);
      stroke(
        pen,
        view,
        layer,
        rows,
        chosen ? 2.5 : 1,
        chosen ? [6, 6] : crowd > 1000 ? [] : [3, 4],
      );
    },
  },
  tracks: {
    label: "Smoothed tracks",
    draw(pen, view, layer, rows, { chosen, crowd }) {
      if (chosen) {
        corridor(pen, view, layer, rows, 0.16);
        halo(pen, view, layer, rows);
      }
      stroke(pen, view, layer, rows, chosen ? 3 : crowd > 500 ? 1 : 1.5);
      pen.beginPath();
      eachPoint(view, layer, [rows[1] - 1, rows[1]], (x, y) =>
        circle(pen, x, y, chosen ? 6 : crowd > 1000 ? 1.5 : 3),
      );
      pen.fill();
    },
  },
  fixes: {
    label: "Fixes",
    draw(pen, view, layer, rows, { chosen, crowd }) {
      const size = chosen ? 3 : 1.6;
      const square = spaced(2 * size, (x, y) =>
        pen.fillRect(x - size / 2, y - size / 2, size, size),
      );
      paint(pen, INK);
      faintly(pen, chosen ? 0.7 : crowd > 1000 ? 0.1 : 0.35, () =>
        eachPoint(view, layer, rows, square),
      );
    },
  },
  stops: {
    label: "Stops",
    draw(pen, view, layer, rows) {
      pen.lineWidth = 1.5;
      pen.beginPath();
      eachPoint(view, layer, rows, (x, y, r) => circle(pen, x, y, Math.max(r, 6)));
      pen.stroke();
    },
  },
  at: { label: "Position at the moment", draw: position(false) },
  ahead: { label: "Position ahead", draw: position(true) },
  outliers: {
    label: "Outliers",
    draw(pen, view, layer, rows, { chosen, crowd }) {
      const size = chosen ? 4 : crowd > 1000 ? 2 : 3;
      paint(pen, "#d92b2b");
      pen.lineWidth = size / 2.5;
      pen.beginPath();
      eachPoint(
        view,
        layer,
        rows,
        spaced(2 * size, (x, y) => {
          for (const tilt of [size, -size]) {
            pen.moveTo(x - size, y - tilt);
            pen.lineTo(x + size, y + tilt);
          }
        }),
      );
      pen.stroke();
    },
  },
};

function eachPiece(layer, [from, to], draw) {
  for (let i = from + 1, first = from; i <= to; i++) {
    if (i < to && !layer.opens[i]) continue;
    draw([first, i]);
    first = i;
  }
}

function diamond(pen, x, y, colour) {
  Object.assign(pen, { fillStyle: colour, strokeStyle: "white", lineWidth: 3 });
  pen.beginPath();
  for (const [dx, dy] of [
    [0, -6],
    [6, 0],
    [0, 6],
    [-6, 0],
  ])
    pen.lineTo(x + dx, y + dy);
  pen.closePath();
  pen.stroke();
  pen.fill();
}

/** Each place and its radius, and as many names as have room. `shares` go beside theirs, first. */
function drawPlaces(pen, view, places, placeColour, shares) {
  const seen = [];
  eachPoint(view, places, [0, places.x.length], (x, y, r, i) =>
    seen.push({ x, y, r, i, share: shares.get(i) ?? -1 }),
  );
  for (const { x, y, r, i } of seen.sort((a, b) => a.share - b.share)) {
    Object.assign(pen, { strokeStyle: placeColour(i), lineWidth: 1 });
    pen.beginPath();
    circle(pen, x, y, r);
    pen.stroke();
    diamond(pen, x, y, placeColour(i));
  }
  const taken = [];
  for (const { x, y, i, share } of seen.reverse()) {
    const name = places.names[i].length > 30 ? `${places.names[i].slice(0, 29)}…` : places.names[i];
    const label = share < 0.005 ? name : `${name}  ${percent(share)}`;
    Object.assign(pen, {
      font: share < 0.005 ? `11px ${FONT}` : `600 12px ${FONT}`,
      fillStyle: INK,
      strokeStyle: "white",
      lineWidth: 3.5,
    });
    const width = pen.measureText(label).width;
    const free = (left) =>
      left > 0 &&
      left + width < view.width &&
      !taken.some((t) => Math.abs(t.y - y) < 14 && left < t.right && left + width > t.left);
    const clear = (left) =>
      !seen.some(
        (other) => Math.abs(other.y - y) < 10 && other.x > left - 5 && other.x < left + width + 5,
      );
    const sides = [x + 10, x - 10 - width].filter(free);
    const left = sides.find(clear) ?? (share >= 0.05 ? sides[0] : undefined);
    if (left === undefined) continue;
    taken.push({ y, left: left - 4, right: left + width + 4 });
    pen.strokeText(label, left, y + 4);
    pen.fillText(label, left, y + 4);
  }
}
