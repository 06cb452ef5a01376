// Sends the page's state to the server, and shows what comes back. No number is read here.

const TYPING_PAUSE_MS = 100;
const HEARTBEAT_MS = 2000;
const LARGEST_FILE = 1_000_000;
const STOPPED =
  "The explorer has stopped, so this page no longer follows your answers. " +
  "Run nevisim explore again, and open the new address.";

const byId = (id) => document.getElementById(id);
const all = (selector) => document.querySelectorAll(selector);
const panel = byId("panel");
const blank = () => ({ tables: {}, typed: {}, tab: "outcomes", place: {} });

// A reload keeps the state of this history entry, which no other page or server can read.
let state = history.state ?? blank();
let upload = null;
let lastTyped = null; // this box keeps its own spelling, so that typing is not disturbed
let jumpToLesion = false;
let timer;
let waiting = false;
let changes = 0;

function changed(pause = 0) {
  changes += 1;
  history.replaceState(state, "");
  panel.ariaBusy = true;
  clearTimeout(timer);
  timer = setTimeout(update, pause);
}

// One request at a time. An answer that was overtaken is dropped, and the newer state is sent.
async function update() {
  if (waiting) return;
  waiting = true;
  const sent = changes;
  try {
    const response = await fetch("view", { method: "POST", body: JSON.stringify({ ...state, upload }) });
    const answer = await (response.ok ? response.json() : response.text());
    if (sent === changes) (response.ok ? show : refused)(answer);
  } catch (error) {
    await heartbeat();
    if (!byId("controls").disabled) refused(error.message);
  }
  waiting = false;
  if (sent !== changes) update();
}

function refused(reason) {
  upload = null;
  byId("trouble").textContent = `The outcomes could not be worked out. ${reason}`;
  panel.replaceChildren();
  panel.ariaBusy = false;
}

function show({ tables, values, hints, messages, html, place }) {
  const typed = Object.fromEntries(Object.entries(state.typed).filter(([id]) => id in messages));
  state = { ...state, tables, typed, place };
  upload = null;
  history.replaceState(state, "");

  for (const [id, value] of Object.entries(values)) {
    if (id !== lastTyped) byId(id).value = typed[id] ?? value;
  }
  for (const [id, hint] of Object.entries(hints)) byId(`${id}_hint`).textContent = hint;
  for (const box of all(".entry, [type=file]")) {
    const message = byId(`${box.id}_message`);
    const text = messages[box.id] ?? "";
    if (message.textContent !== text) message.textContent = text;
    box.ariaInvalid = Boolean(text);
  }
  byId("refused").hidden = !Object.keys(messages).length;
  byId("trouble").textContent = "";
  if (lastTyped !== "who") byId("who").value = place.who ?? "";
  byId("everything").checked = place.everything;
  byId("chooser").hidden = state.tab !== "patient";
  for (const tab of all("[role=tab]")) tab.ariaSelected = tab.dataset.tab === state.tab;

  const focused = document.activeElement?.id;
  panel.innerHTML = html;
  panel.setAttribute("aria-labelledby", `${state.tab}_tab`);
  const query = new URLSearchParams({ state: JSON.stringify({ tables }) });
  for (const link of all("[data-file]")) link.href = `download/${link.dataset.file}?${query}`;
  if (jumpToLesion) (byId("parting") ?? byId("lesion_title"))?.focus();
  else if (focused) byId(focused)?.focus({ preventScroll: true });
  jumpToLesion = false;
  panel.ariaBusy = false;
}

async function heartbeat() {
  const alive = await fetch("alive").then((response) => response.ok, () => false);
  const wasStopped = byId("controls").disabled;
  byId("controls").disabled = !alive;
  if (!alive && !wasStopped) byId("trouble").textContent = STOPPED;
  if (alive && wasStopped) changed();
}

async function load(input) {
  const [file] = input.files;
  input.value = ""; // so that the same file can be chosen again
  if (file.size > LARGEST_FILE) {
    byId(`${input.id}_message`).textContent = `${file.name} was not loaded. It is too large for a reward table.`;
    return;
  }
  const bytes = new Uint8Array(await file.arrayBuffer());
  const content = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  upload = { side: input.dataset.side, name: file.name, content };
  lastTyped = null;
  changed();
}

document.addEventListener("input", ({ target }) => {
  if (target.matches(".entry")) {
    delete state.typed[target.id]; // entries are applied in the order of typing
    state.typed[target.id] = target.value;
  } else if (target.id === "who") {
    state.place = { ...state.place, who: target.value, lesion: null };
  } else if (target.id === "everything") {
    state.place.everything = target.checked;
  } else return;
  lastTyped = target.id;
  changed(TYPING_PAUSE_MS);
});

document.addEventListener("change", ({ target }) => {
  if (target.type === "file" && target.files.length) load(target);
});

document.addEventListener("click", ({ target }) => {
  const chosen = target.closest("[data-tab], [data-page], [data-step], [data-open], #restart");
  if (!chosen || byId("controls").disabled) return;
  const { tab, page, step, open } = chosen.dataset;
  if (tab) state.tab = tab;
  else if (page) state.place.page = Number(page);
  else if (step) state.place.step = step;
  else if (open) {
    state = { ...state, tab: "patient", place: { ...state.place, ...JSON.parse(open) } };
    jumpToLesion = true;
  } else state = blank();
  lastTyped = null;
  changed();
});

async function keepWatch() {
  await heartbeat();
  setTimeout(keepWatch, HEARTBEAT_MS);
}

changed();
keepWatch();
