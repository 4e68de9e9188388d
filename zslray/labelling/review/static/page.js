// Only cards, count bars and the legend are set as HTML: the server has escaped them.
const $ = (id) => document.getElementById(id);
const NONE = "(none)";
const PURPOSES = {
  suggest: "These answers teach the model most. Fifty go a long way.",
  audit: "These samples are drawn at random, to measure the accuracy and the counts. " +
    "Answer each one, the easy ones too. A hundred make a good audit.",
  browse: "The least sure come first. Open a sample to change it, with the arrows and Enter.",
};

let state = { classes: [], counts: [] };
let mode = "suggest";
let asked = null; // The sample that the number keys answer.
let screen = { name: null, start: 0, samples: [] };
let polling = null;
const passed = new Set();
const history = [];

async function call(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("zslray review has ended. Run it again: every earlier answer is stored.");
  });
  const result = await response.json().catch(() => ({ error: response.statusText }));
  if (!response.ok) throw new Error(result.error);
  return result;
}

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
  $("progress").textContent = `${answered} of ${samples} answered, ${state.audited} at random.`;
  $("notes").replaceChildren(...state.notes.map((note) => element("p", note)));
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
  const detail = (name, chance) =>
    sample.answered ? (name === sample.class ? "✓" : "") : chance ? `${Math.round(100 * chance)}%` : "";
  $("choices").replaceChildren(
    ...sample.choices.map(([name, chance], at) => choice(`${at + 1}`, name, name, detail(name, chance))),
    choice("0", "None of these", NONE, detail(NONE)),
    ...(sample.answered ? [choice("x", "Take the answer back", null)] : []),
  );
  const [key, text] = mode === "browse" ? ["Esc", "Back"] : ["s", "Skip: I can't tell"];
  $("leave").replaceChildren(element("kbd", key), text);
  $("search").value = "";
  $("search").blur();
  $("matches").replaceChildren();
}

async function ask(newMode = mode) {
  const query = new URLSearchParams([...passed].map((row) => ["passed", row]));
  const [sample, following] = await call(`questions/${newMode}?${query}`);
  enter(newMode);
  show(sample ?? null);
  if (!sample) $("purpose").textContent = "There is nothing more to ask.";
  if (following && $("sample").querySelector("img")) new Image().src = `pictures/large/${following.row}`;
}

async function browse(name = screen.name ?? state.counts[0][0], start = 0) {
  screen = { name, ...(await call(`samples?${new URLSearchParams({ class: name, start })}`)) };
  enter("browse");
  draw();
}

function draw(focused = null) {
  show(null);
  const { name, start, total, samples } = screen;
  const range = total ? `${start + 1} to ${start + samples.length} of ${total} labelled so` : "none labelled so";
  $("heading").textContent = `${name === NONE ? "None of these" : name}: ${range}`;
  $("previous").disabled = !start;
  $("next").disabled = start + samples.length >= total;
  $("cards").innerHTML = samples.map((sample) => sample.card).join("");
  [...$("cards").children].forEach((figure, at) => {
    Object.assign(figure, { tabIndex: 0, role: "button" });
    figure.onclick = () => act(async () => show(await call(`samples/${samples[at].row}`)));
  });
  const open = samples.filter((sample) => !sample.answered).length;
  $("confirm").disabled = !open;
  $("confirm").replaceChildren(element("kbd", "c"), open ? ` Confirm these ${open}` : " All confirmed");
  if (focused !== null) $("cards").children[Math.min(focused, samples.length - 1)]?.focus();
}

async function store(answers) {
  const { entry } = await call("answers", { answers, audited: mode === "audit" });
  history.push({ entry, mode, row: asked?.row, name: screen.name });
  $("undo").disabled = false;
  say();
  refresh();
}

async function answer(name) {
  await store({ [asked.row]: name });
  if (mode !== "browse") return ask();
  // The screen keeps its other samples, so that what was looked at is what is confirmed.
  const at = screen.samples.findIndex((sample) => sample.row === asked.row);
  const changed = await call(`samples/${asked.row}?size=small`);
  const stays = changed.class === screen.name;
  screen.samples.splice(at, 1, ...(stays ? [changed] : []));
  screen.total -= stays ? 0 : 1;
  draw(at);
}

async function confirmScreen() {
  const open = screen.samples.filter((sample) => !sample.answered);
  if (!open.length) return;
  await store(Object.fromEntries(open.map((sample) => [sample.row, screen.name])));
  await browse(screen.name, screen.start);
}

async function undo() {
  const last = history.at(-1);
  if (!last) return;
  await call("undo", { entry: last.entry });
  history.pop();
  $("undo").disabled = !history.length;
  refresh();
  if (last.mode === "browse") return browse(last.name);
  enter(last.mode);
  show(await call(`samples/${last.row}`));
}

function leave() {
  if (mode === "browse") return draw(screen.samples.findIndex((sample) => sample.row === asked?.row));
  if (asked) passed.add(asked.row);
  return ask();
}

$("search").oninput = () => {
  const typed = $("search").value.trim();
  const plain = (text) => text.toLowerCase().replace(/[\s_]+/g, " ");
  const rank = (name) => (plain(name) === plain(typed) ? 0 : plain(name).startsWith(plain(typed)) ? 1 : 2);
  const found = state.classes.filter((name) => typed && plain(name).includes(plain(typed)));
  const buttons = found.sort((a, b) => rank(a) - rank(b)).slice(0, 8).map((name) => choice("", name, name));
  if (typed && !found.some((name) => !rank(name))) buttons.push(choice("", typed, typed, "new class"));
  buttons[0]?.prepend(element("kbd", "↵"));
  $("matches").replaceChildren(...buttons);
};

for (const id of ["suggest", "audit"]) $(id).onclick = () => act(() => ask(id));
$("browse").onclick = () => act(() => browse());
$("undo").onclick = () => act(undo);
$("leave").onclick = () => act(leave);
$("confirm").onclick = () => {
  const seen = screen;
  act(() => seen === screen && confirmScreen());
};
$("previous").onclick = () => act(() => browse(screen.name, screen.start - screen.screen));
$("next").onclick = () => act(() => browse(screen.name, screen.start + screen.samples.length));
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
act(() => update().then(() => ask()));
