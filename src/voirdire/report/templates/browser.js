"use strict";
// The item browser. Text from users and models enters the page as text nodes, never as markup.
//
// A suite's data, from excerpts.py, in which `@` marks a position in `pool`:
//   columns: [model, judge, isFirstJudge]
//   entries: [id, repeat, @slices, modelsDisagree, cards]
//   a card:  [column, @prompt, @reply, @[status, answer, score, error], @[fields, marks]]
// A reply is a string or, where it has marks, pieces of [text, numbers of the marks that cover it].

const PAGE_SIZE = 20;
const MOST_TAGS = 4;
const $ = (id) => document.getElementById(id);
const suites = new Map();
let suite, matches, page;

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

const spaced = (name) => name.replaceAll("_", " ");
const worded = (name, value) => suite.words.get(`${name}=${value}`) ?? spaced(value);
const inOrder = new Intl.Collator("en", { numeric: true }).compare;
const counted = (count) => count.toLocaleString("en");

function load(number) {
  if (!suites.has(number)) {
    const { columns, pool, entries } = JSON.parse($(`items-${number}`).textContent);
    const card = ([column, prompt, reply, outcome, extra]) => {
      const [model, judge, isFirst] = columns[column];
      const [status, answer, score, error] = pool[outcome];
      const [fields, marks] = pool[extra];
      return { model, judge, isFirst, status, answer, score, error, fields, marks, prompt: pool[prompt], reply: pool[reply] };
    };
    suites.set(number, {
      words: new Map(JSON.parse($(`items-${number}`).dataset.words).map(([pair, word]) => [pair.join("="), word])),
      models: [...new Set(columns.map(([model]) => model))],
      repeats: entries.some(([, repeat]) => repeat > 0),
      entries: entries.map(([id, repeat, slices, disagree, cards]) => ({
        id, repeat, disagree, slices: new Map(Object.entries(pool[slices])), cards: cards.map(card),
      })).sort((a, b) => inOrder(a.id, b.id) || a.repeat - b.repeat),
    });
  }
  return suites.get(number);
}

// Filters

function fill(select, values, label = (value) => value) {
  select.replaceChildren(new Option("all", ""), ...values.map((value) => new Option(label(value), value)));
  return select;
}

function choose(number, wanted = {}) {
  $("suite").value = number;
  suite = load(number);
  const slices = new Map();
  const statuses = new Set();
  const add = (value, name) => slices.set(name, (slices.get(name) ?? new Set()).add(value));
  for (const entry of suite.entries) {
    entry.slices.forEach(add);
    for (const card of entry.cards) statuses.add(card.status);
  }
  const chosen = new Map(Object.entries(wanted));
  chosen.forEach(add); // a slice whose items were all left out must show none, not all
  fill($("model"), suite.models);
  fill($("status"), [...statuses].sort(), spaced);
  $("slice-filters").replaceChildren(...[...slices].map(([name, values]) => {
    const select = fill(make("select"), [...values].sort(inOrder), (value) => worded(name, value));
    select.dataset.name = name;
    select.value = chosen.get(name) ?? "";
    return make("label", "", spaced(name), select);
  }));
  $("search").value = "";
  $("disagree").checked = false;
  $("disagree").parentElement.hidden = suite.models.length < 2;
  filter();
}

const plain = (reply) => (typeof reply === "string" ? reply : reply.map(([text]) => text).join(""));

function filter() {
  const [model, status, query] = [$("model").value, $("status").value, $("search").value.trim().toLowerCase()];
  const slices = [...$("slice-filters").querySelectorAll("select")].filter((select) => select.value)
    .map((select) => [select.dataset.name, select.value]);
  const searched = new Map(); // models share their prompts, so each text is searched once
  const holds = (text) => {
    if (!searched.has(text)) searched.set(text, plain(text).toLowerCase().includes(query));
    return searched.get(text);
  };
  const onlySplit = $("disagree").checked;
  matches = [];
  for (const entry of suite.entries) {
    if ((onlySplit && !entry.disagree) || slices.some(([name, value]) => entry.slices.get(name) !== value)) continue;
    const cards = entry.cards.filter((card) => (!model || card.model === model) && (!status || card.status === status));
    if (cards.some((card) => !query || holds(entry.id) || holds(card.prompt) || holds(card.reply))) {
      matches.push([entry, cards]);
    }
  }
  turnTo(0);
}

function turnTo(number) {
  page = number;
  const first = page * PAGE_SIZE;
  const shown = matches.slice(first, first + PAGE_SIZE);
  $("entries").replaceChildren(...shown.map(([entry, cards]) => entryNode(entry, cards)));
  $("count").textContent = matches.length
    ? `${counted(matches.length)} of the ${counted(suite.entries.length)} in this file match. Showing ${counted(first + 1)} to ${counted(first + shown.length)}.`
    : "Nothing in this file matches.";
  const pressed = document.activeElement;
  $("previous").disabled = page === 0;
  $("next").disabled = first + PAGE_SIZE >= matches.length;
  if (pressed.disabled) $("count").focus(); // or the keyboard would lose its place
}

// Entries

