// Charts are plain elements, so that their text stays sharp at any width.

import { h } from "./dom.js";
import { compact, count } from "./format.js";

const share = (part, whole) => `${(100 * part) / (whole || 1)}%`;

function roundedUp(value) {
  const step = 10 ** Math.floor(Math.log10(value || 1));
  return step * [1, 2, 3, 4, 6, 8, 10].find((each) => each * step >= value);
}

const frame = (description, ticks, plot, labels) =>
  h(".chart", { role: "img", ariaLabel: description },
    h(".ticks", ticks.map((tick) => h("span", tick))), plot, h(".axis", labels.map((label) => h("span", label))));

// Each column is `{label, values}`, and its values are stacked, one for each of `series`.
export function columns(description, series, data, { labelEach = false, format } = {}) {
  const top = roundedUp(Math.max(format ? 0.002 : 2, ...data.map(({ values }) => values.reduce((a, b) => a + b))));
  const plot = h(".plot.columns", data.map(({ label, values }) =>
    h("", { title: `${label}: ${values.map((value, at) => `${(format ?? count)(value)} ${series[at]}`).join(", ")}` },
      values.map((value, at) => h(`i.series-${at}`, { style: { height: share(value, top) } })))));
  const labelled = labelEach ? data : [...new Set([data[0], data[data.length >> 1], data.at(-1)])];
  const chart = frame(description, [top, top / 2, 0].map(format ?? compact), plot, labelled.map(({ label }) => label));
  chart.classList.toggle("each", labelEach || data.length < 3);
  const legend = h(".legend", series.map((name, at) => h("span", h(`i.series-${at}`), name)));
  return [chart, series.length > 1 && legend];
}

// Each point is `{label, value, isChosen}`.
export function line(description, points, format) {
  const values = points.map(({ value }) => value);
  const margin = (Math.max(...values) - Math.min(...values)) / 8 || 0.01;
  const [low, high] = [Math.min(...values) - margin, Math.max(...values) + margin];
  const places = values.map((value, at) => [(100 * (at + 0.5)) / values.length, (100 * (high - value)) / (high - low)]);
  const [svg, path] = ["svg", "polyline"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  path.setAttribute("points", places.join(" "));
  svg.append(path);
  const dots = points.map(({ label, value, isChosen }, at) =>
    h(isChosen ? "i.chosen" : "i", {
      title: `${label}: ${format(value)}`,
      style: { left: `${places[at][0]}%`, top: `${places[at][1]}%` },
    }));
  const labels = points.map(({ label }, at) => at % Math.ceil(points.length / 5) === 0 && label);
  const ticks = [high, (high + low) / 2, low].map((each) => format(each));
  const chart = frame(description, ticks, h(".plot.line", svg, dots), labels);
  chart.classList.add("each");
  return chart;
}

// Each row is `{label, value, isBaseline}`.
export function bars(rows, format) {
  const top = Math.max(...rows.map(({ value }) => value));
  return h(".bars", rows.map(({ label, value, isBaseline }) => [
    h("span", label),
    h("", h(isBaseline ? "i.baseline" : "i.series-0", { style: { width: share(value, top) } })),
    h("b", format(value)),
  ]));
}
