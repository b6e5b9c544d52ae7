"use strict";
const table = document.querySelector("#per-label");
const body = table.tBodies[0];
const rows = [...body.rows];
const name = (row) => row.cells[0].textContent.trim();

function pick(row) {
  body.querySelector(".picked")?.classList.remove("picked");
  row.classList.add("picked");
  document.querySelector("#curve b").textContent = `Precision against recall: ${name(row)}`;
  const shapes = [...row.querySelector("svg").children].map((shape) => shape.cloneNode(true));
  document.querySelector("#curve .plot").replaceChildren(...shapes);
}

function sort(header) {
  const column = header.cellIndex;
  const was = header.getAttribute("aria-sort");
  const rising = was ? was === "descending" : column === 0;
  table.querySelector("[aria-sort]").removeAttribute("aria-sort");
  header.setAttribute("aria-sort", rising ? "ascending" : "descending");
  const number = (row) => parseFloat(row.cells[column].textContent.replaceAll(",", "")) || 0;
  const keyed = rows.map((row) => [column ? number(row) : name(row), row]);
  const compare = column ? (a, b) => a - b : new Intl.Collator(undefined, { numeric: true }).compare;
  keyed.sort(([a], [b]) => (rising ? compare(a, b) : compare(b, a)));
  body.replaceChildren();
  for (const [, row] of keyed) body.append(row);
}

function filter(text) {
  for (const row of rows) row.hidden = !name(row).toLowerCase().includes(text.toLowerCase());
  const shown = rows.filter((row) => !row.hidden).length;
  document.querySelector("#shown").textContent =
    `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} labels`;
}

for (const button of table.querySelectorAll("button")) {
  button.addEventListener("click", () => sort(button.parentElement));
}
for (const type of ["click", "focusin"]) {
  body.addEventListener(type, (event) => pick(event.target.closest("tr")));
}
document.querySelector("#filter").addEventListener("input", (event) => filter(event.target.value));
filter("");
pick(rows[0]);
