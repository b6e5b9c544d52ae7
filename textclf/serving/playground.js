// This follows system/page.js and client.js.
const [NEAR_MISSES, FEWEST_ROWS, MOST_MATCHES, VALUES_OFFERED] = [5, 8, 30, 3];
const SECONDS_BETWEEN_CHECKS = 5;
const TAKES = { category: "A category, or several joined by |", number: "A number", date: "A date" };
let asking = new AbortController();
let shown = null; // the answer on the page: its prediction, its model's rule and hash, and its query
let columns = []; // of the model that is served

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

function scoreRow({ label, score, isScored, threshold, isChosen }, isNear) {
  const choice = isChosen ? (score < threshold && !shown.rule.chooses_one ? "yes, by the rule" : "yes") : "no";
  return element(
    "tr",
    { className: isChosen ? "chosen" : "soft" },
    element("td", { className: "text" }, element("bdi", {}, label)),
    element("td", {}, isNear ? "nearly" : choice),
    element("td", {}, isScored ? score.toFixed(3) : "not a candidate"),
    element("td", {}, threshold > 1 ? "never" : threshold.toFixed(3)),
    element("td", { className: "optional" }, bar(score, threshold)),
  );
}

// Lists the chosen labels and those that came closest, or else the labels that are sought.
function showScores() {
  const { prediction, rule } = shown;
  const [chosen, scores] = [new Set(prediction.labels), new Map(Object.entries(prediction.scores))];
  const nearness = ({ score, threshold }) => score / Math.max(threshold, 1e-9);
  const all = rule.labels
    .map((label, place) => ({ label, score: scores.get(label) ?? 0, isScored: scores.has(label), threshold: rule.thresholds[place], isChosen: chosen.has(label) }))
    .sort((a, b) => b.isChosen - a.isChosen || (a.isChosen ? b.score - a.score : nearness(b) - nearness(a)));
  const sought = find("#finder").value;
  const most = sought.trim() ? MOST_MATCHES : Math.max(chosen.size + NEAR_MISSES, FEWEST_ROWS);
  const rows = matching(all, ({ label }) => label, sought).slice(0, most);
  find("tbody").replaceChildren(...rows.map((own) => scoreRow(own, !own.isChosen && nearness(own) >= 0.5)));
  find("#shown").textContent = rows.length ? `${count(rows.length)} of ${count(all.length)} labels` : "No label matches.";
}

function showAnswer() {
  const { labels, review, unfamiliar, unused = {} } = shown.prediction;
  showScores();
  find("#rule").textContent = ruleInWords(shown.rule);
  find("#answer").hidden = false;
  const choice = labels.length > FEWEST_ROWS ? `${count(labels.length)} labels are chosen.` : `Chosen: ${labels.join(", ")}.`;
  const sentences = [
    labels.length ? choice : "No label scores high enough.",
    unfamiliar && "This is unlike the training texts, so no label may fit it.",
    review && "The model is unsure, so a person should check.",
    Object.keys(unused).length && "It could not use the marked columns in full.",
  ];
  find("#status").textContent = sentences.filter(Boolean).join(" ");
  for (const [name, values] of Object.entries(unused)) markUnused(name, values);
}

// An answer is out of date once the form has changed, or the model.
function markStale(reason) {
  find("#stale").textContent = reason && `${reason} Press Label for a new answer.`;
  find("#result").classList.toggle("stale", Boolean(reason));
}

async function checkModel() {
  const own = shown;
  if (!own || own.isReplaced || document.hidden) return;
  const health = await ask("health", asking.signal).catch(() => null);
  own.isReplaced = health && health.model_sha256 !== own.model_sha256;
  if (own === shown) checkCurrent();
}

