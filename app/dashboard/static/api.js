// The key is traded for a session, which lives in this tab alone. No cookie is involved.

const SESSION = "penchant-session";

export const isSignedIn = () => SESSION in sessionStorage;

export function signOut() {
  sessionStorage.clear();
  dispatchEvent(new HashChangeEvent("hashchange"));
}

export async function signIn(key) {
  if (!/^[ -~]+$/.test(key)) throw new Error("That is not a key.");
  sessionStorage[SESSION] = (await call("POST", "sessions", { credential: key })).token;
}

export async function call(method, path, { query, body, credential } = {}) {
  const pairs = Object.entries(query ?? {}).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const response = await fetch(query ? `${path}?${new URLSearchParams(pairs)}` : path, {
    method,
    headers: { Authorization: `Bearer ${credential ?? sessionStorage[SESSION]}` },
    body: body instanceof Blob ? body : JSON.stringify(body),
    cache: "no-store",
  }).catch(() => {
    throw new Error("The service does not answer.");
  });
  const answer = await response.json().catch(() => null);
  if (response.status === 401 && !credential && isSignedIn()) signOut();
  if (!response.ok) {
    const message = answer?.detail ?? `The service answered with ${response.status}.`;
    throw Object.assign(new Error(message), { status: response.status });
  }
  return answer;
}

export const get = (path, query) => call("GET", path, { query });
export const post = (path, body) => call("POST", path, { body });
export const remove = (path) => call("DELETE", path);

// A browser would take these two for steps in the path, however they are encoded.
export function inPath(id) {
  if (id === "." || id === "..") throw new Error(`A browser cannot ask about the id ${id}; use curl --path-as-is.`);
  return encodeURIComponent(id);
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

// Runs `refresh` now, and then until the page is left. A failure shows until the next success.
export async function poll(page, seconds, refresh) {
  do {
    if (!document.hidden) await refresh().then(() => null, (error) => error).then((error) => page.warn(error, refresh));
    await pause(seconds);
  } while (page.isOpen());
}
