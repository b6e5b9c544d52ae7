// How the server's own pages call it. Each has a field for the token.
const [UNAUTHORISED, TOO_LARGE, MALFORMED] = [401, 413, 422];
const [SECONDS, SECONDS_TO_EXPLAIN] = [30, 120];
const PROBLEMS = {
  [UNAUTHORISED]: "The token is missing or wrong. Type it into its field.",
  403: "The server does not answer to this address. Start it with serve.allowed_hosts=NAME.",
  408: "The text did not reach the server in time. Try again.",
  [TOO_LARGE]: "This text is longer than the server accepts. Try a part of it.",
  503: "The server is busy. Try again in a few seconds.",
};

// Returns the answer's content, with the hash of the model that gave it.
async function ask(route, signal, query) {
  const token = find("#token").value.trim();
  if (/[^ -~]/.test(token)) throw new Error(PROBLEMS[UNAUTHORISED], { cause: UNAUTHORISED });
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const post = query && { method: "POST", body: JSON.stringify(query) };
  const seconds = query?.explain ? SECONDS_TO_EXPLAIN : SECONDS;
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), 1000 * seconds);
  let response, content;
  try {
    const options = { headers, cache: "no-store", signal: AbortSignal.any([signal, late.signal]) };
    response = await fetch(route, { ...options, ...post });
    content = await response.json().catch((error) => (response.ok ? Promise.reject(error) : {}));
  } catch {
    const lost = "The server cannot be reached. Check that it is still running.";
    throw new Error(late.signal.aborted ? `The server did not answer in ${seconds} seconds. Try again.` : lost);
  } finally {
    clearTimeout(timer);
  }
  if (response.ok) return { ...content, model_sha256: content.model_sha256 ?? response.headers.get("Model-SHA256") };
  if (response.status === UNAUTHORISED) find("#token").hidden = false;
  const problem = PROBLEMS[response.status] ?? content.detail ?? `The server could not answer (status ${response.status}).`;
  throw new Error(problem, { cause: response.status });
}
