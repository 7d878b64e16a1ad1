// Sends the text as it is typed, and shows each model's translation.

const TYPING_PAUSE = 250, RETRY_PAUSE = 2000; // Milliseconds.
const GONE = "The server does not answer. Start nmt serve again, and this page will go on.";
const CLAUSES = [ // Of the built-in grammar.
  "The happy students love a witch",
  " and the queen buys a red umbrella",
  " because two soldiers follow the tired doctor",
  " while a shy girl hides three green bottles",
  " but the bakers want this heavy basket",
  " when the proud king greets these children",
  " and a clever teacher draws the yellow bicycle",
];
let timer, request, clauses = 1;

const chosenPair = () => data.pairs[byId("pair").selectedIndex];

function translateAfter(pause) {
  clearTimeout(timer);
  request?.abort(); // The server then drops it too.
  timer = setTimeout(translate, pause);
}

async function translate() {
  const {source, target} = chosenPair(), q = byId("text").value;
  if (!q.trim()) return show({models: [], texts: [], sentences: []});
  const body = new URLSearchParams({q, source, target, api_key: byId("key").value});
  const {signal} = request = new AbortController();
  try {
    const response = await fetch("compare", {method: "POST", body, signal});
    const answer = await response.json();
    if (response.ok) return show(answer);
    tell(answer.error);
    if (response.status === 429) translateAfter(RETRY_PAUSE);
  } catch {
    if (signal.aborted) return;
    tell(GONE);
    translateAfter(RETRY_PAUSE);
  }
}

function show({models, texts, sentences}) {
  const views = sentences.map(({source, outputs}) => {
    const translations = outputs.map((output, index) => ({label: models[index], ...output}));
    return attentionView({label: "source", words: source}, translations);
  });
  const isOneSentence = sentences.length === 1 && texts.every((text, index) => text === sentenceText(sentences[0], index));
  byId("sentences").replaceChildren(...(isOneSentence || !texts.length ? [] : [wholeTexts(models, texts)]), ...views);
  tell("");
}

const sentenceText = ({outputs}, index) => outputs[index].words.join("").trimEnd();

// Each model's translation of all the text, laid out as `nmt translate` gives it.
function wholeTexts(models, texts) {
  const blocks = texts.map((text, index) => {
    const laidOut = Object.assign(element("div", "laid-out", text), {dir: "auto"});
    return element("div", "", element("div", "remark", models[index]), laidOut);
  });
  return element("section", "translations whole", ...blocks);
}

function tell(problem) {
  if (byId("problem").textContent !== problem) byId("problem").textContent = problem; // Or it is read aloud again.
  byId("sentences").classList.toggle("stale", Boolean(problem));
}

function writeExample(count) {
  clauses = Math.min(Math.max(count, 1), CLAUSES.length);
  byId("text").value = CLAUSES.slice(0, clauses).join("") + ".";
  translateAfter(0);
}

function choosePair() {
  const {demo, attends} = chosenPair();
  byId("demo").hidden = !demo;
  byId("hint").hidden = !attends;
  if (demo && !byId("text").value) writeExample(1);
  translateAfter(0);
}

function languageName(code) {
  try {
    return new Intl.DisplayNames("en", {type: "language"}).of(code);
  } catch {
    return code; // A corpus may call its languages anything.
  }
}

const pairName = ({source, target}) => `${languageName(source)} to ${languageName(target)}`;
byId("pair").append(...data.pairs.map(pair => new Option(pairName(pair))));
byId("key-field").hidden = !data.needsKey;
byId("pair").addEventListener("change", choosePair);
for (const id of ["text", "key"]) byId(id).addEventListener("input", () => translateAfter(TYPING_PAUSE));
byId("longer").addEventListener("click", () => writeExample(clauses + 1));
byId("shorter").addEventListener("click", () => writeExample(clauses - 1));
addEventListener("pageshow", choosePair); // After Back, the browser has restored the form only by now.
