// The view of attention: a sentence above its translations, whose words light up what they attended to.

// Strings are appended as text nodes, so no sentence is ever read as markup.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...children);
  return made;
}

// Returns the view of one sentence. `source` and each translation have a `label` and `words`, each word with any space
// that follows it. A translation may also have a `color`, a `remark`, a `problem`, and `attention`: for each of its
// words, a weight for each word of the source.
function attentionView(source, translations) {
  const above = passage("source", source);
  const below = translations.map(translation => passage("translation", translation));
  const weightsOf = new Map();
  translations.forEach(({attention, label}, index) => {
    if (!attention?.length) return;
    const {text, words} = below[index];
    words.forEach((word, at) => weightsOf.set(word, attention[at]));
    makeWalkable(text, words, label);
  });

  const article = element("article", "", above.block, element("div", "translations", ...below.map(one => one.block)));
  const show = word => light(above, word, weightsOf.get(word) ?? []);
  article.addEventListener("mouseover", event => weightsOf.has(event.target) && show(event.target));
  article.addEventListener("mouseout", () => show(document.activeElement));
  article.addEventListener("focusin", event => show(event.target));
  article.addEventListener("focusout", () => show(article.querySelector(".attends:hover")));
  return article;
}

function passage(className, {label, words, color, remark, problem}) {
  const spans = words.map(word => element("span", "word", word.trimEnd()));
  const text = element("div", "text", ...spans.flatMap((span, at) => words[at].endsWith(" ") ? [span, " "] : [span]));
  text.dir = "auto";
  const heading = element("div", "remark", label);
  if (color) {
    heading.style.setProperty("--color", color);
    heading.prepend(element("span", "swatch", "● "));
  }
  const block = element("div", className, heading, text);
  if (remark) block.append(element("div", "remark", remark));
  if (problem) block.append(element("div", "problem", problem));
  return {block, text, words: spans};
}

function light(source, attending, weights) {
  const heaviest = source.words[weights.indexOf(Math.max(...weights))];
  source.words.forEach((word, at) => {
    word.style.setProperty("--weight", weights[at] ?? 0);
    word.classList.toggle("heaviest", word === heaviest);
  });
  if (!heaviest) return;
  attending.setAttribute("aria-description", `attends most to ${heaviest.textContent}`);
  source.text.scrollTop = heaviest.offsetTop - source.text.clientHeight / 2; // A long source scrolls in its box.
}

// Makes a translation one tab stop, within which the arrow keys move.
function makeWalkable(text, words, label) {
  const stopAt = stop => words.forEach(word => word.tabIndex = word === stop ? 0 : -1);
  stopAt(words[0]);
  words.forEach(word => word.classList.add("attends"));
  text.setAttribute("role", "group");
  text.setAttribute("aria-label", label);
  text.addEventListener("focusin", ({target}) => {
    stopAt(target);
    if (target.matches(":focus-visible")) target.scrollIntoView({block: "nearest"}); // Out from under the source.
  });
  text.addEventListener("keydown", event => {
    const at = words.indexOf(event.target);
    const right = getComputedStyle(text).direction === "rtl" ? -1 : 1;
    const next = {ArrowRight: at + right, ArrowLeft: at - right, Home: 0, End: words.length - 1}[event.key];
    if (next === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    words[next]?.focus();
  });
}
