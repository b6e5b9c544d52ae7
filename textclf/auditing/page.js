// This follows system/page.js.
const figures = JSON.parse(find("#figures").content.textContent);
const { labels, estimate, low, high, training, counted, changed } = figures;
const [FIRST_ROWS, MOST_CHARTS, MOST_TICKS, TICK_CHARACTERS] = [25, 9, 14, 14];
const PLOT = { left: 44, width: 286, top: 10, height: 120 };
const percent = (share) => (share === null ? "–" : `${(100 * share).toFixed(share > 0 && share < 0.001 ? 2 : 1)}%`);
const gap = (label) => (changed[label] ? Math.abs(estimate[label] - training[label]) : 0);
const order = labels.map((_, label) => label).sort((a, b) => gap(b) - gap(a) || estimate[b] - estimate[a]);
let rowsShown = FIRST_ROWS;

// The table of shares.

function range(label, scale) {
  const interval = element("div", { className: "interval" });
  interval.style.left = `${(100 * low[label]) / scale}%`;
  interval.style.width = `${(100 * (high[label] - low[label])) / scale}%`;
  const tick = element("div", { className: "training", hidden: training[label] === null });
  tick.style.left = `${(100 * training[label]) / scale}%`;
  return element("div", { className: "range" }, interval, tick);
}

function row(label, scale) {
  const arrow = changed[label] ? (estimate[label] > training[label] ? "▲ " : "▼ ") : "";
  return element(
    "tr",
    {},
    element("td", { className: "text" }, element("bdi", {}, labels[label])),
    element("td", { className: changed[label] ? "changed" : "" }, arrow + percent(estimate[label])),
    element("td", { className: "soft" }, `${percent(low[label])} to ${percent(high[label])}`),
    element("td", { className: "optional" }, percent(training[label])),
    element("td", { className: "optional soft" }, percent(counted[label])),
    element("td", { className: "optional" }, range(label, scale)),
  );
}

// One label's shares in each month or group.

function chart({ label, points, changed: changedSlices }) {
  const { slices, isMonths } = figures;
  const highest = Math.max(...points.map((point) => point[2]), 1e-4);
  const step = [1, 2, 5, 10].map((size) => size * 10 ** Math.floor(Math.log10(highest / 4))).find((size) => 4 * size >= highest);
  const steps = Math.ceil(highest / step);
  const x = (place) => PLOT.left + (PLOT.width * (place + 0.5)) / slices.length;
  const y = (share) => PLOT.top + PLOT.height * (1 - share / (steps * step));
  const parts = [];
  for (let line = 0; line <= steps; line++) {
    const [at, text] = [y(line * step), `${Number((100 * line * step).toPrecision(3))}%`];
    parts.push(shape("line", { class: "grid", x1: PLOT.left, x2: PLOT.left + PLOT.width, y1: at, y2: at }));
    parts.push(shape("text", { x: PLOT.left - 6, y: at + 4, "text-anchor": "end" }, text));
  }
  const months = isMonths ? points.filter((_, place) => /^\d{4}-\d\d$/.test(slices[place])) : [];
  parts.push(shape("polyline", { points: months.map(([share], place) => [x(place), y(share)]).join(" "), opacity: 0.4 }));
  points.forEach(([share, from, to], place) => {
    const [name, isChanged] = [slices[place], changedSlices.includes(slices[place])];
    const title = shape("title", {}, `${name}: ${percent(share)} (${percent(from)} to ${percent(to)})`);
    const interval = shape("line", { x1: x(place), x2: x(place), y1: y(from), y2: y(to) });
    const dot = shape("circle", { cx: x(place), cy: y(share), r: isChanged ? 4 : slices.length > 30 ? 1.5 : 2.5 });
    parts.push(shape("g", { class: isChanged ? "changed" : "" }, title, interval, dot));
    if (place % Math.ceil(slices.length / MOST_TICKS) === 0) {
      const shown = name.length > TICK_CHARACTERS ? `${name.slice(0, TICK_CHARACTERS / 2)}…${name.slice(1 - TICK_CHARACTERS / 2)}` : name;
      parts.push(shape("text", { transform: `translate(${x(place) + 3} 142) rotate(-40)`, "text-anchor": "end" }, shown));
    }
  });
  const picture = shape("svg", { viewBox: `0 0 340 ${isMonths ? 176 : 200}`, role: "img", "aria-label": labels[label] }, ...parts);
  const named = changedSlices.length ? `${isMonths ? "Changed" : "Differs"} in ${changedSlices.slice(0, 6).join(", ")}${changedSlices.length > 6 ? ", …" : "."}` : "";
  return element("figure", {}, element("figcaption", { dir: "auto" }, labels[label]), picture, element("small", { className: "soft" }, named));
}

function show() {
  const sought = find("#filter").value;
  const matches = matching(order, (label) => labels[label], sought);
  const visible = matches.slice(0, rowsShown);
  const scale = Math.max(...visible.flatMap((label) => [high[label], training[label]]), 1e-4);
  find("#shares tbody").replaceChildren(...visible.map((label) => row(label, scale)));
  find("#shown").textContent = visible.length
    ? `${count(visible.length)} of ${count(labels.length)} labels`
    : `No label matches “${sought.trim()}”.`;
  find("#more").hidden = visible.length === matches.length;
  const charted = matching(figures.charts, ({ label }) => labels[label], sought).slice(0, MOST_CHARTS);
  const lacking = element("p", { className: "soft" }, "No chart matches. Rare labels have their figures in audit.json.");
  find("#charts")?.replaceChildren(...(charted.length ? charted.map(chart) : [lacking]));
}

find("#filter").addEventListener("input", show);
find("#more").addEventListener("click", () => {
  rowsShown *= 4;
  show();
});
show();
