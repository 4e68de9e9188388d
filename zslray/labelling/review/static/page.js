// Only cards, count bars and the legend are set as HTML: the server has escaped them.
const $ = (id) => document.getElementById(id);
const NONE = "(none)";
const PURPOSES = {
  suggest: "These answers teach the model most. Fifty go a long way.",
  audit: "These samples are drawn at random, to measure the accuracy and the counts. " +
    "Answer each one, the easy ones too. A hundred make a good audit.",
  browse: "The least sure come first. Open a sample to change it, with the arrows and Enter.",
};

const SCREEN = 18;

// A reload keeps these. They are stored only meanwhile, so a duplicated tab starts afresh.
const kept = JSON.parse(sessionStorage.getItem(location.pathname)) ?? {};
sessionStorage.removeItem(location.pathname);
let { tab = `${Math.random()}`, mode = "suggest", history = [], skips = {} } = kept;
// A class is browsed in the order that it first had, or a refit would make some samples miss their turn.
let { screen = { name: null, rows: [], start: 0, samples: [] } } = kept;
onpagehide = () => sessionStorage.setItem(location.pathname, JSON.stringify({ tab, mode, history, skips, screen }));

let state = { classes: [], counts: [] };
let asked = null; // The sample that the number keys answer.
let polling = null;

const titleOf = (name) => (name === NONE ? "None of these" : name);
const query = (key, values) => new URLSearchParams(values.map((value) => [key, value]));

async function request(path, body) {
  const options = { headers: { Tab: tab }, ...(body && { method: "POST", body: JSON.stringify(body) }) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("zslray review has ended. Run it again: every earlier answer is stored.");
  });
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type") === "application/json";
  const isPlain = response.headers.get("Content-Type")?.startsWith("text/plain");
  const text = isJson ? (await response.json()).error : isPlain ? await response.text() : response.statusText;
  throw Object.assign(new Error(text), { isConflict: response.status === 409 });
}

const call = async (path, body) => (await request(path, body)).json();
const samplesOf = (rows, size) => call(`samples/${size}?${query("row", rows)}`);

function say(text = "", isFault = false) {
  $("message").textContent = text;
  $("message").className = isFault ? "doubt" : "";
}

// One at a time, and in order.
let working = Promise.resolve();
function act(action) {
  working = working.then(action).catch((error) => say(error.message, true));
}

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function choice(key, text, name, detail = "") {
  const button = element("button", "");
  button.append(...(key ? [element("kbd", key)] : []), element("span", text), element("small", detail));
  button.dataset.key = key;
  button.onclick = () => {
    // A second key, pressed before the next question shows, must not answer that one unseen.
    const sample = asked;
    act(() => sample && sample === asked && answer(name));
  };
  return button;
}

async function update() {
  const before = state;
  state = await call("state");
  document.title = $("title").textContent = state.title;
  document.body.classList.toggle("fitting", state.fitting);
  const { accuracy } = state;
  $("accuracy").textContent = accuracy
    ? `${accuracy.value.toFixed(0)}% right (${accuracy.low.toFixed(0)} to ${accuracy.high.toFixed(0)})`
    : "Audit to learn the accuracy";
  const [answered, samples] = [state.answered, state.samples].map((n) => n.toLocaleString("en"));
  $("progress").textContent = `${answered} of ${samples} answered, ${state.audited} at random.` +
    (state.uncounted ? ` ${state.uncounted} more count once you answer those that you skipped: press a.` : "");
  $("notes").replaceChildren(...state.notes.map((note) => element("p", note)));
  $("undo").disabled = !history.length;
  $("legend").innerHTML = state.legend;
  if (JSON.stringify(before.counts) !== JSON.stringify(state.counts)) {
    $("counts").replaceChildren(...state.counts.map(([name, bar]) => {
      const button = Object.assign(element("button", ""), { className: "tally", innerHTML: bar });
      button.dataset.name = name;
      button.onclick = () => act(() => browse(name));
      return button;
    }));
    markClass();
  }
  if (state.fault) say(state.fault, true);
  if (before.fit !== state.fit) act(() => redraw());
  clearTimeout(polling);
  polling = setTimeout(refresh, state.fitting ? 400 : 5000);
}

function refresh() {
  update().catch((error) => say(error.message, true));
}

function markClass() {
  for (const button of $("counts").children) {
    button.ariaCurrent = mode === "browse" && button.dataset.name === screen.name;
  }
}

function enter(newMode) {
  mode = newMode;
  for (const id in PURPOSES) $(id).ariaCurrent = id === mode;
  $("purpose").textContent = PURPOSES[mode];
  markClass();
}

