"use strict";
const find = (selector) => document.querySelector(selector);
const FEWEST_ROWS = 8;
let latest = 0;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function highlight(text, label, words) {
  const characters = Array.from(text); // spans count code points
  const spans = words.flatMap(({ weight, spans }) => spans.map((span) => [...span, weight]));
  const pieces = [];
  let done = 0;
  for (const [start, end, weight] of spans.sort((a, b) => a[0] - b[0])) {
    const mark = element("mark", {}, characters.slice(start, end).join(""));
    mark.style.background = `rgb(245 160 40 / ${0.15 + (0.6 * weight) / words[0].weight})`;
    pieces.push(characters.slice(done, start).join(""), mark);
    done = end;
  }
  find("#marked").replaceChildren(...pieces, characters.slice(done).join(""));
  for (const button of document.querySelectorAll("td button")) {
    button.setAttribute("aria-pressed", button.textContent === label);
  }
}

function show(text, { labels, scores, explanations }) {
  const explained = new Map(Object.entries(explanations));
  const ranked = Object.entries(scores).sort((a, b) => b[1] - a[1]);
  const rows = ranked
    .filter(([label], rank) => rank < FEWEST_ROWS || labels.includes(label))
    .map(([label, score]) => {
      const words = explained.get(label);
      const onclick = () => highlight(text, label, words);
      return element(
        "tr",
        { className: labels.includes(label) ? "chosen" : "soft" },
        element("td", { className: "text" }, words ? element("button", { onclick }, label) : label),
        element("td", {}, score.toFixed(3)),
        element("td", {}, element("progress", { value: score })),
        element("td", { className: "text" }, (words ?? []).map(({ word }) => word).join(", ")),
      );
    });
  find("tbody").replaceChildren(...rows);
  find("td button").click();
  find("#answer").hidden = false;
  return labels.length ? `Chosen: ${labels.join(", ")}` : "No label scores high enough.";
}

async function ask(text) {
  const token = find("#token").value.trim();
  const response = await fetch("predict", {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: JSON.stringify({ texts: [text], explain: true }),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer.predictions[0];
}

find("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const [text, turn] = [find("#text").value, ++latest];
  find("#status").textContent = "Working…";
  find("#answer").hidden = true;
  try {
    const prediction = await ask(text);
    if (turn === latest) find("#status").textContent = show(text, prediction);
  } catch (error) {
    if (turn === latest) find("#status").textContent = `No answer: ${error.message}`;
  }
});
find("#text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) find("form").requestSubmit();
});
