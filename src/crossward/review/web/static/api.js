// The server. Every request carries the token from the page's address.

const token = new URLSearchParams(location.search).get("token");
const SAVE_SECONDS = 15;
const READ_SECONDS = 120; // A model may take long over a long note.

export class Failure extends Error {
  constructor(status, message, code = null) {
    super(message);
    Object.assign(this, { status, code });
  }
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return send(`${path}?${new URLSearchParams(given)}`, {}, READ_SECONDS);
}

export function post(path, body) {
  return send(path, { method: "POST", body: JSON.stringify(body) }, SAVE_SECONDS);
}

async function send(path, options, seconds) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const request = new AbortController();
  const timer = setTimeout(() => request.abort(), 1000 * seconds);
  let response, text;
  try {
    response = await fetch(`/api/${path}`, { ...options, headers, signal: request.signal });
    text = await response.text();
  } catch {
    const late = `crossward gave no answer in ${seconds} seconds. If it carries the request out after all, the page will show that when you continue.`;
    const gone = "crossward is not answering. Start it again with the same --db, and open its new address.";
    throw new Failure(0, request.signal.aborted ? late : gone);
  } finally {
    clearTimeout(timer);
  }
  const answer = response.headers.get("Content-Type") === "application/json" ? JSON.parse(text) : { message: text };
  if (!response.ok) throw new Failure(response.status, answer.message, answer.code);
  return answer;
}
