"""Reads what a column's name says, and judges whether a table's first row holds such names."""

import re
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

from nmt.corpora.formats.labels import code_of, is_known, matching
from nmt.corpora.formats.tables.cells import NUMBER, Cells, is_sentence, kind_of, mostly, narrowed, values_of
from nmt.support.languages import LONGEST_LABEL, Languages, canonical
from nmt.support.text import normalize

_WORDS = {
    "source": "src source original msgid quelle quelltext ausgangstext ausgangssprache origen origine originale 原文",
    "target": """tgt trg target targets translation translations translated reference ref msgstr ziel zieltext
        zielsprache übersetzung cible traduction traducción traduzione tradução vertaling перевод 译文 訳文""",
    "gloss": "meaning definition bedeutung",  # Such a column may translate a term, or explain it in its own language.
    # A list of opposites may well begin with these.
    "input": "input inputs inp from front question prompt before noisy",
    "output": "output outputs out back answer response completion after clean",
    "text": """text texts txt sentence sentences sent segment word words phrase term string content column col in a b
        satz texte texto wort begriff version message lang language locale""",
    "aside": """id ids idx index no nr number key uid uuid url link score label tag tags pos date hint
        time note notes comment comments remark remarks description context domain category topic license licence
        attribution author status file kommentar anmerkung commentaire comentario""",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split()}
_SHORT_WORD = re.compile("(?=.*[AEIOUYaeiouy])[A-Za-z][a-z]{1,2}")


class Name(NamedTuple):
    """What a column's name says. `source_text_de` has the role `source` and the language `de`."""

    role: str = ""
    language: str = ""


def read_name(cell: str) -> Name:
    cell = normalize(cell[: 2 * LONGEST_LABEL]).strip(' :#"').replace("No.", "No")
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower())
    if len(words) > 4 or is_sentence(cell.rpartition(" ")[2]):  # A name is short, and ends in no full stop.
        return Name()
    roles = [_ROLES.get(word) for word in words]
    role = next(
        (role for role in ("aside", "target", "gloss", "source", "output", "input", "text") if role in roles), ""
    )
    if canonical(cell) and (not role or (role == "aside" and "aside" not in roles[1:])):
        return Name(role, cell)  # `id` and `no` are both an aside and a language.
    rest = [re.sub("(?<=sch)e[rs]?$", "", word) for word in words if word not in _ROLES]  # As in "Deutscher Satz".
    language = next(filter(canonical, (" ".join(rest), "-".join(rest))), "") if role not in ("", "aside") else ""
    is_phrase = rest and not language and role in ("input", "output", "text")  # "Come back" names nothing.
    return Name() if is_phrase else Name(role, language)


def names_for(language: str, cells: Cells) -> list[str]:
    """Returns the cells that come nearest to naming this language."""
    codes = {cell: code_of(read_name(cell).language or cell) for cell in cells}
    nearest = matching(code_of(language), codes.values())
    return [cell for cell in cells if codes[cell] in nearest]


def are_numbered(cells: Cells) -> bool:
    """Tells whether these are two names that count up, such as `0, 1`, `sentence1, sentence2` or `text_a, text_b`."""
    counts = [ord(cell[-1]) for cell in sorted(cells) if re.search(r"(\d|[_ ][ABab])$", cell)]
    return len({cell[:-1] for cell in cells}) == 1 and len(counts) == 2 and counts[0] + 1 == counts[1]


def is_header(first: Cells, below: Sequence[Cells], wanted: Languages | None) -> bool | None:
    """Tells whether `first` is a header or a pair. Returns None if it could be either."""
    columns = [(cell.strip(), values_of(below, place)) for place, cell in enumerate(first) if cell.strip()]
    texts = narrowed(columns, lambda column: kind_of(column[1]) != "data" and column[1])
    texts = narrowed(texts, lambda column: kind_of(column[1]) == "text")
    cells = [cell for cell, _ in texts]
    names = [read_name(cell) for cell in cells]
    for (cell, values), name in zip(texts, names, strict=True):
        if is_sentence(cell) and not any(name) and mostly(is_sentence, values or [cell]):
            return False
    over_sentences = any(mostly(is_sentence, values) for _, values in texts)
    if any(_name_the_sides(two, wanted, over_sentences) for two in permutations(cells[:20], 2)):
        has_id = any(cell.isdecimal() and kind_of(values) == "data" for cell, values in columns)
        return None if has_id and not are_numbered(cells) else True
    if any(_names_data(*column) for column in columns if column not in texts):
        return True
    others = [column[0] for column in columns if column not in texts and not re.search(r"\d", column[0])]
    if Name("aside") in map(read_name, others):
        return None  # `user_id` may name the column of keys, or be its first key.
    if len(set(map(_meaning, names))) == 1 and (names[0].language or not over_sentences):
        return False  # "English, Englisch" and "word, Wort" are pairs, as are two words that name nothing.
    may_be_names = all(name.role or is_known(name.language) or (name.language and not wanted) for name in names)
    are_labels = not any(" " in cell for cell in cells) or len({cell.split()[0] for cell in cells}) == 1
    stands_out = over_sentences and are_labels and not any(map(is_sentence, cells))
    return None if may_be_names or stands_out or any(_is_plain(name, wanted) for name in names) else False


def _name_the_sides(cells: Cells, wanted: Languages | None, over_sentences: bool) -> bool:
    """Tells whether two cells surely name the sides. Over sentences, names that are everyday words count too."""
    if are_numbered(cells) or (wanted and [names_for(one, cells) for one in wanted] == [[one] for one in cells]):
        return True
    first, second = map(read_name, cells)
    if _meaning(first) == _meaning(second):
        return False
    if first.language and second.language:
        is_sure = _is_plain(first, wanted) or (over_sentences and not wanted and first.language.islower())
        is_other = is_known(second.language) or not _SHORT_WORD.fullmatch(second.language)
        return is_sure and is_other and (over_sentences or not wanted)
    is_source = first.role in ("source", "text") or (first.role == "" and _is_plain(first, wanted))
    if over_sentences:
        return (is_source or first.role == "input") and second.role not in ("", "aside")
    return is_source and second.role == "target"


def _meaning(name: Name) -> str:
    return canonical(name.language) or name.role


def _is_plain(name: Name, wanted: Languages | None) -> bool:
    """Tells `source`, `German`, `fr` or a wanted language from a word that happens to be a code, such as `it`."""
    if name.role in ("source", "target", "gloss") or any(
        matching(one, [name.language]) for one in ("en", *(wanted or ()))
    ):
        return True
    return is_known(name.language) and not _SHORT_WORD.fullmatch(name.language)


def _names_data(cell: str, values: Cells) -> bool:
    """Tells whether this is a word over a column of numbers, or a name such as `id` or `url` over such a column."""
    if cell.lower() in ("id", "key", "url", "link", "attribution"):
        return kind_of(values) == "data"
    are_numbers = values and all(NUMBER.fullmatch(value) and value[-1].isdecimal() for value in values)
    return bool(are_numbers) and not (NUMBER.fullmatch(cell) or re.search(r"\d", cell))
