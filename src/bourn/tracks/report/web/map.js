// The map: what is in view, what is painted on which canvas, and the mouse.

/** A window on the plane, centred on `x` and `y`, with `scale` pixels to its metre. */
class View {
  constructor(width, height, x = 0, y = 0, scale = 1) {
    Object.assign(this, { width, height, x, y, scale });
  }
  across(x) {
    return this.width / 2 + (x - this.x) * this.scale;
  }
  down(y) {
    return this.height / 2 - (y - this.y) * this.scale;
  }
  screen(x, y) {
    return [this.across(x), this.down(y)];
  }
  ground(x, y) {
    return [
      this.x + (x - this.width / 2) / this.scale,
      this.y - (y - this.height / 2) / this.scale,
    ];
  }

  /** A bit for each edge that a pixel lies more than `margin` beyond. */
  side(x, y, margin) {
    return (
      (x < -margin) |
      ((x > this.width + margin) << 1) |
      ((y < -margin) << 2) |
      ((y > this.height + margin) << 3)
    );
  }
}

function cleanPen(canvas, { width, height }) {
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { lineJoin: "round", lineCap: "round" });
}

class TrackMap {
  /** `colours` has functions for an `owner` and a `place`; `on` has `pick` and `describe`. */
  constructor(data, colours, on) {
    Object.assign(this, {
      colours,
      on,
      geographic: data.geographic,
      box: byId("map"),
      off: new Set(),
      shares: new Map(),
    });
    const framed = [data.layers.tracks, data.layers.routes, data.places].filter(Boolean);
    this.projection = data.geographic ? projectionFor(framed) : FLAT;
    this.layers = Object.fromEntries(
      Object.entries(data.layers).map(([name, own]) => [name, new Layer(own, this.projection)]),
    );
    this.places = data.places && new Layer(data.places, this.projection);
    this.main = this.layers.tracks ?? this.layers.routes;
    this.owners = range(0, this.main.starts.length - 1);
    this.view = new View(this.box.clientWidth, this.box.clientHeight);
    this.buildLegend();
    this.listen();
    this.showAll();
    this.widest = this.view.scale / 4;
    this.paintFleet();
  }

  /** The layers that are switched on, as [name, layer, style]. */
  get visible() {
    const names = Object.keys(STYLES).filter((name) => this.layers[name] && !this.off.has(name));
    return names.map((name) => [name, this.layers[name], STYLES[name]]);
  }

  buildLegend() {
    const sample = new Layer({ x: [-10, 0, 8], y: [0, 0, 0], radius: [0, 0, 0] }, FLAT);
    const entries = Object.entries(STYLES)
      .filter(([name]) => this.layers[name])
      .reverse();
    if (this.places)
      entries.unshift([
        "places",
        { label: "Destinations", draw: (pen) => diamond(pen, 13, 8, PALETTE[0]) },
      ]);
    for (const [name, { label, draw }] of entries) {
      const [swatch, view] = [element("canvas"), new View(26, 16)];
      const pen = cleanPen(swatch, view);
      paint(pen, PALETTE[0]);
      sample.R.set(name === "paths" ? [2.1, 4, 5] : [0, 0, 0]);
      const line = ["routes", "draws", "paths", "tracks", "fixes"].includes(name);
      draw(pen, view, sample, line ? [0, 3] : [1, 2], { chosen: name !== "tracks" });
      const onchange = () => {
        if (!this.off.delete(name)) this.off.add(name);
        this.paintFleet();
        this.paintChosen();
      };
      byId("legend").append(
        element(
          "label",
          {},
          element("input", { type: "checkbox", checked: true, name, onchange }),
          swatch,
          label,
        ),
      );
    }
  }

  showAll() {
    this.frame((box) => {
      for (const layer of [this.main, this.layers.paths, this.places]) layer?.enclose(box);
    });
  }

  showChosen() {
    if (!this.chosen) return;
    this.frame((box) => {
      const { owner, rows } = this.chosen;
      this.main.enclose(box, rows);
      for (const name of ["paths", "ahead", "at"])
        this.layers[name]?.enclose(box, this.layers[name].rowsOf(owner), true);
      for (const [place, share] of this.shares)
        if (share >= 0.1) this.places.enclose(box, [place, place + 1], true);
    });
  }

