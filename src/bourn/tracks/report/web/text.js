// Elements and the words in them. Strings only ever become text nodes, so no id is read as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const range = (from, to) => Array.from({ length: to - from }, (_, k) => from + k);

function element(tag, { style, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.style, style);
  made.append(...children);
  return made;
}

const PALETTE = `#1f77b4 #e8710a #2a9d5c #8e5bbf #d6409f #0fa3b1 #b08900 #8c564b #3d4db7 #7a9a01
  #c2555f #00695c #5aa2e8 #a14a00 #6a1b7a #e58fb1 #4f6d7a #63b995 #d9a441 #9c8fe0`.split(/\s+/);
const colourOf = (index) => PALETTE[index % PALETTE.length];
const dot = (colour) => element("i", { className: "dot", style: { background: colour } });

const ROUNDED = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: "morePrecision",
});
const SHARES =
  /^(probability|none_fits|typicality|under_way|stopped|accuracy|confidence|false_alarms|(eta|path)_cover)$/;

const isoTime = (seconds) =>
  new Date(Math.round(seconds * 1000)).toISOString().replace("T", " ").slice(0, -1);
const metres = (m) => (m >= 1000 ? `${ROUNDED.format(m / 1000)} km` : `${ROUNDED.format(m)} m`);

function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : `${Math.round(100 * share)}%`;
}

function duration(seconds) {
  const [unit, size] = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
  ].find(([, s]) => seconds >= 2 * s) ?? ["s", 1];
  return `${Number((seconds / size).toFixed(1))} ${unit}`;
}

/** A time. Near the time `beside`, it has only the days between them in place of its date. */
function clock(seconds, dated, beside) {
  if (!dated) return `${Number(seconds.toFixed(1))} s`;
  const [full, days] = [
    isoTime(seconds).slice(0, -4),
    Math.floor(seconds / 86400) - Math.floor(beside / 86400),
  ];
  return Math.abs(days) < 7
    ? full.slice(-8) + (days ? ` ${days > 0 ? "+" : "−"}${Math.abs(days)}d` : "")
    : full;
}

/** A value of the table, as it is shown. A column of times may be `beside` another's values. */
function cell({ name, kind, values, beside }, row) {
  const value = values[row];
  if (value === null) return "";
  if (kind === "flag") return value ? "yes" : "no";
  if (kind === "time") return clock(value, true, beside?.[row]);
  if (kind !== "number") return String(value);
  if (SHARES.test(name)) return percent(value);
  if (/^(ahead_|at_)?(lat|lon)$/.test(name)) return value.toFixed(5);
  if (/^(time|start|end|eta(_low|_high)?|(ahead_|at_)?[xy])$/.test(name)) return value.toFixed(1);
  return Number.isInteger(value) && !/_[ms]$/.test(name) ? String(value) : ROUNDED.format(value);
}

/** The filled cells of a row, as a list of names and values. */
function details(columns, row) {
  const pairs = columns
    .map((column) => [column.name, cell(column, row)])
    .filter(([, text]) => text);
  return element(
    "dl",
    {},
    ...pairs.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]),
  );
}