function show(value) {
  if (typeof value === "number") return Number.isInteger(value) ? String(value) : value.toFixed(3);
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value) && !value.length) return "none";
  if (Array.isArray(value) && value.every((one) => Array.isArray(one) && one.length === 2)) {
    return value.map(([name, one]) => `${show(name)}: ${show(one)}`).join("\n");
  }
  if (Array.isArray(value)) return value.map(show).join(value.some((one) => show(one).length > 20) ? "\n" : ", ");
  if (value && typeof value === "object") return Object.entries(value).map(([key, one]) => `${key}: ${show(one)}`).join("\n") || "none";
  return String(value ?? "none");
}

function passage(content) {
  const pieces = typeof content === "string" ? [[content, []]] : content;
  const node = make("div", "text", ...pieces.map(([text, numbers]) => {
    if (!numbers.length) return text;
    const mark = make("mark", "", text);
    mark.dataset.numbers = numbers.join(",");
    return mark;
  }));
  if (!node.textContent) node.append(make("i", "soft", "empty"));
  node.tabIndex = 0;
  return withLanguage(node);
}

// Without a language, a browser may draw Chinese characters in their Japanese forms.
function withLanguage(node) {
  if (/\p{Script=Han}/u.test(node.textContent) && !/[\u3040-\u30ff]/.test(node.textContent)) node.lang = "zh";
  return node;
}

function entryNode(entry, cards) {
  const firsts = cards.filter((card) => card.isFirst);
  const troubles = [...new Set(cards.map((card) => card.status))].filter((status) => status !== "ok");
  const scores = firsts.some((card) => card.score !== null) && firsts.length <= MOST_TAGS;
  const node = make("details", "item", make("summary", "",
    make("b", "", entry.id),
    suite.repeats && make("span", "tag", `repeat ${entry.repeat}`),
    scores && make("span", "tag", `score ${firsts.map((card) => show(card.score)).join(" · ")}`),
    entry.disagree ? make("span", "tag", "models disagree") : null,
    ...troubles.map((status) => make("span", "tag warn", spaced(status))),
    withLanguage(make("span", "gist", cards[0].prompt.slice(0, 300))),
  ));
  node.addEventListener("toggle", () => node.append(...entryBody(entry, cards)), { once: true });
  return node;
}

function entryBody(entry, cards) {
  const shared = cards.every((card) => card.prompt === cards[0].prompt);
  return [
    make("p", "soft small", [...entry.slices].map(([name, value]) => `${spaced(name)}: ${worded(name, value)}`).join(" · ")),
    ...(shared ? [make("p", "kicker", "Prompt"), passage(cards[0].prompt)] : []),
    make("div", "columns", ...cards.map((card) => cardNode(card, !shared))),
  ];
}

// Answers and keys (`B`, `AC`, `B > A=C`) use the data's letters. The prompt shows the options in `order`.
function withShown(letters, order) {
  if (typeof order !== "string" || typeof letters !== "string" || !/^[A-Z]+$/.test(order)) return letters;
  if (!new RegExp(`^[${order} >=]+$`).test(letters)) return letters;
  const shown = letters.replace(/[A-Z]/g, (letter) => String.fromCharCode(65 + order.indexOf(letter)));
  return shown === letters ? letters : `${shown} in the prompt (${letters} in the data)`;
}

function cardNode(card, withPrompt) {
  const { order, key } = card.fields;
  const facts = [
    ["status", spaced(card.status)],
    ["read as", card.answer === true ? "the whole reply" : withShown(card.answer, order)],
    ["score", card.score],
    ["error", card.error || null],
    ["judge", card.judge || null],
    ...Object.entries({ ...card.fields, key: withShown(key, order) ?? null }),
  ].filter(([, value]) => value !== null);
  const marks = card.marks.map(([shows, quote]) => make("li", "", make("b", "", shows), `: “${quote}”`));
  return make("div", "card",
    make("h3", "model", card.model),
    ...(withPrompt ? [make("p", "kicker", "Prompt"), passage(card.prompt)] : []),
    make("p", "kicker", "Reply"),
    passage(card.reply),
    ...(marks.length ? [make("p", "kicker", "Evidence"), make("ol", "small marks", ...marks)] : []),
    make("dl", "", ...facts.flatMap(([name, value]) => [make("dt", "", spaced(name)), make("dd", "", show(value))])),
  );
}

// Wiring

// The selection is what Ctrl+C copies, where the browser keeps its clipboard from a page.
async function copy(button) {
  const command = button.previousElementSibling;
  getSelection().selectAllChildren(command);
  button.textContent = "Selected";
  await navigator.clipboard?.writeText(command.textContent).then(() => (button.textContent = "Copied"), () => {});
}

$("filters").addEventListener("submit", (event) => event.preventDefault());
$("filters").addEventListener("input", (event) => (event.target.id === "suite" ? choose(event.target.value) : filter()));
$("clear").addEventListener("click", () => choose($("suite").value));
$("previous").addEventListener("click", () => turnTo(page - 1));
$("next").addEventListener("click", () => turnTo(page + 1));
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-slice]");
  if (link) choose(link.dataset.suite, JSON.parse(link.dataset.slice));
  if (event.target.matches("[data-copy]")) copy(event.target);
});

// Paper cannot be unfolded, so everything but the items is printed open.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open], .item)")];
  for (const node of folded) node.open = true;
});
addEventListener("afterprint", () => {
  for (const node of folded) node.open = false;
});

choose("0");
