// This follows system/page.js, which has `find` and `element`.
const FEWEST_ROWS = 8;
const [UNAUTHORISED, TOO_LARGE, MALFORMED] = [401, 413, 422];
const [SECONDS, SECONDS_TO_EXPLAIN] = [30, 120];
const PROBLEMS = {
  [UNAUTHORISED]: "The token is missing or wrong. Type it beside the button.",
  403: "The server does not answer to this address. Start it with serve.allowed_hosts=NAME.",
  408: "The text did not reach the server in time. Try again.",
  [TOO_LARGE]: "This text is longer than the server accepts. Try a part of it.",
  [MALFORMED]: "The model has just been replaced by one that needs other columns. Try again.",
  503: "The server is busy. Try again in a few seconds.",
};
let asking = new AbortController();

// The scores.

function bar(score, threshold) {
  const [filled, tick] = [element("div"), element("span", { hidden: threshold > 1 })];
  filled.style.width = `${100 * score}%`;
  tick.style.left = `${100 * threshold}%`;
  return element("div", { className: "bar" }, filled, tick);
}

function ruleInWords({ chooses_one, min_labels, max_labels }) {
  if (chooses_one) return "This model gives each text its best label, even below the threshold.";
  const sentences = ["A label is chosen when its score reaches its threshold."];
  if (min_labels) sentences.push(`Each text gets at least ${min_labels}, even below it.`);
  if (max_labels) sentences.push(`No text gets more than ${max_labels}.`);
  return sentences.join(" ");
}

function showScores({ labels, scores, review }, rule) {
  const rows = Object.entries(scores)
    .sort((a, b) => b[1] - a[1])
    .filter(([label], rank) => rank < FEWEST_ROWS || labels.includes(label))
    .map(([label, score]) => {
      const threshold = rule.thresholds[rule.labels.indexOf(label)];
      const isChosen = labels.includes(label);
      return element(
        "tr",
        { className: isChosen ? "chosen" : "soft" },
        element("td", { className: "text" }, element("bdi", {}, label)),
        element("td", {}, isChosen ? (score < threshold && !rule.chooses_one ? "yes, by the rule" : "yes") : "no"),
        element("td", {}, score.toFixed(3)),
        element("td", {}, threshold > 1 ? "never" : threshold.toFixed(3)),
        element("td", { className: "optional" }, bar(score, threshold)),
      );
    });
  find("tbody").replaceChildren(...rows);
  find("#rule").textContent = ruleInWords(rule);
  find("#answer").hidden = false;
  const choice = labels.length ? `Chosen: ${labels.join(", ")}.` : "No label scores high enough.";
  find("#status").textContent = review ? `${choice} The model is unsure, so a person should check.` : choice;
}

// The words that drove them.

function highlight(text, button, words) {
  const characters = Array.from(text); // spans count code points
  const spans = words.flatMap(({ weight, spans }) => spans.map((span) => [...span, weight]));
  const pieces = [];
  let done = 0;
  for (const [start, end, weight] of spans.sort((a, b) => a[0] - b[0])) {
    const mark = element("mark", {}, characters.slice(start, end).join(""));
    mark.style.background = `hsl(36 95% ${88 - (28 * weight) / words[0].weight}%)`;
    pieces.push(characters.slice(done, start).join(""), mark);
    done = end;
  }
  find("#marked").replaceChildren(...pieces, characters.slice(done).join(""));
  for (const other of document.querySelectorAll("#why button")) {
    other.setAttribute("aria-pressed", other === button);
  }
}

function showWords(text, { labels, explanations }) {
  const items = (labels.length ? labels : Object.keys(explanations)).map((label) => {
    const words = explanations[label];
    const button = element("button", { className: "link", dir: "auto" }, label);
    button.onclick = () => highlight(text, button, words);
    const list = words.map(({ word }) => word).join(", ") || "no single word stands out";
    return element("li", {}, button, labels.length ? ": " : " (not chosen): ", list);
  });
  find("#why ul").replaceChildren(...items);
  find("#why button").click();
  find("#why").hidden = false;
  find("#progress").textContent = labels.length
    ? "These words drove each label. Pick a label to see them in the text."
    : "These words spoke for the label that came closest.";
}

