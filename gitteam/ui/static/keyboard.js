// Shortcuts. None of them decides anything.

import { commentOn } from "./comments.js";

const VIEWS = { t: "/", r: "/review", m: "/map", l: "/timeline" };
let previous = "";

export function onKey(event, go) {
  const { key, target } = event;
  const before = previous;
  previous = "";
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.matches("textarea")) return target.form?.requestSubmit();
  if (event.ctrlKey || event.metaKey || event.altKey || target.closest("input, textarea, select, dialog")) return;
  const inLines = target.closest(".lines") && !target.matches("button");
  const step = { j: 1, k: -1, ...(inLines && { ArrowDown: 1, ArrowUp: -1 }) }[key];
  if (before === "g" && key in VIEWS) go(VIEWS[key]);
  else if (key === "?") document.querySelector("#keys").showModal();
  else if (key === "n" || key === "p") move(".file summary", key === "n" ? 1 : -1, "start");
  else if (step) move("details[open] > .lines :is([data-at], .gap a)", step, "nearest");
  else if (key === "Enter" && target.matches("[data-at]")) commentOn(target);
  else return void (previous = key);
  event.preventDefault();
}

// Focus the next or the previous of some elements: from the focus if that is among the files, else from the window's top.
function move(selector, step, block) {
  const all = [...document.querySelectorAll(selector)];
  const from = document.activeElement.closest(".file") && document.activeElement;
  const side = step > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const fits = (one) => (from ? from.compareDocumentPosition(one) & side : one.getBoundingClientRect().top > 90);
  const next = from && step < 0 ? all.findLast(fits) : all.find(fits);
  if (!next) return;
  if (next.matches("td")) next.tabIndex = -1;
  next.focus({ preventScroll: true });
  (next.closest(".lines") ? next : next.closest(".file")).scrollIntoView({ block });
}
