// Comments on lines. They wait in this browser until they are sent, all in one rejection.

import { element } from "./api.js";

const rows = new Map();

const review = () => document.querySelector("[data-commit]");
const storeOf = (root) => `gitteam.comments.${root.dataset.task}`;
const read = (store) => JSON.parse(localStorage.getItem(store)) ?? [];

function edit(store, change) {
  const comments = change(read(store));
  if (comments.length) localStorage.setItem(store, JSON.stringify(comments));
  else localStorage.removeItem(store);
  placeComments();
}

export function commentOn(cell) {
  const root = review();
  if (!root) return;
  const [side, line] = cell.dataset.at.split(":");
  const place = { path: cell.closest("[data-path]").dataset.path, side, line: Number(line), quote: cell.textContent };
  const id = [place.path, cell.dataset.at, root.dataset.commit].join(" ");
  const isHere = (one) => one.id === id || rows.get(one.id)?.cell === cell;
  edit(storeOf(root), (all) => (all.some(isHere) ? all : [...all, { id, ...place, text: "" }]));
  rows.get(read(storeOf(root)).find(isHere).id).querySelector("textarea").focus();
}

export function commentsToSend() {
  const store = storeOf(review());
  const list = read(store).filter((comment) => comment.text.trim());
  return { store, list: list.map((one) => ({ ...one, line: lineOf(cellOf(one)) || one.line })) };
}

// What to ask before work is let through, as its comments would then never be sent.
export function unsentQuestion(form) {
  const letsThrough = review()?.contains(form) && ["approve", "override", "land", "pr"].includes(form.dataset.do);
  const list = letsThrough ? commentsToSend().list : [];
  const lines = list.map(({ path, line, text }) => `${path}:${line}: ${text}`);
  const question = `Go on without sending your ${list.length > 1 ? `${list.length} comments` : "comment"}?`;
  return list.length ? { question, shown: `${lines.join("\n")}\n\nOnly Request changes sends comments.` } : null;
}

// One that was edited while they were on their way is kept.
export function forgetComments({ store, list }) {
  const wasSent = (comment) => list.some(({ id, text }) => id === comment.id && text === comment.text);
  edit(store, (all) => all.filter((comment) => comment.text.trim() && !wasSent(comment)));
}

// Put each comment under its line. One whose line is not shown stays in the list of those to send.
export function placeComments() {
  const root = review();
  const comments = root ? read(storeOf(root)) : [];
  for (const [id, row] of rows) {
    if (!comments.some((comment) => comment.id === id) && rows.delete(id)) row.remove();
  }
  for (const comment of comments) {
    const row = rows.get(comment.id) ?? rows.set(comment.id, newRow(storeOf(root), comment)).get(comment.id);
    const [cell, box] = [(row.cell = cellOf(comment)), row.querySelector("textarea")];
    if (box.value !== comment.text) box.value = comment.text;
    if (!cell) row.remove();
    else if (lineAbove(row) !== cell.parentElement) cell.parentElement.after(row);
    row.firstChild.colSpan = cell?.closest(".is-split") ? 4 : 3;
  }
  if (root) list(root, comments.filter((comment) => comment.text.trim()));
}

function lineAbove(row) {
  let above = row.previousElementSibling;
  while (above?.hasAttribute("data-added")) above = above.previousElementSibling;
  return above;
}

const lineOf = (cell) => Number(cell?.dataset.at.slice(4));

// The line may have moved in a later commit. It is found again if no other has its text.
function cellOf({ path, side, line, quote }) {
  const file = review().querySelector(`[data-path="${CSS.escape(path)}"]`);
  const exact = file?.querySelector(`[data-at="${side}:${line}"]`);
  if (exact?.textContent === quote) return exact;
  const alike = [...(file?.querySelectorAll(`[data-at^="${side}:"]`) ?? [])].filter((cell) => cell.textContent === quote);
  return alike.length === 1 ? alike[0] : undefined;
}

function newRow(store, { id, path, line }) {
  const remove = () => edit(store, (all) => all.filter((one) => one.id !== id));
  const box = element("textarea", { rows: 2, placeholder: "What should change here?", ariaLabel: `Comment on line ${line} of ${path}` });
  const leave = () => {
    const cell = row.cell;
    if (!box.value.trim()) remove();
    Object.assign(cell, { tabIndex: -1 }).focus({ preventScroll: true });
  };
  box.oninput = () => edit(store, (all) => all.map((one) => (one.id === id ? { ...one, text: box.value } : one)));
  box.onkeydown = (event) => {
    if (event.key !== "Escape" && !(event.key === "Enter" && (event.ctrlKey || event.metaKey))) return;
    event.preventDefault();
    event.stopPropagation();
    leave();
  };
  const discard = element("button", { className: "quiet", onclick: () => ((box.value = ""), leave()) }, "Discard");
  const head = element("p", { className: "line" }, element("b", {}, "You"), element("span", { className: "soft" }, "not sent yet"), discard);
  const row = element("tr", { className: "note" }, element("td", {}, element("div", { className: "remark own" }, head, box)));
  row.dataset.added = "";
  return row;
}

function list(root, comments) {
  root.querySelector("[data-comment-count]").textContent = comments.length || "";
  const items = comments.map(({ id, path, line, text }) => {
    const remove = () => edit(storeOf(root), (all) => all.filter((one) => one.id !== id));
    const cell = rows.get(id).cell;
    const head = element("p", { className: "line" }, element("code", {}, `${path}:${lineOf(cell) || line}`));
    if (!cell) head.append(element("span", { className: "soft" }, "its line is not among those shown"));
    head.append(element("button", { type: "button", className: "quiet", onclick: remove }, "Discard"));
    return element("li", { className: "remark own" }, head, element("p", { className: "words" }, text));
  });
  const none = element("p", { className: "soft" }, "To comment on a line, close this and click the line's number.");
  root.querySelector("[data-comment-list]").replaceChildren(items.length ? element("ul", { className: "plain" }, ...items) : none);
}

addEventListener("click", ({ target }) => {
  const number = target.closest(".lines td.n");
  const cells = [...(number?.parentElement.querySelectorAll("[data-at]") ?? [])];
  const cell = cells.find((one) => one.cellIndex > number.cellIndex);
  if (cell) commentOn(cell);
});
addEventListener("storage", placeComments);