// The server.

// Returns the answer's content, with the hash of the model that gave it.
async function ask(route, signal, query) {
  const token = find("#token").value.trim();
  if (/[^ -~]/.test(token)) throw new Error(PROBLEMS[UNAUTHORISED]);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const post = query && { method: "POST", body: JSON.stringify(query) };
  const seconds = query?.explain ? SECONDS_TO_EXPLAIN : SECONDS;
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), 1000 * seconds);
  let response, content;
  try {
    const options = { headers, cache: "no-store", signal: AbortSignal.any([signal, late.signal]) };
    response = await fetch(route, { ...options, ...post });
    content = response.ok && (await response.json());
  } catch {
    const lost = "The server cannot be reached. Check that it is still running.";
    throw new Error(late.signal.aborted ? `The server did not answer in ${seconds} seconds. Try again.` : lost);
  } finally {
    clearTimeout(timer);
  }
  if (response.ok) return { ...content, model_sha256: content.model_sha256 ?? response.headers.get("Model-SHA256") };
  if (response.status === UNAUTHORISED) find("#token").hidden = false;
  const problem = PROBLEMS[response.status] ?? `The server could not answer (status ${response.status}).`;
  throw new Error(problem, { cause: response.status });
}

// Shows the name and the columns of the model that is served now, and returns its rule.
async function refresh(signal) {
  const [rule, { model }] = await Promise.all([ask("labels", signal), ask("health", signal)]);
  find("h1").textContent = model;
  document.title = `textclf: ${model}`;
  const typed = cells();
  if (JSON.stringify([...typed.keys()]) !== JSON.stringify(rule.feature_columns)) {
    const field = (name) => element("input", { title: name, value: typed.get(name) ?? "", dir: "auto" });
    const fields = rule.feature_columns.map((name) => element("label", {}, name, field(name)));
    find("#columns").replaceChildren(...fields);
  }
  return rule;
}

function cells() {
  return new Map([...document.querySelectorAll("#columns input")].map(({ title, value }) => [title, value]));
}

async function explain(query, signal) {
  find("#progress").textContent = "Looking for the words that drove this…";
  try {
    const { predictions } = await ask("predict", signal, { ...query, explain: true, count: false });
    showWords(query.texts[0], predictions[0]);
  } catch (error) {
    if (signal.aborted) return;
    find("#progress").textContent =
      error.cause === TOO_LARGE
        ? "This text is too long to explain. Try a part of it to see the words that drive its labels."
        : `There is no explanation. ${error.message}`;
  }
}

find("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  asking.abort();
  const { signal } = (asking = new AbortController());
  const text = find("#text").value.replace(/\p{Surrogate}/gu, "\ufffd");
  find("#answer").hidden = find("#why").hidden = true;
  find("#status").textContent = text.trim() ? "Working…" : "Type or paste a text first.";
  if (!text.trim()) return;
  try {
    const rule = await refresh(signal);
    const query = { texts: [text], columns: [Object.fromEntries(cells())] };
    const { predictions, model_sha256 } = await ask("predict", signal, query);
    showScores(predictions[0], model_sha256 === rule.model_sha256 ? rule : await refresh(signal));
    await explain(query, signal);
  } catch (error) {
    if (!signal.aborted) find("#status").textContent = error.message;
  }
});

// The columns show as soon as they can be known. Any fault is told once a text is sent.
const showColumns = () => refresh(asking.signal).catch(() => {});
find("#token").addEventListener("change", showColumns);
if (find("#token").hidden) showColumns();

find("#text").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) find("form").requestSubmit();
});