function show(sample) {
  asked = sample;
  $("question").hidden = !sample;
  $("class").hidden = Boolean(sample) || mode !== "browse";
  if (!sample) return;
  $("sample").innerHTML = sample.card;
  toTop();
  const detail = (name, chance) =>
    sample.answered ? (name === sample.class ? "✓" : "") : chance ? `${Math.round(100 * chance)}%` : "";
  $("choices").replaceChildren(
    ...sample.choices.map(([name, chance], at) => choice(`${at + 1}`, name, name, detail(name, chance))),
    choice("0", titleOf(NONE), NONE, detail(NONE)),
    ...(sample.answered ? [choice("x", "Take the answer back", null)] : []),
  );
  const [key, text] = mode === "browse" ? ["Esc", "Back"] : ["s", "Skip: I can't tell"];
  $("leave").replaceChildren(element("kbd", key), text);
  $("search").value = "";
  $("search").blur();
  $("matches").replaceChildren();
}

function toTop() {
  for (const scrolled of [window, document.querySelector("main")]) scrolled.scrollTo(0, 0);
}

async function ask(newMode = mode) {
  // An audit counts only so far as few are skipped, so it then asks for each of those once more.
  const needed = newMode === "audit" && state.uncounted ? 2 : 1;
  const passed = Object.keys(skips).filter((row) => skips[row] >= needed);
  const [sample, following] = await call(`questions/${newMode}?${query("passed", passed)}`);
  enter(newMode);
  show(sample ?? null);
  if (!sample) $("purpose").textContent = "There is nothing more to ask.";
  if (skips[sample?.row]) say("Too many are skipped for your later answers to count. Give your best guess here.");
  if (following && $("sample").querySelector("img")) new Image().src = `pictures/large/${following.row}`;
}

async function browse(name = screen.name ?? state.counts[0][0], start = null) {
  // Samples that have joined the class since come last.
  const now = await call(`rows?${query("class", [name])}`);
  const rows = start === null ? now : [...new Set([...screen.rows, ...now])];
  start ??= 0;
  screen = { name, rows, start, samples: await samplesOf(rows.slice(start, start + SCREEN), "small") };
  enter("browse");
  draw();
  toTop();
}

// The screen keeps its samples in their places, with the labels that they have now.
async function redraw(focused = null) {
  if (mode !== "browse") return;
  const samples = await samplesOf(screen.samples.map((sample) => sample.row), "small");
  const changed = JSON.stringify(samples) !== JSON.stringify(screen.samples);
  screen.samples = samples;
  if (focused !== null) draw(focused);
  else if (changed && !asked) draw([...$("cards").children].indexOf(document.activeElement));
}

// Not those that the model has moved meanwhile: the user may mean either of their two classes.
const unconfirmed = () => screen.samples.filter((sample) => !sample.answered && sample.class === screen.name);

function draw(focused = -1) {
  show(null);
  const { name, rows, start, samples } = screen;
  const range = samples.length ? `${start + 1} to ${start + samples.length} of ${rows.length} samples` : "no samples";
  $("heading").textContent = `${titleOf(name)} (${range})`;
  $("previous").disabled = !start;
  $("next").disabled = start + samples.length >= rows.length;
  $("cards").innerHTML = samples.map((sample) => sample.card).join("");
  [...$("cards").children].forEach((figure, at) => {
    Object.assign(figure, { tabIndex: 0, role: "button" });
    figure.onclick = () => act(async () => show(...(await samplesOf([samples[at].row], "large"))));
    if (samples[at].class !== name) figure.append(element("mark", `now ${titleOf(samples[at].class)}`));
  });
  const open = unconfirmed().length;
  $("confirm").disabled = !open;
  $("confirm").replaceChildren(element("kbd", "c"), open ? ` Confirm these ${open} as ${titleOf(name)}` : " Nothing to confirm");
  $("cards").children[focused]?.focus();
}

// Returns whether it is stored. If another tab was quicker, a message says so.
async function store(samples, name) {
  const answers = Object.fromEntries(samples.map((sample) => [sample.row, name]));
  const shown = Object.fromEntries(samples.filter((each) => each.answered).map((each) => [each.row, each.class]));
  try {
    const { entry } = await call("answers", { answers, shown, audited: mode === "audit" });
    history.push({ entry, mode, row: samples[0].row, name: screen.name, start: screen.start });
  } catch (error) {
    if (!error.isConflict) throw error;
    say(error.message, true);
    return false;
  }
  say();
  await update();
  return true;
}

const placeOf = (row) => screen.samples.findIndex((sample) => sample.row === row);

