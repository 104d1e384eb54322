// The server. Every request carries the token from the page's address.

const token = new URLSearchParams(location.search).get("token");

export class Failure extends Error {
  constructor(status, message, code = null) {
    super(message);
    Object.assign(this, { status, code });
  }
}

export function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return send(`${path}?${new URLSearchParams(given)}`, {});
}

export function post(path, body) {
  return send(path, { method: "POST", body: JSON.stringify(body) });
}

async function send(path, options) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  let response, text;
  try {
    response = await fetch(`/api/${path}`, { ...options, headers });
    text = await response.text();
  } catch {
    throw new Failure(0, "crossward is not answering. Start it again with the same --db, and open its new address.");
  }
  const answer = response.headers.get("Content-Type") === "application/json" ? JSON.parse(text) : { message: text };
  if (!response.ok) throw new Failure(response.status, answer.message, answer.code);
  return answer;
}
