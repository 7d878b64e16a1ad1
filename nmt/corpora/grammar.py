"""The built-in corpus: English sentences of 3 to 60 words and their French, drawn from a seeded grammar.

The French is a function of the English, so a perfect score is possible. Words are drawn independently, so a long
sentence holds more than a small fixed vector can carry.
"""

import random
import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from nmt.corpora.formats.reader import Pair

SIZES: dict[str, int] = {"train": 40_000, "valid": 300, "test": 1_200}
MIN_WORDS, MAX_WORDS, BUCKET_WIDTH = 3, 60, 10
SHORT_TRAINING_SHARE = 0.5  # The fixed vector must master short sentences to have something to lose on long ones.

Item = TypeVar("Item")
Row = tuple[str, ...]


def _table(text: str) -> list[Row]:
    return [tuple(row.split()) for row in text.split(",")]


# Nouns: English singular and plural, French singular, gender. Every French plural adds -s, and every h is mute.
PEOPLE = _table("""
    man men homme m, woman women femme f, boy boys garçon m, girl girls fille f, child children enfant m,
    doctor doctors médecin m, actress actresses actrice f, teacher teachers professeur m, queen queens reine f,
    king kings roi m, waitress waitresses serveuse f, baker bakers boulanger m, princess princesses princesse f,
    student students étudiant m, witch witches sorcière f, soldier soldiers soldat m""")
THINGS = _table("""
    book books livre m, box boxes boîte f, bag bags sac m, chair chairs chaise f, bicycle bicycles vélo m,
    lamp lamps lampe f, umbrella umbrellas parapluie m, plate plates assiette f, pencil pencils crayon m,
    scarf scarves écharpe f, computer computers ordinateur m, bottle bottles bouteille f, basket baskets panier m,
    shirt shirts chemise f, toy toys jouet m, suitcase suitcases valise f""")

# Adjectives: English, French masculine and feminine. All of them follow the noun.
PEOPLE_ADJECTIVES = _table("""
    happy heureux heureuse, sad triste triste, tired fatigué fatiguée, shy timide timide, proud fier fière,
    polite poli polie, worried inquiet inquiète, clever intelligent intelligente""")
THING_ADJECTIVES = _table("""
    red rouge rouge, green vert verte, blue bleu bleue, white blanc blanche, black noir noire, yellow jaune jaune,
    grey gris grise, heavy lourd lourde""")

# Verbs: English singular and plural, then French singular and plural.
VERBS_ALONE = _table("""
    sleeps sleep dort dorment, sings sing chante chantent, dances dance danse dansent, waits wait attend attendent,
    works work travaille travaillent, smiles smile sourit sourient""")
VERBS_ON_PEOPLE = _table("""
    loves love aime aiment, helps help aide aident, sees see voit voient, follows follow suit suivent,
    calls call appelle appellent, invites invite invite invitent, thanks thank remercie remercient,
    greets greet salue saluent, knows know connaît connaissent""")
VERBS_ON_THINGS = _table("""
    buys buy achète achètent, sells sell vend vendent, finds find trouve trouvent, hides hide cache cachent,
    carries carry porte portent, chooses choose choisit choisissent, draws draw dessine dessinent,
    brings bring apporte apportent, wants want veut veulent""")

# Determiners: English, French masculine and feminine. The article is listed twice because it is the commonest.
SINGULAR_DETERMINERS = _table("the le la, the le la, a un une, this ce cette")
PLURAL_DETERMINERS = _table("the les les, these ces ces, two deux deux, three trois trois")

# No "it" or "they": the English would not settle their French gender.
OBJECT_PRONOUNS = _table("me me, him le, her la, us nous, them les")
PLACES = _table("garden le jardin, kitchen la cuisine, street la rue, park le parc, shop le magasin, forest la forêt")
CONJUNCTIONS = [("and", "et"), ("but", "mais"), ("because", "parce que"), ("while", "pendant que"), ("when", "quand")]

FRENCH_VOWELS = "aeiouéh"
ELISION = re.compile(rf"(?<= )(l|m|qu)[ea] (?=[{FRENCH_VOWELS}])")


class NounPhrase(NamedTuple):
    english: str
    french: str
    plural: bool


SUBJECT_PRONOUNS = [NounPhrase("he", "il", plural=False), NounPhrase("she", "elle", plural=False)]


def _noun_phrase(determiner: Row, noun: Row, adjective: Row | None, plural: bool) -> NounPhrase:
    english_singular, english_plural, french_noun, gender = noun
    gender_column = 1 if gender == "m" else 2
    english, french = [english_plural if plural else english_singular], [french_noun]
    if adjective:
        english.insert(0, adjective[0])
        french.append(adjective[gender_column])
    if plural:
        french = [word if word[-1] in "sx" else word + "s" for word in french]
    english_determiner, french_determiner = determiner[0], determiner[gender_column]
    if english_determiner == "a" and english[0][0] in "aeiou":
        english_determiner = "an"
    if french_determiner == "ce" and french_noun[0] in FRENCH_VOWELS:
        french_determiner = "cet"
    return NounPhrase(" ".join([english_determiner, *english]), " ".join([french_determiner, *french]), plural)


def _noun_phrases(nouns: list[Row], adjectives: list[Row]) -> list[NounPhrase]:
    """Inflect every phrase once, so that drawing one is a single choice. Half of the entries have no adjective."""
    return [
        _noun_phrase(determiner, noun, adjective, plural)
        for plural, determiners in ((False, SINGULAR_DETERMINERS), (True, PLURAL_DETERMINERS))
        for determiner in determiners
        for noun in nouns
        for adjective in [*adjectives, *[None] * len(adjectives)]
    ]


