// Requests to spkd's API, with the token from the page's address.

// The daemon serves the page at /dashboard/#TOKEN, and `spkd dashboard` at /TOKEN/.
const folder = location.pathname.split("/").at(-2);
export const isServedByDaemon = folder === "dashboard";
const token = encodeURIComponent(isServedByDaemon ? location.hash.slice(1) : folder);
addEventListener("hashchange", () => location.reload());

export const NO_ANSWER = "no answer came, so it is not known whether this was done";
export const NO_TOKEN = isServedByDaemon
  ? "this page needs a token: make one with `spkd token add NAME --manage`, and put it after a # in the address"
  : "this address has expired: open the one that `spkd dashboard` printed last";

function address(path, query = {}) {
  const url = new URL(`../v1/${path.map(encodeURIComponent).join("/")}`, location.href);
  url.search = new URLSearchParams(query);
  return url;
}

// Resolves to the answer's value. A refusal rejects, with its `code`.
export async function call(method, path, { query, body, signal } = {}) {
  const headers = { Authorization: `Bearer ${token}` };
  let response, value;
  try {
    response = await fetch(address(path, query), { method, headers, body, signal });
    value = response.status === 204 ? null : await response.json();
  } catch {
    throw new Error(NO_ANSWER);
  }
  if (!response.ok) throw Object.assign(new Error(value.reason), { code: value.code });
  return value;
}

// A browser does not say why a WebSocket was refused, so ask again over HTTP.
export const isTokenRefused = () => call("GET", ["token"]).then(() => false, ({ code }) => code === "unauthorized");

export function openSocket(path, query) {
  return new WebSocket(address(path, query).href.replace(/^http/, "ws"), ["spkd", `bearer.${token}`]);
}
