"""The built-in corpus. The French is checked against word lists written here, not against the grammar's tables."""

import hashlib
import re
from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from nmt.corpora.grammar import SIZES, demo_pairs

Corpus = dict[str, list[tuple[str, str]]]


def listed(words: str) -> set[str]:
    return set(words.split())


MASCULINE = listed("""homme garçon enfant médecin professeur roi boulanger étudiant soldat livre sac vélo parapluie
    crayon ordinateur panier jouet jardin parc magasin""")
FEMININE = listed("""femme fille actrice reine serveuse princesse sorcière boîte chaise lampe assiette écharpe bouteille
    chemise valise cuisine rue forêt""")
# Keyed by (feminine, plural).
DETERMINERS = {
    (False, False): listed("le l' un ce cet"),
    (True, False): listed("la l' une cette"),
    (False, True): listed("les ces deux trois"),
    (True, True): listed("les ces deux trois"),
}
ADJECTIVES = {
    (False, False): listed("""heureux triste fatigué timide fier poli inquiet intelligent
        rouge vert bleu blanc noir jaune gris lourd"""),
    (True, False): listed("""heureuse triste fatiguée timide fière polie inquiète intelligente
        rouge verte bleue blanche noire jaune grise lourde"""),
    (False, True): listed("""heureux tristes fatigués timides fiers polis inquiets intelligents
        rouges verts bleus blancs noirs jaunes gris lourds"""),
    (True, True): listed("""heureuses tristes fatiguées timides fières polies inquiètes intelligentes
        rouges vertes bleues blanches noires jaunes grises lourdes"""),
}
ANY_ADJECTIVE = set().union(*ADJECTIVES.values())
SINGULAR_VERBS = listed("""dort chante danse attend travaille sourit aime aide voit suit appelle invite remercie salue
    connaît achète vend trouve cache porte choisit dessine apporte veut""")
PLURAL_VERBS = listed("""dorment chantent dansent attendent travaillent sourient aiment aident voient suivent appellent
    invitent remercient saluent connaissent achètent vendent trouvent cachent portent choisissent dessinent apportent
    veulent""")
VERBS = SINGULAR_VERBS | PLURAL_VERBS
NOUNS = {noun + "s" * plural: (noun in FEMININE, plural) for noun in MASCULINE | FEMININE for plural in (False, True)}


def words_of(sentence: str) -> list[str]:
    return re.findall(r"\w+'?", sentence.lower())


