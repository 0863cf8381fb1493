"use strict";
// All text from the data goes in through textContent, so none of it is ever markup.
const $ = (id) => document.getElementById(id);
const { id, subject, inOrder, cards } = JSON.parse($("review").textContent);
const STORAGE = `voirdire-review-${id}`;
const NOUN = inOrder ? "Reply" : "Item";
const CAPTIONS = { yes: "Yes", no: "No", unsure: "Unsure", none: "None" };

const fresh = () => ({
  reviewer: "",
  // Tells the merge that two files are one person's, even under two spellings of the name.
  copy: "c" + [...crypto.getRandomValues(new Uint32Array(2))].map((n) => n.toString(16)).join(""),
  at: 0,
  answers: {},
});
let state = fresh();
let active = 0;
let isKept = true;
let isSaved = true;

/* Progress */

function withStorage(use) {
  try {
    use(localStorage);
    isKept = true;
  } catch {
    isKept = false;
  }
  $("unkept").hidden = isKept;
}
const keep = () => withStorage((storage) => storage.setItem(STORAGE, JSON.stringify(state)));
const recall = () => withStorage((storage) => (state = JSON.parse(storage.getItem(STORAGE)) ?? state));

const answersTo = (card) => state.answers[card.code] ?? {};
const isAsked = (field, card) => !field.needs || answersTo(card)[field.needs] === "yes";
const isOpen = (field, card) => field.kind !== "text" && isAsked(field, card) && !answersTo(card)[field.name];
const isFinished = (card) => !card.fields.some((field) => isOpen(field, card));
const current = () => cards[state.at];
const say = (text) => ($("notice").textContent = text);

function answer(field, value) {
  const card = current();
  const answers = (state.answers[card.code] ??= {});
  answers[field.name] = value;
  for (const other of card.fields) if (!isAsked(other, card)) delete answers[other.name];
  isSaved = false;
  keep();
  say("");
  refresh();
}

/* Drawing */

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

function drawPassage({ title, text, lines, folded }) {
  const drawLine = (line) =>
    make(
      "li",
      { className: line.is_key ? "is-key" : "" },
      line.label && make("b", {}, line.label),
      make("span", { dir: "auto" }, line.text, line.note && make("small", {}, line.note)),
      line.is_key && make("span", { className: "tag" }, "key"),
    );
  return make(
    folded ? "details" : "section",
    {},
    make(folded ? "summary" : "h2", {}, title),
    text && make("p", { className: "told", dir: "auto" }, text),
    lines && make("ul", { className: "lines" }, ...lines.map(drawLine)),
  );
}

const keyFor = (choice) => (choice === "10" ? "0" : choice[0]);

function drawField(field, at) {
  const ask = make("p", { id: `ask-${at}` }, field.ask, field.hint && make("small", {}, field.hint));
  let control;
  if (field.kind === "text" || field.kind === "count") {
    const isText = field.kind === "text";
    control = make(isText ? "textarea" : "input", isText ? { rows: 3, maxLength: 10000 } : { type: "text", inputMode: "numeric", maxLength: 3 });
    control.value = answersTo(current())[field.name] ?? "";
    control.setAttribute("aria-labelledby", ask.id);
    control.oninput = (event) => {
      if (!isText && !event.isComposing) control.value = control.value.normalize("NFKC").replace(/\D/g, "");
      answer(field, isText ? control.value.trim() : control.value.normalize("NFKC").replace(/\D/g, ""));
    };
  } else {
    const drawChoice = (choice) => {
      const caption = CAPTIONS[choice] ?? choice;
      const key = caption !== keyFor(choice) && make("kbd", { ariaHidden: "true" }, keyFor(choice).toUpperCase());
      return make("button", { type: "button", value: choice, onclick: () => choose(at, choice) }, caption, key);
    };
    control = make("div", { className: "choices" }, ...field.choices.map(drawChoice));
  }
  const box = make("div", { className: "field", tabIndex: -1 }, ask, control);
  box.setAttribute("role", "group");
  box.setAttribute("aria-labelledby", ask.id);
  box.addEventListener("focusin", () => {
    active = at;
    refresh();
  });
  return box;
}

const boxes = () => [...$("fields").querySelectorAll(".field")];

function refresh() {
  const card = current();
  boxes().forEach((box, at) => {
    const field = card.fields[at];
    box.hidden = !isAsked(field, card);
    box.classList.toggle("active", at === active);
    for (const button of box.querySelectorAll("button")) {
      button.setAttribute("aria-pressed", button.value === answersTo(card)[field.name]);
    }
  });
  const finished = cards.filter(isFinished).length;
  $("progress").value = finished;
  $("count").textContent = `${finished.toLocaleString("en")} finished`;
  $("place").textContent = `${NOUN} ${(state.at + 1).toLocaleString("en")} of ${cards.length.toLocaleString("en")}`;
  $("back").disabled = state.at === 0;
}

