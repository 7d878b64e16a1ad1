// Sends the text as it is typed, and shows each model's translation. Nothing here replaces what the user typed.

const TYPING_PAUSE = 250, RETRY_PAUSE = 2000, SETUP_TIMEOUT = 10000; // Milliseconds.
const GONE = "The server does not answer. Start nmt serve again, and this page will go on.";
const BUSY = "The server is busy. This page will try again.";
const NO_KEY = "This server needs an API key.";
const CLAUSES = [ // Of the built-in grammar.
  "The happy students love a witch",
  " and the queen buys a red umbrella",
  " because two soldiers follow the tired doctor",
  " while a shy girl hides three green bottles",
  " but the bakers want this heavy basket",
  " when the proud king greets these children",
  " and a clever teacher draws the yellow bicycle",
];
const EXAMPLES = CLAUSES.map((_, last) => CLAUSES.slice(0, last + 1).join("") + ".");
let setup, timer, request;

const chosenPair = () => setup.pairs[byId("pair").selectedIndex];

// Translates again, because the text or the server has changed.
function update(pause = 0) {
  showWaiting(true);
  translateAfter(pause);
}

function translateAfter(pause) {
  clearTimeout(timer);
  request?.abort(); // The server then drops it too.
  timer = setTimeout(translate, pause);
}

async function translate() {
  // Twice the limit in UTF-16 units holds all that the server takes, and a little more shows it that there is a rest.
  const {source, target} = chosenPair(), q = byId("text").value.slice(0, 2 * setup.maxCharacters + 100);
  if (!q.trim()) return show({models: [], texts: [], sentences: []});
  if (setup.needsKey && !byId("key").value) return fail(NO_KEY);
  const body = new URLSearchParams({q, source, target, api_key: byId("key").value});
  const {signal} = request = new AbortController();
  try {
    const response = await fetch("compare", {method: "POST", body, signal});
    const answer = await response.json();
    if (response.ok) return show(answer);
    if (response.status === 429) return failAndRetry(BUSY);
    if (response.status === 408 || response.status > 500) return failAndRetry(GONE); // It is stopping, or has stopped.
    fail(answer.error);
  } catch {
    if (!signal.aborted) failAndRetry(GONE);
  }
}

// A restarted server may have other models or another key, so the page keeps asking which server it talks to.
async function watchForRestart() {
  if (!document.hidden) {
    const latest = await fetch("setup", {cache: "no-store", signal: AbortSignal.timeout(SETUP_TIMEOUT)})
      .then(response => response.json())
      .catch(() => null);
    if (latest?.instance && latest.instance !== setup.instance) {
      adopt(latest);
      choosePair();
    }
  }
  setTimeout(watchForRestart, RETRY_PAUSE);
}

function adopt(latest) {
  const chosen = byId("pair").value;
  const options = latest.pairs.map(pairName).map(name => new Option(name, name, false, name === chosen));
  setup = latest;
  byId("pair").replaceChildren(...options);
  byId("key-field").hidden = !setup.needsKey;
}

function show({models, texts, sentences, problem = ""}) {
  const views = sentences.map(({source, outputs}) => {
    const translations = outputs.map((output, index) => ({label: models[index], ...output}));
    return attentionView({label: "source", words: source}, translations);
  });
  const isOneSentence = sentences.length === 1 && texts.every((text, at) => text === sentenceText(sentences[0], at));
  const whole = isOneSentence || !texts.length ? [] : [wholeTexts(models, texts)];
  keepingFocus(() => byId("sentences").replaceChildren(...whole, ...views));
  byId("sentences").classList.remove("stale");
  tell(problem);
}

const sentenceText = ({outputs}, index) => outputs[index].words.join("").trimEnd();

// Returns each model's translation of all the text, laid out as `nmt translate` gives it.
function wholeTexts(models, texts) {
  const blocks = texts.map((text, index) => {
    const laidOut = Object.assign(element("div", "laid-out", text), {dir: "auto"});
    return element("div", "", element("div", "remark", models[index]), laidOut);
  });
  return element("section", "translations whole", ...blocks);
}

// Calls `replace`. If a translated word had the focus, the word nearest to its place gets it.
function keepingFocus(replace) {
  const results = byId("sentences"), focused = document.activeElement;
  const translations = () => [...results.querySelectorAll("[role=group]")];
  const hadFocus = results.contains(focused);
  const translationAt = translations().indexOf(focused.parentElement);
  const wordAt = [...focused.parentElement.children].indexOf(focused);
  replace();
  if (!hadFocus) return;
  const nearest = (items, at) => items[Math.min(at, items.length - 1)];
  const words = nearest(translations(), translationAt)?.children ?? [];
  (nearest(words, wordAt) ?? results).focus({preventScroll: true});
}

function showWaiting(isWaiting) {
  byId("waiting").textContent = isWaiting ? "Translating…" : "";
  byId("sentences").setAttribute("aria-busy", isWaiting);
  if (isWaiting) byId("sentences").classList.add("stale");
}

function tell(problem) {
  if (byId("problem").textContent !== problem) byId("problem").textContent = problem; // Or it is read aloud again.
  showWaiting(false);
}

function fail(problem) {
  byId("sentences").classList.add("stale");
  tell(problem);
}

function failAndRetry(problem) {
  fail(problem);
  translateAfter(RETRY_PAUSE);
}

// Changes the example that is a line of the text by `step` clauses. If there is none, one is added below the text.
function resizeExample(step) {
  const lines = byId("text").value.split("\n"), at = lines.findLastIndex(line => EXAMPLES.includes(line));
  if (at >= 0) lines[at] = EXAMPLES[EXAMPLES.indexOf(lines[at]) + step] ?? lines[at];
  else if (byId("text").value) lines.push("", EXAMPLES[0]);
  else lines[0] = EXAMPLES[0];
  byId("text").value = lines.join("\n");
  update();
}

function choosePair() {
  const {demo, attends} = chosenPair();
  byId("demo").hidden = !demo;
  byId("hint").hidden = !attends;
  update();
}

function start() {
  choosePair();
  byId("text").value ||= sessionStorage.getItem("text") || (chosenPair().demo ? EXAMPLES[0] : "");
}

function languageName(code) {
  try {
    return new Intl.DisplayNames("en", {type: "language"}).of(code);
  } catch {
    return code; // A corpus may call its languages anything.
  }
}

const pairName = ({source, target}) => `${languageName(source)} to ${languageName(target)}`;
adopt(data);
byId("sentences").tabIndex = -1;
byId("pair").addEventListener("change", choosePair);
for (const id of ["text", "key"]) byId(id).addEventListener("input", () => update(TYPING_PAUSE));
byId("longer").addEventListener("click", () => resizeExample(1));
byId("shorter").addEventListener("click", () => resizeExample(-1));
addEventListener("pageshow", start); // After Back, the browser has restored the form only by now.
addEventListener("pagehide", () => sessionStorage.setItem("text", byId("text").value)); // For a reload of this tab.
setTimeout(watchForRestart, RETRY_PAUSE);