async function answer(name) {
  if (!(await store([asked], name))) return show(...(await samplesOf([asked.row], "large")));
  return mode === "browse" ? redraw(placeOf(asked.row)) : ask();
}

async function confirmScreen() {
  if (unconfirmed().length) await store(unconfirmed(), screen.name);
  await redraw();
}

async function undo() {
  const last = history.at(-1);
  if (!last) return;
  await call(`undo/${last.entry}`, {});
  history.pop();
  say();
  await update();
  if (last.mode === "browse") return browse(last.name, last.name === screen.name ? last.start : null);
  enter(last.mode);
  show(...(await samplesOf([last.row], "large")));
}

function leave() {
  if (mode === "browse") return draw(placeOf(asked?.row));
  if (asked) skips[asked.row] = (skips[asked.row] ?? 0) + 1;
  say();
  return ask();
}

// The file has the model's newest labels, so the screen shows those first.
async function download(link) {
  const file = await (await request(link.href)).blob();
  await update();
  await redraw();
  const href = URL.createObjectURL(file);
  Object.assign(element("a", ""), { href, download: link.getAttribute("href") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

$("search").oninput = () => {
  const typed = $("search").value.trim();
  const plain = (text) => text.toLowerCase().replace(/[\s_]+/g, " ");
  const words = (name) => plain(typed === NONE ? name : titleOf(name));
  const rank = (name) => (words(name) === plain(typed) ? 0 : words(name).startsWith(plain(typed)) ? 1 : 2);
  const found = [...state.classes, NONE].filter((name) => typed && words(name).includes(plain(typed)));
  const buttons = found.sort((a, b) => rank(a) - rank(b)).slice(0, 8).map((name) => choice("", titleOf(name), name));
  if (typed && !found.some((name) => !rank(name))) buttons.push(choice("", typed, typed, "new class"));
  buttons[0]?.prepend(element("kbd", "↵"));
  $("matches").replaceChildren(...buttons);
};

// A double click's second half would land on whatever its first half brought up.
document.querySelector("main").addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);

for (const id of ["suggest", "audit"]) {
  $(id).onclick = () => act(() => {
    skips = {};
    return ask(id);
  });
}
for (const link of document.querySelectorAll("a[download]")) {
  link.onclick = (event) => {
    event.preventDefault();
    act(() => download(link));
  };
}
$("browse").onclick = () => act(() => browse());
$("undo").onclick = () => act(undo);
$("leave").onclick = () => act(leave);
$("confirm").onclick = () => {
  const seen = screen;
  act(() => seen === screen && confirmScreen());
};
$("previous").onclick = () => act(() => browse(screen.name, Math.max(0, screen.start - SCREEN)));
$("next").onclick = () => act(() => $("next").disabled || browse(screen.name, screen.start + SCREEN));
$("save").onclick = () => {
  say("Saving…");
  call("save", {}).then(({ run }) => say(`Saved as the run ${run}`), (error) => say(error.message, true));
};

function move(key) {
  const figures = [...$("cards").children];
  const across = getComputedStyle($("cards")).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[key];
  const at = figures.indexOf(document.activeElement);
  figures[at < 0 ? 0 : at + step]?.focus();
}

function otherClass(step) {
  const at = state.counts.findIndex(([name]) => name === screen.name);
  $("counts").children[at + step]?.click();
}

document.onkeydown = (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.repeat && !key.startsWith("Arrow") && target !== $("search")) return;
  const click = (id) => () => $(id).click();
  let keys = { t: click("suggest"), a: click("audit"), b: click("browse"), u: click("undo") };
  if (target === $("search")) {
    const first = $("matches").firstChild;
    keys = { Enter: () => first?.click(), ArrowDown: () => first?.focus(), Escape: () => target.blur() };
  } else if (asked) {
    for (const button of $("choices").children) keys[button.dataset.key] = () => button.click();
    keys["/"] = () => $("search").focus();
    keys[mode === "browse" ? "Escape" : "s"] = click("leave");
  } else if (mode === "browse") {
    Object.assign(keys, { c: click("confirm"), n: click("next"), p: click("previous") });
    Object.assign(keys, { j: () => otherClass(1), k: () => otherClass(-1) });
    if (key.startsWith("Arrow")) keys[key] = () => move(key);
    if (target.tagName === "FIGURE") keys.Enter = () => target.click();
  }
  if (Object.hasOwn(keys, key)) {
    event.preventDefault();
    keys[key]();
  }
};

// The classes come first, or the start of a name would be offered as a new class.
act(() => update().then(() => (mode === "browse" ? browse(screen.name, screen.start) : ask())));
