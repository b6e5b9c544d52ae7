const POLL_MILLISECONDS = 1000, MATCHES = 8, DIGITS = 9;
// A copy of a tab inherits its storage, so only a reload keeps the name.
const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
const tab = sessionStorage.tab = (isReload && sessionStorage.tab) || String(Math.random());
const page = {
  task: (isReload && sessionStorage.task) || "label",
  descriptions: new Map(),
  document: null,   // the one that is shown
  hits: null,       // or else the list of a search
  options: [],      // the labels beside it, each with its score
  ticked: new Set(),
  isTouched: false,
  matches: [],      // of what is typed into the finder
  current: 0,       // among those
  isBusy: false,
};
const say = (message) => { find("#message").textContent = message; };

async function call(path, body) {
  const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  const request = body ? { method: "POST", body: JSON.stringify({ tab, task: page.task, ...body }) } : {};
  const response = await fetch(path, { headers, ...request }).catch(() => {
    throw new Error("The server does not answer, so this step is not saved. Start it again with the same command, and go on here.");
  });
  find("#sign-in").hidden = response.status !== 401;
  const answer = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (response.status === 401) answer.detail = "Type the token that the server was started with.";
  if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
  return answer;
}

// One step at a time, so that a key that is pressed twice does not accept a document unseen.
async function step(work) {
  if (page.isBusy) return;
  page.isBusy = true;
  try {
    await work();
    say("");
  } catch (error) {
    say(error.message);
  } finally {
    page.isBusy = false;
  }
}

// ---- Steps

const next = () => step(async () => show(await call("next", {})));
const undo = () => step(async () => show(await call("undo", {})));
const open = (name) => step(async () => show(await call(`documents/${name}`)));

function decide(labels) {
  return step(async () => {
    const chosen = page.hits ? page.hits.filter((hit) => hit.isSelected) : [page.document];
    if (!chosen.length) throw new Error("Select some documents first.");
    const decisions = chosen.map((own) => ({
      document: own.name,
      labels: page.hits && labels.length ? [...new Set([...own.labels ?? [], ...labels])] : labels,
      seen: own.labels,
    }));
    try {
      await show(await call("decisions", { decisions }));
    } catch (error) {
      if (error.status !== 409) throw error;
      for (const own of chosen) own.labels = (await call(`documents/${own.name}`)).document.labels;
      throw error;
    }
  });
}

function accept() {
  if (page.ticked.size) decide([...page.ticked]);
  else say("No label is ticked. Tick one, or choose “None of these”.");
}

function search(query) {
  return step(async () => {
    const { total, documents } = await call("search", query);
    const ticked = query.like ? [...page.ticked] : [];
    Object.assign(page, { hits: documents, document: null, ticked: new Set(ticked), options: ticked.map((name) => [name, null]) });
    const shown = total > documents.length ? `The first ${documents.length} of ${count(total)}` : count(total);
    find("#found").textContent = `${shown} found. Select those that get the labels below, and no others but their own.`;
    document.activeElement.blur();
    drawHits();
    draw();
  });
}

function toggle(name) {
  if (!page.options.some(([own]) => own === name)) page.options.push([name, null]);
  if (!page.ticked.delete(name)) page.ticked.add(name);
  page.isTouched = true;
  find("#finder").value = "";
  find("#finder").blur();
  say("");
  draw();
}

// ---- Drawing

async function show({ document: shown, progress }) {
  if (progress.labels !== page.descriptions.size) {
    page.descriptions = new Map((await call("labels")).labels);
    find("#every").replaceChildren();
  }
  Object.assign(page, { document: shown, hits: null, isTouched: false, options: shown?.likeliest ?? [], ticked: new Set(shown?.ticked) });
  if (shown) {
    find("#text").textContent = shown.text;
    find("#text").scrollTop = 0;
    const facts = [["id", shown.id], ...shown.columns.filter(([, cell]) => cell), ["why", shown.reason]];
    find("#about").replaceChildren(...facts.map(([name, cell]) => element("span", {}, `${name} `, element("b", { dir: "auto" }, cell))));
  }
  const waits = page.task === "check" && progress.status !== "ready";
  find("#nothing").textContent = waits ? "Looking for likely errors…"
    : page.task === "check" ? "No other label is likely to be wrong." : "Every document is labelled, skipped, or open in another tab.";
  find("#finder").value = "";
  drawProgress(progress);
  draw();
}

function option(name, score, digit = "") {
  const box = element("input", { type: "checkbox", checked: page.ticked.has(name), value: name, onchange: () => toggle(name) });
  const description = page.descriptions.has(name) ? page.descriptions.get(name) : "a new label";
  const words = element("span", { dir: "auto" }, element("b", {}, name), " ", element("span", { className: "soft" }, description));
  const share = element("span", { className: "soft" }, score == null ? "" : score.toFixed(2));
  return element("li", {}, element("label", { className: "option" }, element("kbd", {}, digit), box, words, share));
}

