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
const LATE_AFTER = 10_000;

let following = new AbortController();
let shown = { path: "", address: "", title: "gitteam" };

// Show the view, and then again whenever it changes. A later call takes over.
async function follow({ arrive = () => {} } = {}) {
  following.abort();
  const { signal } = (following = new AbortController());
  let [isFirst, more] = [true, false];
  while (!signal.aborted) {
    try {
      const answer = await (await call(`/view${viewAddress(more)}`, { signal })).json();
      show(answer);
      if (isFirst) arrive();
      isFirst = false;
      await showFrame(signal);
      if ((more = answer.more)) continue;
      if (document.hidden) return;
      await pause(PAUSE);
      // A tunnel can die without closing the connection.
      const late = AbortSignal.timeout(answer.watch.seconds * 1000 + LATE_AFTER);
      await call(`/wait?${new URLSearchParams(answer.watch)}`, { signal: AbortSignal.any([signal, late]) });
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof SignedOut) return signOut();
      setLink("lost", "Not connected");
      await pause(RETRY_PAUSE);
    }
  }
}

// A change that is being read stays at its commit, until the person asks for the latest.
function viewAddress(more) {
  const commit = history.state?.commit;
  const query = [location.search.slice(1), commit && `at=${commit}`, more && "more=1"].filter(Boolean).join("&");
  return `${location.pathname}?${query}`;
}

const shownCommit = () => view.querySelector("[data-commit]")?.dataset.commit;

// The history's entry holds the reader's `scroll` and `commit`, so both outlast Back and a restart of gitteam.
function remember(values) {
  const isNew = Object.entries(values).some(([name, value]) => history.state?.[name] !== value);
  if (isNew) history.replaceState({ ...history.state, ...values }, "");
}

function show(answer) {
  if (answer.html !== shown.html) {
    morph(view, parse(answer.html));
    restoreDrafts(view);
    placeComments();
  }
  if (!view.querySelector("#problem")) remember({ commit: shownCommit() });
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
function go(address, { stay = false, latest = false } = {}) {
  rememberScroll();
  if (address !== location.pathname + location.search) history.pushState(null, "", address);
  remember({ commit: !latest && shown.path === location.pathname ? shownCommit() : undefined });
  view.ariaBusy = "true";
  follow({ arrive: () => stay || (scrollTo(0, 0), view.focus({ preventScroll: true }), showPlace()) });
}

const rememberScroll = () => shown.path && remember({ scroll: scrollY });
const showPlace = () => document.getElementById(location.hash.slice(1))?.scrollIntoView();

function revisit() {
  const scroll = history.state?.scroll;
  view.ariaBusy = "true";
  follow({ arrive: () => (scroll === undefined ? showPlace() : scrollTo(0, scroll)) });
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
  go(control.pathname + control.search + control.hash, { stay: "stay" in control.dataset, latest: "latest" in control.dataset });
}

function switchTheme() {
  const theme = document.documentElement.dataset.theme;
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(THEME, (document.documentElement.dataset.theme = isDark ? "light" : "dark"));
}

async function onHistory() {
  if (location.hash.startsWith("#code=")) await signIn();
  else if (shown.address === location.pathname + location.search && !view.ariaBusy) {
    remember({ commit: shownCommit() });
    if (history.state?.scroll !== undefined) scrollTo(0, history.state.scroll);
    return;
  }
  revisit();
}

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
history.scrollRestoration = "manual";
addEventListener("click", onClick);
addEventListener("submit", (event) => onSubmit(event, (address) => (address ? go(address) : follow())));
addEventListener("keydown", (event) => onKey(event, go));
addEventListener("popstate", onHistory);
addEventListener("scrollend", rememberScroll);
// A hidden tab asks for nothing, as a browser has only six connections for all its tabs.
document.addEventListener("visibilitychange", () => (document.hidden ? shown.path && following.abort() : follow()));
// Whoever comes back from an editor may have changed a worktree, which nothing reports.
addEventListener("focus", () => shown.path && !view.ariaBusy && follow());
onNewKey(revisit);
setInterval(showTimes, 20_000);
// A reload asks for the latest.
remember({ commit: undefined });
await signIn();
revisit();