function show(at) {
  state.at = at;
  keep();
  draw();
  scrollTo(0, 0);
  for (const pane of $("sheet").children) pane.scrollTop = 0;
}

function draw() {
  const card = current();
  $("welcome").hidden = true;
  $("sheet").hidden = $("save").hidden = $("help").hidden = false;
  $("sheet").lang = card.language || "en";
  $("passages").replaceChildren(make("p", { className: "name" }, card.id), ...card.passages.map(drawPassage));
  $("fields").replaceChildren(
    ...card.fields.flatMap((field, at) => {
      const isNew = field.about && field.about !== card.fields[at - 1]?.about;
      return isNew ? [make("h2", { dir: "auto" }, field.about), drawField(field, at)] : [drawField(field, at)];
    }),
  );
  activate(Math.max(0, card.fields.findIndex((field) => isOpen(field, card))), { scroll: false });
}

function welcome() {
  $("welcome").hidden = false;
  $("sheet").hidden = $("help").hidden = true;
  $("save").hidden = $("restart").hidden = !state.reviewer;
  $("reviewer").value = state.reviewer;
  $("start").textContent = state.reviewer ? "Go on" : "Start";
  $("reviewer").focus({ preventScroll: true });
  refresh();
}

/* Moving */

function activate(at, { scroll = true } = {}) {
  active = at;
  refresh();
  const box = boxes()[at];
  // On a phone, entering a text box would put the keyboard over the buttons.
  const isTouch = matchMedia("(pointer: coarse)").matches;
  const typed = isTouch ? null : box.querySelector("input, textarea");
  (typed ?? box).focus({ preventScroll: true });
  if (scroll) box.scrollIntoView({ block: "nearest" });
  if (typed?.tagName === "INPUT") typed.select();
}

function step(by) {
  const card = current();
  for (let at = active + by; card.fields[at]; at += by) {
    if (isAsked(card.fields[at], card)) return activate(at);
  }
}

function choose(at, choice) {
  active = at;
  answer(current().fields[at], choice);
  activate(at, { scroll: false });
  step(1);
}

function next() {
  const card = current();
  if (inOrder && !isFinished(card)) {
    say("Answer every question before you go on: skipping a reply would spoil the random sample.");
    return activate(card.fields.findIndex((field) => isOpen(field, card)));
  }
  say("");
  if (state.at + 1 < cards.length) return show(state.at + 1);
  const left = cards.filter((each) => !isFinished(each)).length;
  say(
    left
      ? `That was the last, and ${left} ${left > 1 ? "are" : "is"} unfinished. Choose Next unfinished, or save your labels as they are.`
      : "All are finished. Choose Save labels, and send back the file.",
  );
}

function back() {
  say("");
  if (state.at) show(state.at - 1);
}

function toUnfinished() {
  const later = inOrder ? -1 : cards.findIndex((card, at) => at > state.at && !isFinished(card));
  const at = later < 0 ? cards.findIndex((card) => !isFinished(card)) : later;
  say(at < 0 ? "All are finished. Choose Save labels, and send back the file." : "");
  if (at >= 0) show(at);
}

function start() {
  const name = $("reviewer").value.trim();
  say(name ? "" : "Type your name first. It tells your labels from the other reviewers'.");
  if (!name) return $("reviewer").focus();
  state.reviewer = name;
  show(state.at);
}

function onKey(event) {
  const { key, target } = event;
  if (event.isComposing || event.altKey) return;
  const act = (action) => {
    event.preventDefault();
    if (!event.repeat) action();
  };
  if (event.ctrlKey || event.metaKey) return key === "s" && state.reviewer ? act(save) : undefined;
  if ($("sheet").hidden) return key === "Enter" && target === $("reviewer") ? act(start) : undefined;
  const pane = $("passages");
  if ((key === "PageDown" || key === "PageUp") && pane.scrollHeight > pane.clientHeight) {
    return act(() => pane.scrollBy(0, pane.clientHeight * (key === "PageUp" ? -0.8 : 0.8)));
  }
  if (target.tagName === "TEXTAREA") {
    if (key === "Escape") return act(() => step(-1));
    if (key === "Enter" && !event.shiftKey) return act(next);
    if (target.value || !key.startsWith("Arrow")) return;
  }
  if (key === "Enter" && target.closest("button, summary")) return;
  if (target.tagName === "INPUT") {
    if (key === "Enter") return act(() => step(1));
    if (key === "ArrowLeft" || key === "ArrowRight" || /^\d$/.test(key)) return;
  }
  const field = current().fields[active];
  const letter = key.length === 1 ? key.toLowerCase() : key;
  const choice = field.kind !== "count" && field.choices.find((each) => keyFor(each) === letter);
  const action = choice
    ? () => choose(active, choice)
    : {
        ArrowDown: () => step(1),
        ArrowUp: () => step(-1),
        ArrowRight: next,
        Enter: next,
        ArrowLeft: back,
        c: () => $("fields").querySelector("textarea")?.focus(),
        o: () => $("passages").querySelectorAll("details").forEach((each) => (each.open = !each.open)),
        g: toUnfinished,
        s: save,
        "?": welcome,
      }[letter];
  if (action) act(action);
}