function checkCurrent() {
  const hasChanged = shown && JSON.stringify(typedQuery()) !== JSON.stringify(shown.query);
  markStale(shown?.isReplaced ? "This answer is from a model that has been replaced." : hasChanged ? "This answer is for what you typed before." : "");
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
    const words = explanations[label] ?? [];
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

// The fields of the feature columns.

const fields = () => [...document.querySelectorAll("#columns input")];
const cells = () => new Map(fields().map(({ title, value }) => [title, value]));

function field({ name, kind, example, values }, place, value) {
  const options = element("datalist", { id: `values-${place}` });
  const input = element("input", { title: name, value, placeholder: example && `such as ${example}`, dir: "auto", autocomplete: "off" });
  const offer = () => {
    const earlier = input.value.replace(/[^|]*$/, ""); // In a list, the last category is completed.
    options.replaceChildren(...values.map((own) => element("option", { value: earlier + own })));
  };
  input.setAttribute("list", options.id);
  input.addEventListener("input", () => (offer(), markField(name, "")));
  offer();
  const hints = [element("small", { className: "soft" }, TAKES[kind]), element("small", { className: "fault" })];
  return element("label", {}, element("bdi", {}, name), input, options, ...hints);
}

function markField(name, fault) {
  const input = fields().find(({ title }) => title === name);
  input.ariaInvalid = Boolean(fault);
  input.parentElement.querySelector(".fault").textContent = fault;
}

function markUnused(name, unknown) {
  const { values } = columns.find((own) => own.name === name);
  const near = unknown.flatMap((own) => matching(values, (value) => value, own)).slice(0, VALUES_OFFERED);
  const offer = near.length ? ` It knows ${near.join(", ")}.` : values.length ? ` Its values are like ${values.slice(0, VALUES_OFFERED).join(", ")}.` : "";
  markField(name, `Not used: the model does not know ${unknown.map((own) => `“${own}”`).join(", ")}.${offer}`);
}

// Shows the name and the columns of the model that is served now, and returns its rule.
async function refresh(signal) {
  const [rule, { model }] = await Promise.all([ask("labels", signal), ask("health", signal)]);
  find("h1").textContent = model;
  document.title = `textclf: ${model}`;
  if (JSON.stringify(columns) !== JSON.stringify(rule.columns)) {
    const typed = cells();
    columns = rule.columns;
    find("#columns").replaceChildren(...columns.map((own, place) => field(own, place, typed.get(own.name) ?? "")));
  }
  return rule;
}

// Asking.

const typedQuery = () => ({ texts: [find("#text").value.toWellFormed()], columns: [Object.fromEntries(cells())] });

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

function showFault(error) {
  const column = error.cause === MALFORMED && columns.find(({ name }) => error.message.includes(`the column '${name}'`));
  if (column) markField(column.name, `This cannot be read. Write it like ${column.example}, or leave it blank.`);
  find("#status").textContent = column ? `The column “${column.name}” cannot be read.` : error.message;
}

find("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  asking.abort();
  const { signal } = (asking = new AbortController());
  const hasText = find("#text").value.trim();
  shown = null;
  markStale("");
  for (const { name } of columns) markField(name, "");
  find("#answer").hidden = find("#why").hidden = true;
  find("#status").textContent = hasText ? "Working…" : "Type or paste a text first.";
  if (!hasText) return;
  try {
    const earlierRule = await refresh(signal);
    const query = typedQuery();
    const { predictions, model_sha256 } = await ask("predict", signal, { ...query, all_scores: true });
    const rule = model_sha256 === earlierRule.model_sha256 ? earlierRule : await refresh(signal);
    shown = { prediction: predictions[0], rule, model_sha256, query };
    showAnswer();
    checkCurrent();
    await explain(query, signal);
  } catch (error) {
    if (!signal.aborted) showFault(error);
  }
});

// The columns show as soon as they can be known. Any fault is told once a text is sent.
const showColumns = () => refresh(asking.signal).catch(() => {});
find("#token").addEventListener("change", showColumns);
find("#token").addEventListener("input", () => shown || (find("#status").textContent = ""));
if (find("#token").hidden) showColumns();

find("form").addEventListener("input", checkCurrent);
find("#finder").addEventListener("input", showScores);
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  find("form").requestSubmit();
});
document.addEventListener("visibilitychange", checkModel);
setInterval(checkModel, 1000 * SECONDS_BETWEEN_CHECKS);
