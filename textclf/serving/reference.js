// This follows system/page.js and client.js.
const SCORES_SHOWN = 3;
let asking = new AbortController();

async function showExample() {
  asking.abort();
  const { signal } = (asking = new AbortController());
  try {
    const { columns } = await ask("labels", signal);
    const cells = columns.length ? { columns: [Object.fromEntries(columns.map(({ name, example }) => [name, example]))] } : {};
    const query = { texts: ["A text to label"], ...cells };
    const [prediction] = (await ask("predict", signal, { ...query, count: false })).predictions;
    const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
    const header = find("#token").value ? ' -H "Authorization: Bearer $TEXTCLF_TOKEN"' : "";
    find("#request").textContent = `curl${header} -d ${quoted(JSON.stringify(query))} ${quoted(new URL("predict", location).href)}`;
    const scores = Object.entries(prediction.scores);
    const shown = { ...prediction, scores: Object.fromEntries(scores.slice(0, SCORES_SHOWN)) };
    find("#response").textContent = JSON.stringify({ predictions: [shown] }, null, 2);
    find("#status").textContent = scores.length > SCORES_SHOWN ? `Only ${SCORES_SHOWN} of the scores are shown here.` : "";
    find("#example").hidden = false;
  } catch (error) {
    if (signal.aborted) return;
    find("#status").textContent = error.cause === UNAUTHORISED ? "Type the token to see an example that fits this model." : error.message;
  }
}

find("#token").addEventListener("input", showExample);
showExample();
