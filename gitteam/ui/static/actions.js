// Send a form to gitteam, and show its progress and its outcome.

import { SignedOut, call, element, parse } from "./api.js";
import { commentsToSend, forgetComments, unsentQuestion } from "./comments.js";
import { forgetDraft } from "./drafts.js";

const tray = document.querySelector("#tray");
const SHOWN_FOR = 6000;

// `then` gets the address to go to, if there is one.
export async function onSubmit(event, then) {
  const form = event.target;
  if (!form.dataset.do) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  // Read first: the view goes on changing while a question is open.
  const fields = {};
  for (const [name, value] of new FormData(form)) (fields[name] ??= []).push(value);
  const question = form.dataset.ask ? { question: form.dataset.ask, shown: "" } : unsentQuestion(form);
  if (question && !(await ask(question))) return;
  const comments = form.querySelector("[data-comment-list]") && commentsToSend();
  if (comments) fields.comments = [JSON.stringify(comments.list)];
  const [dialog, slot, startedAt] = [form.closest("dialog"), form.querySelector("[data-outcome]"), location.pathname];
  const toast = addToast(form.dataset.label ?? event.submitter?.textContent ?? "");
  form.ariaBusy = "true";
  dialog?.close();
  slot?.replaceChildren();
  form.closest(".toast")?.remove();

  const outcome = await send(form.dataset.do, fields, toast);
  form.ariaBusy = null;
  if (!outcome) return toast.remove();
  const isStillHere = startedAt === location.pathname && !document.activeElement.matches("textarea:not(:placeholder-shown)");
  if (outcome.ok) {
    if (comments) forgetComments(comments);
    forgetDraft(form);
    finish(toast, "done", outcome.content);
    if (!toast.querySelector("[data-stay]")) setTimeout(() => toast.remove(), SHOWN_FOR);
  } else if (dialog?.isConnected && isStillHere && !document.querySelector("dialog[open]")) {
    toast.remove();
    slot.replaceChildren(element("div", { className: "refusal" }, outcome.content));
    dialog.showModal();
  } else {
    finish(toast, "refusal", outcome.content);
  }
  const leaves = outcome.address && (isStillHere || form.contains(document.activeElement));
  if (outcome.address && !leaves && outcome.address !== "/") {
    toast.append(element("a", { className: "button", href: outcome.address }, "Open"));
  }
  then(leaves ? outcome.address : "");
}

// Returns nothing if the person said no to a further question.
async function send(action, fields, toast) {
  try {
    const response = await call(`/do/${action}`, { method: "POST", body: JSON.stringify(fields) });
    for await (const message of messages(response)) {
      if ("progress" in message) toast.querySelector(".hint").textContent = message.progress;
      else if (!message.ask) return { ...message, content: parse(message.html) };
      else return (await ask(message.ask)) && send(action, { ...fields, agreed: [message.ask.shown] }, toast);
    }
    throw new TypeError();
  } catch (error) {
    const unknown = "The connection to gitteam broke, so it is not known whether this was done. See its terminal.";
    const text = error instanceof SignedOut ? "Nothing was done: this page needs a new address." : error.message;
    return { content: element("p", { className: "headline" }, error instanceof TypeError ? unknown : text) };
  }
}

async function* messages(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let part; !(part = await reader.read()).done; ) {
    const lines = (unread + part.value).split("\n");
    unread = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function ask({ question, shown }) {
  const dialog = document.querySelector("#ask");
  dialog.querySelector("h2").textContent = question;
  dialog.querySelector("p").textContent = shown;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

function addToast(label) {
  const headline = element("p", { className: "headline" }, element("span", { className: "spinner" }), `${label.trim()}…`);
  return tray.appendChild(element("div", { className: "toast busy" }, headline, element("p", { className: "hint" })));
}

function finish(toast, kind, content) {
  const close = element("button", { className: "quiet square", ariaLabel: "Dismiss", onclick: () => toast.remove() }, "×");
  toast.className = `toast ${kind}`;
  toast.replaceChildren(content, close);
}