  /** Fit what `enclose` adds to an empty box into the part of the map that the legend leaves. */
  frame(enclose) {
    const box = [Infinity, Infinity, -Infinity, -Infinity];
    enclose(box);
    const [left, bottom, right, top] = box;
    if (left > right) return;
    const { width, height } = this.view;
    const [legend, least] = [
      Math.min(byId("legend").offsetWidth, width / 4),
      this.geographic ? 50 : 1,
    ];
    const scale = Math.min(
      (0.85 * (width - legend)) / Math.max(right - left, least),
      (0.85 * height) / Math.max(top - bottom, least),
    );
    this.move((left + right) / 2 + legend / 2 / scale, (bottom + top) / 2, scale);
  }

  zoom(factor, x = this.view.width / 2, y = this.view.height / 2) {
    const { view } = this;
    const [gx, gy] = view.ground(x, y);
    const scale = Math.max(
      Math.min(this.widest, view.scale),
      Math.min(view.scale * factor, this.geographic ? 50 : 5000),
    );
    const kept = view.scale / scale;
    this.move(gx + (view.x - gx) * kept, gy + (view.y - gy) * kept, scale);
  }

  pan(right, down) {
    const { x, y, scale } = this.view;
    this.move(x - right / scale, y + down / scale, scale);
  }

  /** The fleet's picture is stretched into place at once, and repainted when the map rests. */
  move(x, y, scale) {
    const view = (this.view = new View(this.box.clientWidth, this.box.clientHeight, x, y, scale));
    if (this.painted) {
      const [left, top] = view.screen(...this.painted.ground(0, 0));
      byId("fleet").style.transform =
        `translate(${left}px, ${top}px) scale(${scale / this.painted.scale})`;
    }
    this.paintSoon();
    drawGraticule(cleanPen(byId("grid"), view), view, this.projection, this.geographic);
    const perMetre = scale * this.projection.stretch(x, y);
    const length = roundDown(120 / perMetre);
    byId("scale").textContent = metres(length);
    byId("scale").style.width = `${length * perMetre}px`;
    this.paintChosen();
  }

  paintSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.paintFleet(), 150);
  }

  paintFleet() {
    clearTimeout(this.timer);
    const view = (this.painted = this.view);
    const pen = cleanPen(byId("fleet"), view);
    const how = { crowd: this.owners.length, alone: !this.layers.tracks };
    byId("fleet").style.transform = "";
    for (const [name, layer, style] of this.visible) {
      if (style.onlyChosen) continue;
      pen.globalAlpha =
        name === "outliers" ? 1 : Math.max(0.3, Math.min(1, 20 / Math.sqrt(how.crowd)));
      const backdrop = name === "routes" && !how.alone;
      for (const owner of backdrop ? range(0, layer.starts.length - 1) : this.owners) {
        const rows = layer.rowsOf(owner);
        if (rows[0] >= rows[1]) continue;
        paint(pen, this.colours.owner(owner));
        style.draw(pen, view, layer, rows, how);
      }
    }
  }

  paintChosen() {
    const { view, chosen, colours } = this;
    const pen = cleanPen(byId("chosen"), view);
    const how = { chosen: true, alone: true, placeColour: colours.place };
    byId("fleet").style.opacity = !chosen ? 1 : this.owners.length > 300 ? 0.4 : 0.6;
    for (const [name, layer, style] of chosen ? this.visible : []) {
      const rows = layer === this.main ? chosen.rows : layer.rowsOf(chosen.owner);
      if (rows[0] >= rows[1] || (name === "routes" && layer !== this.main)) continue;
      paint(pen, colours.owner(chosen.owner));
      style.draw(pen, view, layer, rows, how);
    }
    if (this.places && !this.off.has("places"))
      drawPlaces(pen, view, this.places, colours.place, this.shares);
    if (!this.cursor) return;
    Object.assign(pen, { strokeStyle: INK, lineWidth: 2 });
    pen.beginPath();
    eachPoint(view, ...this.cursor, (x, y, r) => circle(pen, x, y, Math.max(r, 8)));
    pen.stroke();
  }

  /** Pick out an owner, or the part of its track between two times. */
  choose(owner, start = -Infinity, end = Infinity) {
    let [from, to] = this.main.rowsOf(owner);
    while (to - from > 1 && this.main.time?.[from] < start) from++;
    while (to - from > 1 && this.main.time?.[to - 1] > end) to--;
    this.chosen = owner === undefined ? undefined : { owner, rows: [from, to] };
    this.point();
  }

  /** Ring a row of a layer, and put probabilities beside the places. */
  point(layer, row, shares = new Map()) {
    Object.assign(this, { cursor: layer && [layer, [row, row + 1]], shares });
    this.paintChosen();
  }

  only(owners) {
    this.owners = owners;
    this.paintSoon();
  }

  /** What is within a few pixels: its owner, the layer's name, and its time if it has one. */
  find(x, y) {
    const point = this.view.ground(x, y);
    let [found, least] = [undefined, 8 / this.view.scale];
    for (const [name, layer] of this.visible) {
      if (layer !== this.main && !["outliers", "paths", "stops"].includes(name)) continue;
      for (const owner of this.owners) {
        const [row, far] = layer.nearest(
          ...point,
          layer.rowsOf(owner),
          layer === this.main || name === "paths",
        );
        if (far < least) [found, least] = [{ owner, name, time: layer.time?.[row] }, far];
      }
    }
    return found;
  }

  hover(x, y) {
    const [tip, found] = [byId("tip"), this.find(x, y)];
    const place = this.projection.inverse(...this.view.ground(x, y));
    const parts = place.map((value, axis) =>
      coordinate(value, axis, this.geographic, this.geographic ? 5 : 1),
    );
    byId("pointer").textContent = (this.geographic ? parts.reverse() : parts).join("  ");
    byId("chosen").classList.toggle("over", Boolean(found));
    tip.hidden = !found;
    if (!found) return;
    tip.replaceChildren(...this.on.describe(found));
    tip.style.left = `${x + tip.offsetWidth + 20 < this.view.width ? x + 14 : x - 14 - tip.offsetWidth}px`;
    tip.style.top = `${Math.max(0, Math.min(y + 14, this.view.height - tip.offsetHeight - 4))}px`;
  }

  listen() {
    const canvas = byId("chosen");
    let held, dragged;
    canvas.onpointerdown = (event) => {
      [held, dragged] = [[event.offsetX, event.offsetY], false];
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
      if (!held) return this.hover(x, y);
      dragged ||= Math.hypot(x - held[0], y - held[1]) > 3;
      if (!dragged) return;
      byId("tip").hidden = true;
      this.pan(x - held[0], y - held[1]);
      held = [x, y];
    };
    canvas.onlostpointercapture = () => (held = undefined);
    canvas.onclick = (event) => dragged || this.on.pick(this.find(event.offsetX, event.offsetY));
    canvas.onpointerleave = () => {
      byId("tip").hidden = true;
      byId("pointer").textContent = "";
    };
    canvas.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        this.zoom(
          Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.003)),
          event.offsetX,
          event.offsetY,
        );
      },
      { passive: false },
    );
    canvas.onkeydown = (event) => {
      const step = {
        ArrowLeft: [80, 0],
        ArrowRight: [-80, 0],
        ArrowUp: [0, 80],
        ArrowDown: [0, -80],
      }[event.key];
      const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
      if (step) this.pan(...step);
      if (factor && !event.ctrlKey && !event.metaKey) this.zoom(factor);
      return !step;
    };
    byId("zoom-in").onclick = () => this.zoom(2);
    byId("zoom-out").onclick = () => this.zoom(0.5);
    byId("zoom-all").onclick = () => this.showAll();
    byId("zoom-chosen").onclick = () => this.showChosen();
    new ResizeObserver(() => {
      if (this.box.clientWidth !== this.view.width || this.box.clientHeight !== this.view.height)
        this.pan(0, 0);
    }).observe(this.box);
  }
}