function draw() {
  const { document: shown, hits } = page;
  find("#one").hidden = find("#skip").hidden = find("#similar").hidden = !shown;
  find("#list").hidden = find("#back").hidden = !hits;
  find("#choice").hidden = !(shown || hits);
  find("#nothing").hidden = !find("#choice").hidden;
  (shown || hits ? find("#actions") : find("main")).append(find("#undo"));
  for (const button of document.querySelectorAll("nav button")) button.ariaPressed = button.dataset.task === page.task;
  find("#accept span").textContent = hits ? `Label ${hits.filter((hit) => hit.isSelected).length} documents` : "Accept";
  find("#options").replaceChildren(...page.options.map(([name, score], place) => option(name, score, place < DIGITS ? String(place + 1) : "")));
  find("summary").textContent = `All ${count(page.descriptions.size)} labels`;
  drawEvery();
  findLabels();
}

function drawEvery() {
  const list = find("#every");
  if (!find("details").open) return;
  if (!list.firstChild) for (const name of [...page.descriptions.keys()].sort()) list.append(option(name));
  for (const box of list.querySelectorAll("input")) box.checked = page.ticked.has(box.value);
}

function drawHits() {
  find("#hits").replaceChildren(...page.hits.map((hit) => {
    const onchange = ({ target }) => { hit.isSelected = target.checked; draw(); };
    const labels = hit.labels ? ` ${hit.labels.join(", ") || "no labels"}` : "";
    const text = element("span", { dir: "auto" }, hit.text, element("b", {}, labels));
    const box = element("input", { type: "checkbox", checked: !!hit.isSelected, onchange });
    return element("li", {}, element("label", {}, box, text), element("button", { className: "link", onclick: () => open(hit.name) }, "Open"));
  }));
}

function drawProgress(progress) {
  const byModel = progress.model_labelled ? ` A language model has labelled ${count(progress.model_labelled)} more.` : "";
  find("#count").textContent = `${count(progress.labelled)} of ${count(progress.documents)} documents are labelled.${byModel}`;
  const last = progress.scores.at(-1);
  find("#measured").hidden = !last;
  if (last) {
    find("#score").textContent = `Micro F1 ${last.micro_f1.toFixed(2)}`;
    find("#interval").textContent = `95% interval ${last.low.toFixed(2)} to ${last.high.toFixed(2)}, on ${count(last.measured_on)} documents that were drawn at random.`;
    drawCurve(progress.scores);
  }
  const learnt = progress.learnt ? `The model has learnt ${count(progress.learnt)} documents.` : "";
  const doing = progress.status === "ready" ? "" : `It is ${progress.status}.`.replace("It is", learnt ? "It is" : "textclf is");
  find("#status").textContent = [last ? "" : "A score comes after 20 documents.", learnt, doing, progress.note].join(" ");
  find("#rare-title").textContent = progress.rare_count ? `Under 5 examples: ${count(progress.rare_count)} labels` : "";
  const more = progress.rare_count > progress.rare.length ? ", …" : "";
  find("#rare").textContent = progress.rare.map(([name, uses]) => `${name} (${uses})`).join(", ") + more;
  find("#command").textContent = progress.command;
}

function drawCurve(points) {
  const [first, last] = [points[0].labelled, points.at(-1).labelled];
  const floor = Math.floor(10 * Math.min(...points.map((own) => own.low))) / 10;
  const x = (labelled) => 26 + 270 * (labelled - first) / Math.max(last - first, 1);
  const y = (score) => 102 - 96 * (score - floor) / Math.max(1 - floor, 0.1);
  const line = (own, field) => own.map((point) => `${x(point.labelled)},${y(point[field])}`).join(" ");
  find("svg").style.display = points.length > 1 ? "" : "none";
  find("svg").replaceChildren(
    shape("polygon", { points: `${line(points, "high")} ${line([...points].reverse(), "low")}`, fill: "var(--main)", opacity: 0.18 }),
    shape("polyline", { points: line(points, "micro_f1"), fill: "none", stroke: "var(--main)", "stroke-width": 2 }),
    shape("path", { d: "M26,6V102H296", fill: "none", stroke: "var(--line)" }),
    ...[floor, 1].map((score) => shape("text", { x: 0, y: y(score) + 4 }, score.toFixed(1))),
    shape("text", { x: 26, y: 117 }, count(first)),
    shape("text", { x: 296, y: 117, "text-anchor": "end" }, `${count(last)} documents`),
  );
}

// ---- Finding a label

const plain = (text) => text.normalize("NFKD").toLowerCase().replace(/[\p{M}]/gu, "").replace(/[\s_\-./:]+/g, " ").trim();

// Whether one letter more, less, other or swapped makes `typed` the start of `name`.
function isSlip(typed, name) {
  let at = 0;
  while (at < typed.length && typed[at] === name[at]) at += 1;
  const swapped = typed[at] === name[at + 1] && typed[at + 1] === name[at];
  const rests = [[1, 1], [1, 0], [0, 1], ...swapped ? [[2, 2]] : []];
  return typed.length > 3 && rests.some(([ours, theirs]) => name.startsWith(typed.slice(at + ours), at + theirs));
}

const plainNames = new Map();