class _Grammar:
    """Each rule returns the same phrase in both languages. Elision waits for the finished sentence."""

    def __init__(self, seed: int) -> None:
        # Of Random's methods, only random() is promised to give the same numbers in every Python version.
        self.random = random.Random(seed).random
        self.people = _noun_phrases(PEOPLE, PEOPLE_ADJECTIVES)
        self.things = _noun_phrases(THINGS, THING_ADJECTIVES)

    def pick(self, items: Sequence[Item]) -> Item:
        return items[int(self.random() * len(items))]

    def verb(self, verbs: list[Row], plural: bool) -> Pair:
        forms = self.pick(verbs)
        return (forms[1], forms[3]) if plural else (forms[0], forms[2])

    def subject(self) -> NounPhrase:
        return self.pick(SUBJECT_PRONOUNS if self.random() < 0.2 else self.people)

    def with_object_relative(self, head: NounPhrase, verbs: list[Row]) -> NounPhrase:
        """The book that she buys."""
        subject = self.subject()
        english_verb, french_verb = self.verb(verbs, subject.plural)
        english = f"{head.english} that {subject.english} {english_verb}"
        return NounPhrase(english, f"{head.french} que {subject.french} {french_verb}", head.plural)

    def with_subject_relative(self, head: NounPhrase) -> NounPhrase:
        """The girl who buys a book."""
        english, french = self.predicate(head.plural, relative_chance=0)
        return NounPhrase(f"{head.english} who {english}", f"{head.french} qui {french}", head.plural)

    def with_relative(self, person: NounPhrase) -> NounPhrase:
        if self.random() < 0.6:
            return self.with_subject_relative(person)
        return self.with_object_relative(person, VERBS_ON_PEOPLE)

    def predicate(self, plural: bool, relative_chance: float) -> Pair:
        kind = self.random()
        if kind < 0.15:
            english_verb, french_verb = self.verb(VERBS_ALONE, plural)
            if self.random() < 0.5:
                return english_verb, french_verb
            place, article, french_place = self.pick(PLACES)
            return f"{english_verb} in the {place}", f"{french_verb} dans {article} {french_place}"
        english_verb, french_verb = self.verb(VERBS_ON_PEOPLE if kind < 0.55 else VERBS_ON_THINGS, plural)
        if kind < 0.3:
            english_pronoun, french_pronoun = self.pick(OBJECT_PRONOUNS)
            return f"{english_verb} {english_pronoun}", f"{french_pronoun} {french_verb}"
        on_person = kind < 0.55
        target = self.pick(self.people if on_person else self.things)
        if self.random() < relative_chance:
            target = self.with_relative(target) if on_person else self.with_object_relative(target, VERBS_ON_THINGS)
        return f"{english_verb} {target.english}", f"{french_verb} {target.french}"

    def clause(self) -> Pair:
        subject = self.subject()
        if self.random() < 0.15 and subject not in SUBJECT_PRONOUNS:
            subject = self.with_relative(subject)
        english, french = self.predicate(subject.plural, relative_chance=0.2)
        return f"{subject.english} {english}", f"{subject.french} {french}"

    def sentence(self, shortest: int, longest: int) -> Pair:
        """Join clauses until the English has from `shortest` to `longest` words."""
        goal = self.pick(range(shortest, longest + 1))
        english, french, words, previous = "", "", 0, ("", "")
        # Clauses come whole, so stopping a little early centres the length on the goal.
        while words < shortest or words < goal - 4:
            conjunction = self.pick(CONJUNCTIONS) if words else previous
            if words and conjunction == previous:
                continue
            english_clause, french_clause = self.clause()
            if words:
                english_clause = f"{conjunction[0]} {english_clause}"
                french_clause = f"{conjunction[1]} {french_clause}"
            total = words + english_clause.count(" ") + 1
            if total <= longest:
                english, french = f"{english} {english_clause}", f"{french} {french_clause}"
                words, previous = total, conjunction
        french = ELISION.sub(lambda match: match[1] + "'", french)
        return _punctuated(english), _punctuated(french)


def _punctuated(text: str) -> str:
    return text.lstrip().capitalize() + "."


def _split_of(english: str) -> str:
    """A sentence's own text decides its split, so splits drawn separately never overlap."""
    return {0: "test", 1: "valid"}.get(zlib.crc32(english.encode()) % 16, "train")


def demo_pairs(split: str) -> list[Pair]:
    """Return the (English, French) pairs of "train", "valid" or "test": the same on every machine."""
    if split not in SIZES:
        raise ValueError(f"unknown split {split!r}: choose from {', '.join(SIZES)}")
    grammar = _Grammar(seed=zlib.crc32(split.encode()))
    buckets = [(max(MIN_WORDS, edge + 1), edge + BUCKET_WIDTH) for edge in range(0, MAX_WORDS, BUCKET_WIDTH)]
    pairs: dict[str, str] = {}
    while len(pairs) < SIZES[split]:
        if split == "train":
            bucket = buckets[0] if grammar.random() < SHORT_TRAINING_SHARE else grammar.pick(buckets[1:])
        else:
            bucket = buckets[len(pairs) % len(buckets)]
        english, french = grammar.sentence(*bucket)
        if _split_of(english) == split:
            pairs[english] = french
    return list(pairs.items())
