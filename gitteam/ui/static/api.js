// Talk to gitteam. The key is kept for this origin alone, port included, and travels only in a header.

const KEY = "gitteam.key";
const policy = globalThis.trustedTypes?.createPolicy("view", { createHTML: (html) => html });

export class SignedOut extends Error {}

export async function call(path, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(KEY) ?? ""}` };
  const response = await fetch(`/api${path}`, { ...options, headers });
  if (response.status === 401) throw new SignedOut();
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// Trade the code in the address for a key, and take it out of the address.
export async function signIn() {
  const code = location.hash.match(/^#code=(.*)/)?.[1];
  if (code === undefined) return;
  history.replaceState(null, "", location.pathname + location.search);
  try {
    localStorage.setItem(KEY, await (await call("/key", { method: "POST", body: code })).text());
  } catch {
    // The key from an earlier address may still be good. If not, the next call says so.
  }
}

export function onNewKey(then) {
  addEventListener("storage", (event) => event.key === KEY && then());
}

// The one place where text becomes markup: what gitteam's templates made.
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = policy ? policy.createHTML(html) : html;
  return template.content;
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
