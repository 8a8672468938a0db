// From the data's coordinates to a plane in metres. Each projection is conformal, so that angles
// are true and a radius is a circle; `stretch(x, y)` is the plane's metres in a metre of ground.

const EARTH = 6371008.8;
const DEGREE = Math.PI / 180;
const wrapped = (degrees) => degrees - 360 * Math.round(degrees / 360);

const FLAT = {
  forward: (x, y) => [x, y],
  inverse: (x, y) => [x, y],
  stretch: () => 1,
  seam: Infinity,
};

/** About any centre, so it has no trouble with a pole or the antimeridian. */
function stereographic(lon0, lat0) {
  const [sin0, cos0] = [Math.sin(lat0 * DEGREE), Math.cos(lat0 * DEGREE)];
  const stretch = (x, y) => 1 + (x * x + y * y) / (2 * EARTH) ** 2;
  return {
    forward(lon, lat) {
      const [turn, up, ring] = [
        (lon - lon0) * DEGREE,
        Math.sin(lat * DEGREE),
        Math.cos(lat * DEGREE),
      ];
      const out = ring * Math.cos(turn);
      const k = (2 * EARTH) / Math.max(1 + sin0 * up + cos0 * out, 1e-6);
      return [k * ring * Math.sin(turn), k * (cos0 * up - sin0 * out)];
    },
    inverse(x, y) {
      const k = stretch(x, y);
      const [east, north, near] = [x / k / EARTH, y / k / EARTH, 2 / k - 1];
      const out = cos0 * near - sin0 * north;
      return [
        lon0 + Math.atan2(east, out) / DEGREE,
        Math.atan2(sin0 * near + cos0 * north, Math.hypot(east, out)) / DEGREE,
      ];
    },
    stretch,
    seam: Infinity,
  };
}

/** For the whole world. A step wider than `seam` has gone off one edge and come in at the other. */
function mercator(lon0) {
  const clamped = (lat) => Math.max(-89, Math.min(89, lat));
  return {
    forward: (lon, lat) => [
      EARTH * wrapped(lon - lon0) * DEGREE,
      EARTH * Math.asinh(Math.tan(clamped(lat) * DEGREE)),
    ],
    inverse: (x, y) => [
      lon0 + Math.max(-180, Math.min(180, x / EARTH / DEGREE)),
      Math.atan(Math.sinh(y / EARTH)) / DEGREE,
    ],
    stretch: (x, y) => Math.cosh(y / EARTH),
    seam: Math.PI * EARTH,
  };
}

/** The projection that suits these layers of longitudes `x` and latitudes `y`. */
function projectionFor(layers) {
  const sample = layers.flatMap(({ x, y }) => {
    const stride = Math.ceil(x.length / 5000);
    return range(0, Math.ceil(x.length / stride)).map((k) => [x[k * stride], y[k * stride]]);
  });
  const mean = (of) => sample.reduce((sum, [lon, lat]) => sum + of(lon * DEGREE, lat * DEGREE), 0);
  const [a, b] = [Math.cos, Math.sin].map((part) => mean((lon, lat) => part(lon) * Math.cos(lat)));
  const local = stereographic(
    Math.atan2(b, a) / DEGREE,
    Math.atan2(
      mean((_, lat) => Math.sin(lat)),
      Math.hypot(a, b),
    ) / DEGREE,
  );
  if (sample.every((point) => local.stretch(...local.forward(...point)) < 1.5)) return local;
  // Cut the world in the middle of the widest band of longitudes that holds nothing.
  const lons = sample.map(([lon]) => wrapped(lon)).sort((p, q) => p - q);
  const gaps = lons.map((lon, k) => (lons[k + 1] ?? lons[0] + 360) - lon);
  const widest = gaps.indexOf(Math.max(...gaps));
  return mercator(wrapped(lons[widest] + gaps[widest] / 2 + 180));
}