function rank(typed, label, description) {
  if (!plainNames.has(label)) plainNames.set(label, plain(label));
  const name = plainNames.get(label), words = typed.split(" ");
  const tests = [
    () => name === typed,
    () => name.startsWith(typed),
    () => words.every((word) => ` ${name}`.includes(` ${word}`)),
    () => words.every((word) => name.includes(word)),
    () => [name, ...name.split(" ")].some((own) => isSlip(typed, own)),
    () => words.every((word) => description.toLowerCase().includes(word)),
  ];
  return tests.findIndex((test) => test());
}

function findLabels() {
  const name = find("#finder").value.trim(), typed = plain(name);
  const ranked = typed ? [...page.descriptions].map(([label, description]) => [rank(typed, label, description), label]) : [];
  const found = ranked.filter(([own]) => own >= 0).sort((a, b) => a[0] - b[0] || a[1].length - b[1].length);
  page.matches = found.slice(0, MATCHES).map(([, label]) => label);
  // A new label is never the one that Enter takes unasked, so that a slip does not become one.
  page.current = page.matches.length ? 0 : -1;
  if (name && found[0]?.[0] !== 0) page.matches.push(name);
  drawMatches();
}

function drawMatches() {
  find("#matches").replaceChildren(...page.matches.map((name, place) => {
    const item = option(name, null, place === page.current ? "↵" : page.descriptions.has(name) ? "" : "↓");
    item.firstChild.classList.toggle("current", place === page.current);
    return item;
  }));
  find("#matches .current")?.scrollIntoView({ block: "nearest" });
}

// ---- Keys and buttons

function finderKey(event) {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (move) {
    page.current = Math.max(0, Math.min(page.current + move, page.matches.length - 1));
    drawMatches();
  } else if (event.key === "Enter" && page.current >= 0) toggle(page.matches[page.current]);
  else if (event.key === "Enter") say("No label has that name. To add it as a new one, press ↓ and then Enter.");
  else if (event.key === "Escape") { event.target.value = ""; event.target.blur(); findLabels(); }
  else return;
  event.preventDefault();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event, isFinder = target.id === "finder";
  if (event.isComposing) return;
  if (isFinder && target.value) return finderKey(event);
  if (target.closest("form")) return key === "Escape" ? target.blur() : undefined;
  const isUndo = key === "ArrowLeft" || (key === "z" && (event.ctrlKey || event.metaKey));
  if (!isUndo && (event.metaKey || event.ctrlKey !== event.altKey)) return;  // AltGr is both.
  if (event.altKey && isUndo) return;
  if (key === "Enter" && target.matches("button, summary")) return;
  const isOpen = !find("#choice").hidden;
  const action = isUndo ? undo : key === "/" ? () => find("#words").select() : !isOpen ? null : {
    Enter: accept,
    Escape: () => page.hits && next(),
    ArrowRight: () => page.document && decide(null),
    "*": () => page.document && search({ like: page.document.name }),
    ...isFinder ? {} : { 0: () => decide([]) },
  }[key] ?? (!isFinder && /^[1-9]$/.test(key) && (() => page.options[key - 1] && toggle(page.options[key - 1][0])));
  if (action) {
    event.preventDefault();
    if (!event.repeat) action();
  } else if (isOpen && [...key].length === 1 && key !== " ") find("#finder").focus();
});

// A button that kept the focus would take the next Enter.
document.addEventListener("click", ({ target, detail }) => detail && target.closest("button, summary")?.blur());
find("#finder").oninput = findLabels;
find("details").ontoggle = drawEvery;
find("#accept").onclick = accept;
find("#none").onclick = () => decide([]);
find("#skip").onclick = () => decide(null);
find("#undo").onclick = undo;
find("#back").onclick = next;
find("#similar").onclick = () => search({ like: page.document.name });
find("#select").onclick = () => {
  const isAll = page.hits.every((hit) => hit.isSelected);
  for (const hit of page.hits) hit.isSelected = !isAll;
  drawHits();
  draw();
};
find("#search").onsubmit = (event) => {
  event.preventDefault();
  search({ words: find("#words").value });
};
find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = find("#token").value.trim();
  find("#token").blur();
  next();
};
for (const button of document.querySelectorAll("nav button")) {
  button.onclick = () => {
    page.task = sessionStorage.task = button.dataset.task;
    button.blur();
    next();
  };
}

// Ticks change under the person's eyes only where there were none, and the first model has come.
setInterval(async () => {
  if (document.hidden || page.isBusy || !find("#sign-in").hidden) return;
  const shown = page.document, isIdle = () => !(page.hits || page.isBusy || page.isTouched || find("#finder").value);
  const mayChange = isIdle() && !(shown && (shown.has_proposal || shown.labels));
  const answer = await (mayChange ? call(shown ? `documents/${shown.name}` : "next", shown ? null : {}) : call("progress")).catch(() => null);
  if (!answer) return;
  if (mayChange && isIdle() && page.document === shown && (!shown || answer.document.has_proposal)) {
    show(shown ? { ...answer, document: { ...answer.document, reason: shown.reason } } : answer);
  } else drawProgress(answer.progress ?? answer);
}, POLL_MILLISECONDS);
next();
