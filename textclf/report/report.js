// This follows system/page.js.
const { labels, documents, unlisted } = JSON.parse(find("#details").content.textContent);
const table = find("#per-label");
const body = table.tBodies[0];
const rows = [...body.rows];
const dialog = find("#label");
const SNIPPET = 300;
const TAGS = 5;
const opener = (row) => row.querySelector("button");
const name = (row) => opener(row).textContent;

// One label's dialog.

// The open label comes first, then the others in which the two lists differ. The rest unfold.
function tags(names, others) {
  if (!names.length) return [element("span", { className: "soft" }, "none"), " "];
  const open = find("#name").textContent;
  const rank = (text) => (text === open ? 0 : others.includes(text) ? 2 : 1);
  const tag = (text) => [element("bdi", { className: `tag ${["open", "", "shared"][rank(text)]}` }, text), " "];
  const sorted = [...names].sort((a, b) => rank(a) - rank(b));
  const shown = sorted.slice(0, TAGS).flatMap(tag);
  if (sorted.length <= TAGS) return shown;
  const more = element("button", { className: "link" }, `and ${count(sorted.length - TAGS)} more`);
  more.onclick = () => more.replaceWith(...sorted.slice(TAGS).flatMap(tag));
  return [...shown, more];
}

function quoted(text) {
  const characters = Array.from(text);
  if (characters.length <= SNIPPET) return element("p", { dir: "auto" }, text);
  const more = element("span", { className: "more" }, "… more");
  const start = element("summary", {}, characters.slice(0, SNIPPET).join(""), more);
  return element("details", { dir: "auto" }, start, characters.slice(SNIPPET).join(""));
}

function mistake({ row, score }) {
  const { id, text, given, chosen } = documents[row];
  const lines = [
    [element("b", {}, `Score ${score.toFixed(3)} `), element("bdi", { className: "soft" }, id)],
    ["Labelled: ", ...tags(given, chosen)],
    ["Predicted: ", ...tags(chosen, given)],
  ];
  return element("li", {}, ...lines.map((line) => element("p", {}, ...line)), quoted(text));
}

function listMistakes(section, title, { count: total, surest }) {
  const isCut = surest.length < total;
  const amount = isCut ? `${count(surest.length)} of ${count(total)}, the surest first` : count(total);
  section.querySelector("h3").textContent = `${title}: ${total ? amount : "none"}`;
  section.querySelector("ol").replaceChildren(...surest.map(mistake));
}

function confusions(lead, pairs) {
  if (!pairs.length) return [];
  const links = pairs.flatMap(([label, documents], place) => {
    const link = element("button", { className: "link", dir: "auto" }, labels[label].name);
    link.dataset.label = label;
    return [place ? ", " : " ", link, ` (${count(documents)})`];
  });
  return [element("p", {}, lead, ...links, ".")];
}

function openLabel(number) {
  const { name, summary, curve, dot, missed, wrong } = labels[number];
  find("#name").textContent = name;
  find("#summary").textContent = summary;
  const confused = [
    ...confusions("Where it was missed, the model most often chose instead:", missed.instead),
    ...confusions("Where it was wrongly given, it was most often confused with:", wrong.instead),
  ];
  if (!confused.length) confused.push(element("p", {}, "It is not confused with any other label."));
  find("#confused").replaceChildren(...confused);
  const shapes = [shape("polyline", { class: "series1", points: curve.join(" ") })];
  if (dot) shapes.push(shape("path", { class: "dot series2", d: `M${dot}h0.01` }));
  find("#curve .plot").replaceChildren(...shapes);
  listMistakes(find("#missed"), "Missed", missed);
  listMistakes(find("#wrong"), "Wrongly given", wrong);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  find("#label form button").focus();
}

// The table of labels. It is one tab stop, and the arrow keys move within it.

const visibleRows = () => [...body.rows].filter((row) => !row.hidden);

function makeTabStop(row) {
  body.querySelector("[tabindex='0']")?.setAttribute("tabindex", "-1");
  if (row) opener(row).tabIndex = 0;
}

function moveFocus(event) {
  const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };
  if (!(event.key in moves)) return;
  event.preventDefault();
  const visible = visibleRows();
  const place = visible.indexOf(event.target.closest("tr")) + moves[event.key];
  opener(visible[Math.min(Math.max(place, 0), visible.length - 1)]).focus();
}

function sort(header) {
  const column = header.cellIndex;
  const isScore = "score" in header.dataset;
  const was = header.getAttribute("aria-sort");
  const rising = was ? was === "descending" : column === 0 || isScore;
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  header.setAttribute("aria-sort", rising ? "ascending" : "descending");
  const number = (row) => parseFloat(row.cells[column].textContent.replaceAll(",", "")) || 0;
  const keyed = rows.map((row) => ({
    row,
    key: column ? number(row) : name(row),
    isLast: isScore && row.classList.contains("soft"),
  }));
  const compare = column ? (a, b) => a - b : new Intl.Collator(undefined, { numeric: true }).compare;
  keyed.sort((a, b) => a.isLast - b.isLast || (rising ? 1 : -1) * compare(a.key, b.key));
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
  filter(find("#filter").value);
}

const folded = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s_-]/g, "");

// A label with few mistakes among very many has a row only while it is sought, and does not open.
function unlistedRow([label, ...figures]) {
  const cells = [...figures, ""].map((text, place) =>
    element("td", { className: rows[0].cells[place + 1].className }, text),
  );
  const first = element("td", { className: "text" }, element("bdi", {}, label));
  return element("tr", { className: "soft" }, first, ...cells);
}

function filter(text) {
  const sought = folded(text);
  const most = Number(table.dataset.mostRows);
  const matches = [...body.rows].filter((row) => folded(name(row)).includes(sought));
  const others = sought ? unlisted.filter(([label]) => folded(label).includes(sought)) : unlisted;
  const visible = matches.slice(0, most);
  const isVisible = new Set(visible);
  for (const row of rows) row.hidden = !isVisible.has(row);
  const further = others.slice(0, most - visible.length).map(unlistedRow);
  table.tBodies[1].replaceChildren(...further);

  const shown = visible.length + further.length;
  const more = shown < matches.length + others.length ? ". Type a name to find any other." : "";
  find("#shown").textContent = shown
    ? `${count(shown)} of ${count(rows.length + unlisted.length)} labels${more}`
    : `No label matches “${text.trim()}”.`;
  makeTabStop(visible[0]);
}

for (const button of table.tHead.querySelectorAll("button")) {
  button.addEventListener("click", () => sort(button.parentElement));
}
document.addEventListener("click", ({ target }) => {
  const link = target.closest("[data-label]") ?? target.closest("tr")?.querySelector("[data-label]");
  if (link && link.dataset.label in labels) openLabel(link.dataset.label);
  else if (target === dialog) dialog.close(); // beside it
});
body.addEventListener("keydown", moveFocus);
body.addEventListener("focusin", (event) => makeTabStop(event.target.closest("tr")));
find("#filter").addEventListener("input", (event) => filter(event.target.value));
filter("");