/* The labels file */

// A spreadsheet would run text that starts so as a formula. files/formulas.py takes the apostrophe off again.
const defused = (text) => (/^'* *[=+\-@\t\r]/.test(text) ? `'${text}` : text);
const restored = (text) => text.replace(/^'(?='* *[=+\-@\t\r])/, "");

function save() {
  const fields = new Map(cards.flatMap((card) => card.fields.map((field) => [field.name, field])));
  const names = [...fields.keys()].sort((a, b) => (fields.get(a).kind === "text") - (fields.get(b).kind === "text"));
  const rows = [
    ["reviewer", "number", "item", ...names, "copy", "code"],
    ...cards.map((card, at) => [state.reviewer, at + 1, card.id, ...names.map((name) => answersTo(card)[name] ?? ""), state.copy, card.code]),
  ];
  const lines = rows.map((row) => row.map((cell) => `"${defused(String(cell)).replaceAll('"', '""')}"`).join(",") + "\r\n");
  // Excel needs the mark to read UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv;charset=utf-8" }));
  const download = `labels-${subject}-${state.reviewer}`.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80) + ".csv";
  make("a", { href, download }).click();
  isSaved = true;
  say(`Saved ${download} among your downloads, with ${cards.filter(isFinished).length} of ${cards.length} finished. Send back the latest one.`);
}

function rowsOf(text, separator) {
  const rows = [[]];
  const cell = new RegExp(`(?:"([^"]*(?:""[^"]*)*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "gy");
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    rows.at(-1).push(restored((quoted?.replaceAll('""', '"') ?? plain).trim()));
    if (end !== separator) rows.push([]);
  }
  return rows;
}

function recordsOf(text) {
  for (const separator of [",", ";", "\t"]) {
    const rows = rowsOf(text, separator);
    const top = rows.findIndex((row) => row.some((cell) => cell.toLowerCase() === "code") && row.length > 2);
    if (top < 0) continue;
    return rows.slice(top + 1).map((row) => Object.fromEntries(row.map((cell, at) => [rows[top][at]?.toLowerCase(), cell])));
  }
  return [];
}

async function load(file) {
  const text = await file.text();
  const byCode = new Map(cards.map((card) => [card.code, card]));
  const records = recordsOf(text).filter((record) => byCode.has(record.code));
  if (!records.length) return say(`${file.name} holds no labels for this review. Choose the .csv file that this page saved.`);
  if (text.includes("\ufffd")) return say(`${file.name} is not UTF-8 text. In Excel, save it as CSV UTF-8.`);
  if (Object.keys(state.answers).length && !confirm(`Replace the answers on this page with those in ${file.name}?`)) return;
  state = { ...fresh(), reviewer: records[0].reviewer ?? "" };
  state.copy = records[0].copy || state.copy;
  let unread = 0;
  for (const record of records) {
    for (const field of byCode.get(record.code).fields) {
      const value = (field.kind === "text" ? record[field.name] : record[field.name]?.toLowerCase()) ?? "";
      const fits = { text: true, count: /^\d{1,3}$/.test(value) }[field.kind] ?? field.choices.includes(value);
      if (value && fits) (state.answers[record.code] ??= {})[field.name] = value;
      else if (value) unread += 1;
    }
  }
  isSaved = true;
  const at = cards.findIndex((card) => !isFinished(card));
  state.at = at < 0 ? cards.length - 1 : at;
  if (state.reviewer) show(state.at);
  else welcome();
  const lost = unread ? ` Answers that could not be read, and are blank again: ${unread}.` : "";
  say(`Loaded ${file.name}, with ${cards.filter(isFinished).length} finished.${lost}`);
}

function restart() {
  if (!confirm(`Clear all of ${state.reviewer}'s answers from this page? Save the labels first, if they are wanted.`)) return;
  state = fresh();
  keep();
  say("");
  welcome();
}

const resume = () => (state.reviewer ? draw() : welcome());
for (const [name, action] of Object.entries({ start, save, next, back, restart, help: welcome, unfinished: toUnfinished })) {
  $(name).onclick = action;
}
$("load").onclick = () => $("file").click();
$("file").onchange = async () => {
  if ($("file").files.length) await load($("file").files[0]);
  $("file").value = "";
};
addEventListener("keydown", onKey);
// A second tab would otherwise write its older answers over these.
addEventListener("storage", (event) => {
  if (event.key !== STORAGE) return;
  const at = state.at;
  recall();
  state.at = at;
  resume();
});
addEventListener("beforeunload", (event) => isKept || isSaved || event.preventDefault());
recall();
keep();
resume();
