// Show the view that the address names, and keep it live.

import { onSubmit } from "./actions.js";
import { SignedOut, call, onNewKey, parse, signIn } from "./api.js";
import { placeComments } from "./comments.js";
import { restoreDrafts } from "./drafts.js";
import { onKey } from "./keyboard.js";
import { morph } from "./morph.js";

const view = document.querySelector("#view");
const link = document.querySelector("#link");
const THEME = "gitteam.theme";
const PAUSE = 400;
const RETRY_PAUSE = 2000;

let following = new AbortController();
let shown = { path: "", address: "", title: "gitteam" };

// Show the view, and then again whenever it changes. A later call takes over.
async function follow({ latest = false, arrive = () => {} } = {}) {
  following.abort();
  const { signal } = (following = new AbortController());
  let [isFirst, more] = [true, false];
  while (!signal.aborted) {
    try {
      const answer = await (await call(`/view${viewAddress(latest && isFirst, more)}`, { signal })).json();
      show(answer);
      if (isFirst) arrive();
      isFirst = false;
      await showFrame(signal);
      if ((more = answer.more)) continue;
      if (document.hidden) return;
      await pause(PAUSE);
      await call(`/wait?${new URLSearchParams(answer.watch)}`, { signal });
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof SignedOut) return signOut();
      setLink("lost", "Not connected");
      await pause(RETRY_PAUSE);
    }
  }
}

// A change that is being read stays at its commit, until the person asks for the latest.
function viewAddress(latest, more) {
  const commit = view.querySelector("[data-commit]")?.dataset.commit;
  const pin = commit && !latest && shown.path === location.pathname ? `at=${commit}` : "";
  const query = [location.search.slice(1), pin, more && "more=1"].filter(Boolean).join("&");
  return `${location.pathname}?${query}`;
}

function show(answer) {
  if (answer.html !== shown.html) {
    morph(view, parse(answer.html));
    restoreDrafts(view);
    placeComments();
  }
  shown = { path: location.pathname, address: location.pathname + location.search, ...answer };
  const section = location.pathname.match(/^\/(review|map|timeline)\b/)?.[0] ?? "/";
  for (const tab of document.querySelectorAll("#views a")) tab.ariaCurrent = tab.pathname === section ? "page" : null;
  view.removeAttribute("aria-busy");
  setLink("live", "Live");
  showTimes();
}

async function showFrame(signal) {
  const frame = await (await call("/frame", { signal })).json();
  setText(document.querySelector("#place"), frame.place);
  setText(document.querySelector("#badge"), frame.needs ? `${frame.needs}` : "");
  document.title = `${frame.needs ? `(${frame.needs}) ` : ""}${shown.title} · ${frame.place} · gitteam`;
}

function signOut() {
  view.replaceChildren(document.querySelector("#signed-out").content.cloneNode(true));
  view.removeAttribute("aria-busy");
  for (const part of document.querySelectorAll("#place, #badge, #tray")) part.replaceChildren();
  shown = { path: "", address: "" };
  document.title = "gitteam";
  setLink("", "");
}

function setLink(state, text) {
  if (link.className !== state) link.className = state;
  setText(link, text);
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function showTimes() {
  for (const time of view.querySelectorAll("time[data-ago]")) {
    const seconds = Date.now() / 1000 - time.dataset.ago;
    const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => seconds >= size) ?? [];
    setText(time, size ? `${Math.floor(seconds / size)}${unit} ago` : "now");
  }
}

function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

// `stay` is for a link that changes how this view is shown, and leaves the reader where they are.
export function go(address, { stay = false, latest = false } = {}) {
  history.replaceState({ scroll: scrollY }, "");
  if (address !== location.pathname + location.search) history.pushState(null, "", address);
  view.ariaBusy = "true";
  follow({ latest, arrive: () => stay || (scrollTo(0, 0), view.focus({ preventScroll: true })) });
}

function revisit() {
  const scroll = history.state?.scroll;
  const place = () => document.getElementById(location.hash.slice(1))?.scrollIntoView();
  follow({ arrive: () => (scroll === undefined ? place() : scrollTo(0, scroll)) });
}

function onClick(event) {
  const control = event.target.closest("a[href], [data-open], [data-close], #theme");
  if (!control) return;
  if (control.id === "theme") return switchTheme();
  if (control.dataset.open) return document.getElementById(control.dataset.open).showModal();
  if ("close" in control.dataset) return control.closest("dialog").close();
  const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
  if (!isPlain || control.origin !== location.origin || control.getAttribute("href").startsWith("#")) return;
  event.preventDefault();
  control.closest("dialog")?.close();
  control.closest(".toast")?.remove();
  // A note that offers the latest version has had its answer, wherever that is asked for.
  for (const offer of "latest" in control.dataset ? document.querySelectorAll(".toast [data-latest]") : []) {
    if (offer.pathname === control.pathname) offer.closest(".toast").remove();
  }
  go(control.pathname + control.search, { stay: "stay" in control.dataset, latest: "latest" in control.dataset });
}

function switchTheme() {
  const theme = document.documentElement.dataset.theme;
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(THEME, (document.documentElement.dataset.theme = isDark ? "light" : "dark"));
}

async function onHistory() {
  if (location.hash.startsWith("#code=")) await signIn();
  else if (shown.address === location.pathname + location.search) {
    return history.state && scrollTo(0, history.state.scroll);
  }
  revisit();
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
history.scrollRestoration = "manual";
addEventListener("click", onClick);
addEventListener("submit", (event) => onSubmit(event, (address) => (address ? go(address) : follow())));
addEventListener("keydown", (event) => onKey(event, go));
addEventListener("popstate", onHistory);
addEventListener("scrollend", () => history.replaceState({ scroll: scrollY }, ""));
// A hidden tab asks for nothing, as a browser has only six connections for all its tabs.
document.addEventListener("visibilitychange", () => (document.hidden ? shown.path && following.abort() : follow()));
onNewKey(follow);
setInterval(showTimes, 20_000);
await signIn();
revisit();
