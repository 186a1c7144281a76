// Keeps a page current by fetching it again, and adds the keys. Every page works without this.
"use strict";

const INTERVAL = 2000;
const PATIENCE = 15000;
const BANNER_LIFETIME = 8000;
const main = document.getElementById("main");
const byId = (id) => document.getElementById(id);

// Patching. Nodes are kept wherever they can be, and focus, selection and scrolling with them.

function isSelected(node) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(node, true);
}

const isHeld = (node) => node.contains(document.activeElement) || isSelected(node);
const keyOf = (node) => (node.nodeType === Node.ELEMENT_NODE && node.getAttribute("id")) || "";

function patch(node, wanted) {
  // The script owns these, and the server knows nothing of what is selected.
  if (["act", "pick-page"].includes(keyOf(node))) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== wanted.data && !isSelected(node)) node.data = wanted.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patchChildren(node, wanted);
}

function patchChildren(parent, wanted) {
  const spare = new Map();
  const kindOf = (node) => `${node.nodeName}#${keyOf(node)}`;
  for (const child of parent.childNodes) {
    if (!spare.has(kindOf(child))) spare.set(kindOf(child), []);
    spare.get(kindOf(child)).push(child);
  }
  const children = [...wanted.childNodes].map((child) => {
    const kept = spare.get(kindOf(child))?.shift();
    if (kept && !kept.isEqualNode(child)) patch(kept, child);
    return kept ?? child;
  });
  for (const gone of [...spare.values()].flat()) gone.remove();
  // Moving a node blurs it, so the others move around one that is held.
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next || (child.parentNode === parent && isHeld(child))) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

// Refreshing.

let timer;
let request;
let updated = new Date();

function showConnection(isLost) {
  byId("pulse").textContent = isLost ? "Offline" : "Live";
  byId("pulse").classList.toggle("lost", isLost);
  document.body.classList.toggle("stale", isLost);
  if (isLost && byId("lost").hidden) {
    byId("lost").textContent =
      `The connection is lost. This is how things stood at ${updated.toLocaleTimeString()}. Trying again…`;
  }
  byId("lost").hidden = !isLost;
}

async function refresh() {
  clearTimeout(timer);
  request?.abort();
  if (document.hidden) return;
  const own = (request = new AbortController());
  const deadline = setTimeout(() => own.abort(), PATIENCE);
  try {
    const response = await fetch(location.pathname + location.search, { signal: own.signal });
    // The session has ended, or the server is deleted.
    if (response.status === 401 || response.status === 404) return location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (own !== request) return;
    // A machine that was unregistered has become a Server.
    if (response.redirected) return location.replace(response.url);
    patchChildren(main, page.getElementById("main"));
    document.title = page.title;
    showSelection();
    updated = new Date();
    showConnection(false);
  } catch {
    if (own !== request || document.hidden) return;
    showConnection(true);
  } finally {
    clearTimeout(deadline);
  }
  timer = setTimeout(refresh, INTERVAL);
}

function setParameters(change) {
  const url = new URL(location);
  change(url.searchParams);
  history.replaceState(null, "", url);
}

function search() {
  const text = byId("search").value;
  setParameters((parameters) => {
    parameters.delete("page");
    if (text) parameters.set("q", text);
    else parameters.delete("q");
  });
  refresh();
}

function showAddress() {
  if (byId("search")) byId("search").value = new URLSearchParams(location.search).get("q") ?? "";
  return refresh();
}

// Selecting. A box keeps its tick through a refresh, since that is no attribute.

const rowBoxes = () => [...main.querySelectorAll("input[name=server]")];

function showSelection() {
  if (!byId("selection")) return;
  const ticked = rowBoxes().filter((box) => box.checked).length;
  const takesAll = byId("pick-all").checked;
  byId("pick-page").hidden = false;
  byId("pick-page").checked = ticked === rowBoxes().length;
  byId("act").disabled = !takesAll && ticked === 0;
  if (takesAll) byId("act").textContent = "Apply to all…";
  else byId("act").textContent = `Apply to ${ticked || "the"} selected…`;
}

function select({ target }) {
  if (target.id === "pick-page" || target.id === "pick-all") {
    for (const box of rowBoxes()) box.checked = target.checked;
  }
  // Unticking one row must not leave it among all that match.
  if (target.type === "checkbox" && !target.checked) byId("pick-all").checked = false;
  showSelection();
}

if (main.hasAttribute("data-live")) {
  let typing;
  showSelection();
  main.addEventListener("change", select);
  setTimeout(() => byId("done")?.remove(), BANNER_LIFETIME);
  setParameters((parameters) => parameters.delete("done"));
  showConnection(false);
  timer = setTimeout(refresh, INTERVAL);
  document.addEventListener("visibilitychange", refresh);
  addEventListener("popstate", showAddress);
  main.addEventListener("input", (event) => {
    if (event.target.id !== "search") return;
    clearTimeout(typing);
    typing = setTimeout(search, 120);
  });
  byId("find")?.addEventListener("submit", (event) => {
    event.preventDefault();
    search();
  });
  // Filters, sorting and paging stay on the page, so that the keyboard keeps its place.
  main.addEventListener("click", async (event) => {
    const link = event.target.closest("a[href]");
    const isPlain = !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey);
    if (!isPlain || link?.pathname !== location.pathname || link.hash) return;
    event.preventDefault();
    history.pushState(null, "", link.href);
    await showAddress();
    if (link.rel) link.closest("section").scrollIntoView();
  });
}

// Keys.

function step(by) {
  const rows = [...main.querySelectorAll("[data-row]")];
  const row = document.activeElement.closest("tr, li")?.querySelector("[data-row]");
  rows[Math.max(0, rows.indexOf(row) + by)]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const isTyping = event.target.matches("input:not([type=checkbox]), select");
  const isOnRow = event.target.matches("[data-row]");
  const cancel = document.querySelector("[data-cancel]");
  if (event.key === "Escape" && cancel) cancel.click();
  else if (event.key === "ArrowDown" && (isOnRow || event.target.id === "search")) step(1);
  else if (event.key === "ArrowUp" && isOnRow) step(-1);
  else if (isTyping) return;
  else if (event.key === "j") step(1);
  else if (event.key === "k") step(-1);
  else if (event.key === "x" && isOnRow) event.target.closest("tr")?.querySelector("input[name=server]")?.click();
  else if (event.key === "/" && byId("search")) {
    byId("search").focus();
    byId("search").select();
  } else return;
  event.preventDefault();
});

// A second click would be refused as stale, and hide that the first was carried out.
let isSending = false;
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (isSending) event.preventDefault();
  isSending = true;
  document.body.classList.add("sending");
});
addEventListener("pageshow", () => {
  isSending = false;
  document.body.classList.remove("sending");
});
