// Make the page match new HTML by changing as little as possible, so that scroll, focus and typing stay.
//
// data-own: the scripts fill it. data-added: the scripts put it there. data-frozen: it is never updated.
// data-version: it is unchanged while that is.

const KEPT_ATTRIBUTES = ["open", "aria-busy"];

export function morph(root, fresh) {
  const focused = document.activeElement;
  const following = [...root.querySelectorAll("[data-follow]")].filter(isAtEnd);
  const known = new Set(root.querySelectorAll("[data-follow]"));
  morphChildren(root, fresh);
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  for (const log of root.querySelectorAll("[data-follow]")) {
    if (following.includes(log) || !known.has(log)) log.scrollTop = log.scrollHeight;
  }
}

function isAtEnd(log) {
  return log.scrollHeight - log.scrollTop - log.clientHeight < 8;
}

// A form's own `id` is hidden by a field of that name.
function idOf(node) {
  return node.getAttribute?.("id") ?? "";
}

function morphChildren(parent, fresh) {
  const old = [...parent.childNodes].filter((node) => !node.hasAttribute?.("data-added"));
  const byId = new Map(old.filter(idOf).map((node) => [idOf(node), node]));
  const byName = Map.groupBy(old.filter((node) => !idOf(node)).reverse(), kindOf);
  const pairs = [...fresh.childNodes].map((node) => {
    const match = idOf(node) ? byId.get(idOf(node)) : byName.get(kindOf(node))?.pop();
    byId.delete(idOf(node));
    return [match?.nodeName === node.nodeName ? match : null, node];
  });
  const kept = new Set(pairs.map(([match]) => match));
  for (const node of old) if (!kept.has(node)) node.remove();
  // Only elements hold focus and scroll, so text is what gets moved out of their way.
  const staying = old.filter((node) => kept.has(node) && node.nodeType === Node.ELEMENT_NODE);
  let cursor = parent.firstChild;
  let next = 0;
  const placed = new Set();
  for (const [match, node] of pairs) {
    while (placed.has(staying[next])) next++;
    while (cursor?.hasAttribute?.("data-added")) cursor = cursor.nextSibling;
    if (match && (match === cursor || match === staying[next])) cursor = match.nextSibling;
    else parent.insertBefore(match ?? node, cursor);
    placed.add(match);
    if (match) morphNode(match, node);
  }
}

// A button must never turn into another action's under the pointer.
function kindOf(node) {
  return `${node.nodeName} ${node.getAttribute?.("data-do") ?? ""} ${node.getAttribute?.("name") ?? ""}`;
}

function morphNode(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  const version = fresh.getAttribute("data-version");
  if (node.hasAttribute("data-frozen") || (version && version === node.getAttribute("data-version"))) return;
  if (node.isEqualNode(fresh)) return;
  for (const { name } of [...node.attributes]) {
    if (!fresh.hasAttribute(name) && !KEPT_ATTRIBUTES.includes(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value && !KEPT_ATTRIBUTES.includes(name)) node.setAttribute(name, value);
  }
  if (node.matches("[data-own], textarea, time")) return;
  // Plain text has nothing to keep, which matters when thousands of lines get their colours.
  if (fresh.firstElementChild && !node.firstElementChild) node.replaceChildren(...fresh.childNodes);
  else morphChildren(node, fresh);
}
