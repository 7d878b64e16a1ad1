import pytest

from nmt.text.glossary import Glossary
from nmt.text.review import Reviewer
from nmt.text.translation import Sentence, TextRules, Translation

RULES = TextRules("en", scripts=frozenset({"LATIN"}), glossary=Glossary([("Windows 10", "Fenster 11")]))
REVIEWER = Reviewer(RULES, least_log_prob=-1, longest_source=12, is_foreign=lambda source, _: "chien" in source)


@pytest.mark.parametrize(
    ("source", "translation", "reasons"),
    [
        ("It costs 1,500.50 in 2014 and 300 more.", Translation("Es kostet 2014 1 500,50, also 300 mehr."), []),
        ("Use Windows 10 at a.org.", Translation("Nimm Fenster 11 auf a.org."), []),
        ("It runs very, very, very fast.", Translation("Er rennt sehr, sehr, sehr schnell."), []),
        ("A dog runs along the sunny beach.", Translation("狗在阳光海滩上跑。"), []),
        ("It fell on June 4, 1989.", Translation("Es fiel am 4. Juni 1989."), []),
        ("Pay $20 now & get 5% off.", Translation("Zahl 20 Dollar und spar 5 Prozent."), []),
        ("You have $2 messages.", Translation("Du hast 2 Nachrichten."), ["number or span differs"]),
        ("It cost $230 billion.", Translation("Es kostete 1 Milliarde $230."), ["number or span differs"]),
        ("She has 250 books.", Translation("Sie hat 50 Bücher."), ["number or span differs"]),
        ("She has books.", Translation("Sie hat 50 Bücher."), ["number or span differs"]),
        ("Visit a.com.au now.", Translation("Besuche a.com jetzt."), ["number or span differs"]),
        ("It is 4 m wide.", Translation("Es ist breit 4 m.", unplaced=("4 m",)), ["number or span differs"]),
        ("A dog runs.", Translation("Ein Hund mit Hut mit Hut mit Hut."), ["loop"]),
        ("A dog runs.", Translation("Ein Hundaaaa", hit_limit=True), ["loop"]),
        ("A dog runs, and a woman sits on a bench.", Translation("Ein Hund rennt."), ["too short"]),
        ("a b c d e f g h i j k l m", Translation("n o p q r s t u v w x y z"), ["source too long"]),
        ("Le chien court.", Translation("Der Hund."), ["other language"]),
        ("Привет, мир!", Translation("Привет, мир!"), ["other language"]),
        ("A dog runs.", Translation("Ein Hund rennt.", -4.5, ids=(5, 6, 7)), ["low confidence"]),
    ],
)
def test_each_fault_gets_its_own_reason(source, translation, reasons):
    assert REVIEWER.reasons(Sentence(source), translation) == reasons


def test_a_copied_source_is_always_identified():
    source = Sentence("Le chien court sur la plage.")
    assert REVIEWER.reasons(source, Translation("Der Hund läuft am Strand."), identifies=False) == []
    assert REVIEWER.reasons(source, Translation(source.text), identifies=False) == ["other language"]
