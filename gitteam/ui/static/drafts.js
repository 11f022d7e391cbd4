// Keep what is half typed, in case its form leaves the page and comes back. Also edits a plan's list of tasks.

const restored = new WeakSet();

const keyOf = (form) => `gitteam.draft.${form.getAttribute("id")}`;
const fieldsOf = (form) => [...form.querySelectorAll("textarea, select, input:not([type=hidden], [type=checkbox])")];

function save(form) {
  if (!form?.getAttribute("id") || !form.dataset.do) return;
  const entries = form.querySelector("[data-entries]")?.children.length;
  sessionStorage.setItem(keyOf(form), JSON.stringify({ entries, values: fieldsOf(form).map((field) => field.value) }));
}

export function restoreDrafts(root) {
  for (const form of root.querySelectorAll("form[id]")) {
    const draft = !restored.has(form) && JSON.parse(sessionStorage.getItem(keyOf(form)));
    restored.add(form);
    if (!draft) continue;
    form.querySelector("[data-entries]")?.replaceChildren(...Array.from({ length: draft.entries }, () => newEntry(form)));
    fieldsOf(form).forEach((field, position) => (field.value = draft.values[position] ?? field.value));
  }
}

export function forgetDraft(form) {
  sessionStorage.removeItem(keyOf(form));
  form.reset();
}

function newEntry(form) {
  return form.querySelector("template").content.firstElementChild.cloneNode(true);
}

addEventListener("input", (event) => save(event.target.form));
addEventListener("click", ({ target }) => {
  const button = target.closest("[data-add-entry], [data-remove-entry]");
  const form = button?.form;
  if (!form) return;
  if ("removeEntry" in button.dataset) {
    button.closest("li").remove();
    form.querySelector("[data-add-entry]").focus({ preventScroll: true });
  } else {
    form.querySelector("[data-entries]").appendChild(newEntry(form)).querySelector("input").focus();
  }
  save(form);
});
