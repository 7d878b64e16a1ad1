// The report's sentences, their filter by length, and the signs that a table or a picture scrolls.

function sentenceView({line, source, references, outputs}) {
  const written = references.map(text => ({label: "reference", words: [text]}));
  const translated = outputs.map(({words, attention, chrf}, index) => ({
    label: `${data.systems[index]} · chrF ${chrf.toFixed(1)}`,
    color: data.colors[index % data.colors.length],
    words,
    attention,
  }));
  return attentionView({label: `source, line ${line}`, words: source}, [...written, ...translated]);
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
byId("length").addEventListener("change", filter);
addEventListener("pageshow", filter); // After Back, the browser has restored the choice only by now.
