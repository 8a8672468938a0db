// Unpack the data, and join the map, the table and the panel.

async function unpack(text) {
  const packed = atob(text);
  const bytes = new Uint8Array(packed.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = packed.charCodeAt(i);
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

function showScores(data) {
  document.body.className = "scores";
  byId("charts").hidden = false;
  for (const draw of data.charts.map(scoreChart)) draw(); // once every card has its width
  return { table: new Table(data.table) };
}

function showMap(data) {
  byId("map").hidden = byId("panel").hidden = false;
  const { owner, place, start, end } = data.rows;
  const named = (wanted) => data.table.find(({ name }) => name === wanted);
  for (const column of data.table)
    if (/^eta(_low|_high)?$/.test(column.name)) column.beside = named("time")?.values;
  const rowsOf = new Map(owner.map((own) => [own, []]));
  owner.forEach((own, row) => rowsOf.get(own).push(row));

  // The most visited places get the most distinct colours, and a track takes its destination's.
  const visits = (data.places?.names ?? []).map(() => 0);
  for (const index of place ?? []) visits[index]++;
  const ranks = [];
  range(0, visits.length)
    .sort((a, b) => visits[b] - visits[a])
    .forEach((index, rank) => (ranks[index] = rank));
  const colours = {
    place: (index) => colourOf(ranks[index]),
    owner: (own) => (place ? colours.place(place[rowsOf.get(own)[0]]) : colourOf(own)),
  };

  /** The row for something on the map: of a track's stops or trips, the nearest in time. */
  function rowFor({ owner: own, time }) {
    const away = (row) => (start ? Math.max(start[row] - time, time - end[row]) : 0);
    return rowsOf.get(own)?.reduce((best, row) => (away(row) < away(best) ? row : best));
  }

  function describe(found) {
    const row = rowFor(found);
    const what = { outliers: "Outlier", paths: "Predicted path" }[found.name];
    const when = found.time === undefined ? undefined : clock(found.time, data.dated);
    const hint = element("div", { className: "hint" }, [what, when].filter(Boolean).join(" at "));
    if (row === undefined) return [hint];
    const telling = data.table
      .slice(1)
      .filter(({ name, kind }) => kind === "text" || ["probability", "eta"].includes(name));
    return [element("b", {}, cell(data.table[0], row)), hint, details(telling.slice(0, 6), row)];
  }

  function choose(row) {
    map.choose(owner[row], start?.[row], end?.[row]);
    table.choose(row);
    panel.show(row);
  }

  const coloured = (place && named("destination")) || data.table[0];
  const map = new TrackMap(data, colours, {
    describe,
    pick: (found) => choose(found && rowFor(found)),
  });
  const everyone = map.owners;
  const panel = new Panel(data, map, colours);
  const table = new Table(data.table, {
    pick(row) {
      choose(row);
      map.showChosen();
    },
    filter: (rows) =>
      map.only(rows.length < owner.length ? [...new Set(rows.map((row) => owner[row]))] : everyone),
    colour: (column, row) => column === coloured && colours.owner(owner[row]),
  });

  // Begin with the track that covers the most ground, among those with a path if there are any.
  const reach = owner.map((own) => {
    const [box, ahead] = [
      [Infinity, Infinity, -Infinity, -Infinity],
      map.layers.paths?.rowsOf(own),
    ];
    if (start || (ahead && ahead[0] === ahead[1])) return 0;
    map.main.enclose(box, map.main.rowsOf(own));
    return Math.max(0, box[2] - box[0] + box[3] - box[1]);
  });
  choose(
    owner.length
      ? reach.reduce((best, size, row) => (size > reach[best] ? row : best), 0)
      : undefined,
  );
  return { map, table, choose };
}

unpack(byId("data").textContent).then((data) => {
  byId("facts").append(
    ...data.facts.map(([noun, count]) =>
      element(
        "li",
        {},
        element("b", {}, count.toLocaleString("en")),
        ` ${noun}${count === 1 ? "" : noun.endsWith("x") ? "es" : "s"}`,
      ),
    ),
  );
  byId("notes").textContent = [data.dated ? "Times are UTC." : "", ...data.notes].join(" ");
  window.report = { data, ...(data.charts ? showScores(data) : showMap(data)) };
});
