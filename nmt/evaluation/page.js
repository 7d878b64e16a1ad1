// The report's sentences, their marks, their filter by length, and the signs that a table or a picture scrolls.

function sentenceView({line, source, references, outputs}) {
  const written = references.map(text => ({label: "reference", words: [text]}));
  const translated = outputs.map(({words, attention, chrf}, index) => ({
    label: `${data.systems[index]} · chrF ${chrf.toFixed(1)}`,
    color: data.colors[index % data.colors.length],
    words,
    attention,
  }));
  const view = attentionView({label: `${source.length ? "source, " : ""}line ${line}`, words: source}, [...written, ...translated]);
  const blocks = [...view.querySelectorAll(".translation")].slice(written.length);
  outputs.forEach((output, index) => addMarks(blocks[index], output));
  return view;
}

// Marks a translation's surplus words, and adds the reference with the words that this translation lacks.
function addMarks(block, {surplus, missing}) {
  const nodes = pieces => pieces.map(([text, kind]) => kind ? element("mark", kind, text) : text);
  const words = block.querySelectorAll(".word");
  for (const [at, pieces] of Object.entries(surplus)) words[at].replaceChildren(...nodes(pieces));
  if (!missing.some(([, kind]) => kind)) return;
  const reference = Object.assign(element("div", "", ...nodes(missing)), {dir: "auto"});
  block.append(element("div", "remark lacks", "what it lacks of the reference", reference));
}

function showMarks() {
  byId("sentences").classList.toggle("unmarked", !byId("marks").checked);
}

function filter() {
  const bucket = byId("length").value;
  const chosen = data.sentences.filter(sentence => !bucket || sentence.bucket === bucket);
  byId("sentences").replaceChildren(...chosen.map(sentenceView));
}

// A phone shows no scroll bar, so a box that overflows gets a hint, and fades out where there is more.
function markOverflow(box) {
  const hidden = box.scrollWidth - box.clientWidth;
  box.previousElementSibling.hidden = hidden <= 1;
  box.classList.toggle("has-more", hidden - box.scrollLeft > 1);
}

for (const box of document.querySelectorAll(".scrolls")) {
  const observer = new ResizeObserver(() => markOverflow(box));
  observer.observe(box);
  observer.observe(box.firstElementChild);
  box.addEventListener("scroll", () => markOverflow(box));
}
byId("length").append(...data.buckets.map(bucket => new Option(`${bucket} ${data.unit}`, bucket)));
byId("length").parentElement.hidden = !data.buckets.length;
byId("length").addEventListener("change", filter);
byId("marks").addEventListener("change", showMarks);
addEventListener("pageshow", showMarks);
addEventListener("pageshow", filter); // After Back, the browser has restored the choice only by now.
