// This follows system/page.js.
const { names, labels, documents, unlisted } = JSON.parse(find("#details").content.textContent);
const table = find("#per-label");
const body = table.tBodies[0];
let rows = [...body.rows]; // in the order of the sorting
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
  const { id, text, place, cells, ...both } = documents[row];
  const [labelled, predicted] = [both.labelled, both.predicted].map((numbers) => numbers.map((label) => names[label]));
  const lines = [
    [element("b", {}, `Score ${score.toFixed(3)} `), element("bdi", { className: "soft" }, id), " ", element("bdi", { className: "place" }, place)],
    ["Labelled: ", ...tags(labelled, predicted)],
    ["Predicted: ", ...tags(predicted, labelled)],
  ];
  const filled = Object.entries(cells).flatMap(([name, cell]) => [element("span", {}, `${name} `, element("bdi", {}, cell)), " "]);
  const columns = element("p", { className: "cells", hidden: !filled.length }, ...filled);
  return element("li", {}, ...lines.map((line) => element("p", {}, ...line)), columns, quoted(text));
}

function listMistakes(section, title, { count: total, surest }) {
  const isCut = surest.length < total;
  section.querySelector("h3").textContent = `${title}: ${total ? count(total) : "none"}`;
  const shown = surest.length > 1 ? `The ${count(surest.length)} surest are` : "The surest is";
  section.querySelector("p").textContent = isCut ? `${shown} shown. All are in mistakes.csv.` : "";
  section.querySelector("ol").replaceChildren(...surest.map(mistake));
}

function confusions(lead, pairs) {
  if (!pairs.length) return [];
  const links = pairs.flatMap(([label, documents], place) => {
    const link = element("button", { className: "link", dir: "auto" }, names[label]);
    link.dataset.label = label;
    return [place ? ", " : " ", link, ` (${count(documents)})`];
  });
  return [element("p", {}, lead, ...links, ".")];
}

function openLabel(number) {
  const { summary, curve, dot, missed, wrong } = labels[number];
  find("#name").textContent = names[number];
  find("#summary").textContent = summary;
  const confused = [
    ...confusions("Where it was missed, the model most often predicted instead:", missed.instead),
    ...confusions("Where it was wrongly predicted, it was most often confused with:", wrong.instead),
  ];
  if (!confused.length) confused.push(element("p", {}, "It is not confused with any other label."));
  find("#confused").replaceChildren(...confused);
  const shapes = [shape("polyline", { class: "series1", points: curve.join(" ") })];
  if (dot) shapes.push(shape("path", { class: "dot series2", d: `M${dot}h0.01` }));
  find("#curve .plot").replaceChildren(...shapes);
  listMistakes(find("#missed"), "Missed", missed);
  listMistakes(find("#wrong"), "Wrongly predicted", wrong);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  find("#label form button").focus();
}

// An open label has an address, so that it can be shared and Back leads away from it.

const ADDRESS = "#label=";

function followAddress() {
  const sought = new URLSearchParams(location.hash.slice(1)).get("label");
  const number = names.indexOf(sought);
  if (number in labels) openLabel(number);
  else dialog.close();
}

function goToLabel(number) {
  history.pushState(null, "", ADDRESS + encodeURIComponent(names[number].toWellFormed()));
  followAddress();
}

// The table of labels. It is one tab stop, and the arrow keys move within it.

let tabStop = null;

function makeTabStop(row) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = row && opener(row);
  if (tabStop) tabStop.tabIndex = 0;
}

function moveFocus(event) {
  const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity };
  if (!(event.key in moves)) return;
  event.preventDefault();
  const visible = [...body.rows];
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
  rows = keyed.map(({ row }) => row);
  filter(find("#filter").value);
}

// A label with few mistakes among very many has a row only while it is sought, and does not open.
function unlistedRow([label, ...figures]) {
  const cells = [...figures, ""].map((text, place) =>
    element("td", { className: rows[0].cells[place + 1].className }, text),
  );
  const first = element("td", { className: "text" }, element("bdi", {}, label));
  return element("tr", { className: "soft" }, first, ...cells);
}

function filter(text) {
  const most = Number(table.dataset.mostRows);
  const matches = matching(rows, name, text);
  const others = matching(unlisted, ([label]) => label, text);
  const visible = matches.slice(0, most);
  for (const row of visible) row.hidden = false;
  body.replaceChildren(...visible);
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
  if (link && link.dataset.label in labels) goToLabel(link.dataset.label);
  else if (target === dialog) dialog.close(); // beside it
});
body.addEventListener("keydown", moveFocus);
body.addEventListener("focusin", (event) => makeTabStop(event.target.closest("tr")));
find("#filter").addEventListener("input", (event) => filter(event.target.value));
find("#filter").addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !body.rows.length) return;
  event.preventDefault(); // or the dialog's button would get the key
  opener(body.rows[0]).click();
});
dialog.addEventListener("close", () => {
  if (!dialog.open && location.hash.startsWith(ADDRESS)) history.pushState(null, "", location.pathname + location.search);
});
addEventListener("popstate", followAddress);
filter("");
followAddress();

// A run's own page names the folder that it lies in now, wherever the run was made.
// A page cannot tell whether the run came along, nor what a shell calls a drive or a share.
const { run } = find("#details").dataset;
const folder = decodeURIComponent(location.pathname).replace(/\/[^/]*$/, "");
const isPlainFile = location.protocol === "file:" && !location.host && !/^\/[a-z]:/i.test(folder);
if (isPlainFile && run.startsWith("/") && folder !== run) {
  const quoted = `'${folder.replaceAll("'", "'\\''")}'`;
  for (const command of document.querySelectorAll("pre")) {
    command.textContent = command.textContent.replace(/( run=| train\.start_from=)(('[^']*'|"'")+|\S+)/, (_, key) => key + quoted);
  }
  const note = `The commands name this page's folder. If you copied only the page, put ${run} in its place.`;
  if (find("#steps pre, #errors ~ pre")) find("#steps").before(element("p", { className: "soft", id: "moved" }, note));
}