def bucket_counts(pairs: list[tuple[str, str]]) -> list[int]:
    counts = Counter((len(english.split()) - 1) // 10 for english, _ in pairs)
    return [counts[bucket] for bucket in range(6)]


@pytest.fixture(scope="module")
def corpus() -> Corpus:
    return {split: demo_pairs(split) for split in SIZES}


def test_splits_have_their_sizes_and_share_no_sentence(corpus: Corpus) -> None:
    assert {split: len(pairs) for split, pairs in corpus.items()} == {"train": 40_000, "valid": 300, "test": 1_200}
    assert len({english for pairs in corpus.values() for english, _ in pairs}) == 41_500


def test_unknown_split_lists_the_choices() -> None:
    with pytest.raises(ValueError, match="train, valid, test"):
        demo_pairs("dev")


def test_lengths_cover_3_to_60_words_with_more_short_ones_in_training(corpus: Corpus) -> None:
    assert {len(english.split()) for pairs in corpus.values() for english, _ in pairs} == set(range(3, 61))
    assert bucket_counts(corpus["test"]) == [200] * 6
    short, *longer = bucket_counts(corpus["train"])
    assert 4 * max(longer) < short < 5.5 * min(longer)


def test_the_corpus_is_the_same_everywhere(corpus: Corpus) -> None:
    # A new digest means a new corpus: scores measured on the old one no longer apply.
    text = "\n".join(f"{english}\t{french}" for pairs in corpus.values() for english, french in pairs)
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "312acbe134c78575"


def test_held_out_words_are_all_in_training(corpus: Corpus) -> None:
    trained = set(words_of(" ".join(" ".join(pair) for pair in corpus["train"][:5000])))
    assert set(words_of(" ".join(" ".join(pair) for pair in corpus["valid"] + corpus["test"]))) <= trained


def test_sentences_are_capitalised_and_end_in_a_full_stop(corpus: Corpus) -> None:
    for pair in corpus["test"]:
        for sentence in pair:
            assert re.fullmatch(r"[A-Z][a-zà-ÿ]*([ '][a-zà-ÿ]+)+\.", sentence)


def test_french_is_a_function_of_english(corpus: Corpus) -> None:
    # Whole sentences never repeat, but their clauses do.
    translations = defaultdict(set)
    for english, french in corpus["train"]:
        english_clauses = re.split(r" (?:and|but|because|while|when) ", english.lower()[:-1])
        french_clauses = re.split(r" (?:et |mais |quand |(?:parce|pendant) qu(?:e |'))", french.lower()[:-1])
        for source, target in zip(english_clauses, french_clauses, strict=True):
            translations[source].add(target)
    assert translations["she loves him"] == {"elle l'aime"}
    assert translations["he sees her"] == {"il la voit"}
    assert all(len(targets) == 1 for targets in translations.values())


def test_determiners_and_adjectives_agree_and_adjectives_follow_the_noun(corpus: Corpus) -> None:
    known = set(NOUNS).union(ANY_ADJECTIVE, VERBS, *DETERMINERS.values())
    known |= listed("il elle me m' nous qui que qu' dans et mais parce pendant quand")
    for _, french in corpus["test"]:
        words = words_of(french)
        assert set(words) <= known, french
        for before, word in pairwise(["", *words]):
            if word in NOUNS:
                assert before in DETERMINERS[NOUNS[word]], french
            if word in ANY_ADJECTIVE:
                assert before in NOUNS and word in ADJECTIVES[NOUNS[before]], french


def test_verbs_agree_with_their_subjects(corpus: Corpus) -> None:
    for _, french in corpus["test"]:
        waiting: list[bool] = []  # Whether each subject still without its verb is plural, innermost last.
        subject_is_next, last_noun_is_plural = True, False
        for word in words_of(french):
            if word in NOUNS or word in ("il", "elle"):
                last_noun_is_plural = word in NOUNS and NOUNS[word][1]
                if subject_is_next:
                    waiting.append(last_noun_is_plural)
                subject_is_next = False
            elif word == "qui":
                waiting.append(last_noun_is_plural)
            elif word in ("que", "qu'", "et", "mais", "quand"):
                subject_is_next = True
            elif word in VERBS:
                assert waiting.pop() == (word in PLURAL_VERBS), french
        assert not waiting, french


def test_elision_happens_before_vowels_and_nowhere_else(corpus: Corpus) -> None:
    for english, french in corpus["test"]:
        for word, following in pairwise(words_of(french)):
            if following[0] in "aeéiouh":
                assert word not in ("le", "la", "me", "que", "ce"), french
            else:
                assert word not in ("l'", "m'", "qu'", "cet"), french
        assert not re.search(r"\b(a [aeiou]|an [^aeiou])", english.lower()), english
    text = " ".join(french for _, french in corpus["test"])
    assert all(form in text for form in ("l'enfant", "qu'il", "l'aime", "m'aide", "cet homme"))


def test_object_pronouns_come_before_the_verb(corpus: Corpus) -> None:
    pronouns = {"me": {"me", "m'"}, "him": {"le", "l'"}, "her": {"la", "l'"}, "us": {"nous"}, "them": {"les"}}
    any_pronoun = set().union(*pronouns.values())
    seen = set()
    for english, french in corpus["test"]:
        sources = [word for word in words_of(english) if word in pronouns]
        targets = [word for word, following in pairwise(words_of(french)) if word in any_pronoun and following in VERBS]
        assert all(target in pronouns[source] for source, target in zip(sources, targets, strict=True)), french
        seen.update(targets)
    assert seen == any_pronoun
