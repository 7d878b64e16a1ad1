"""PO, XLIFF and TMX by their specifications, and language codes that look like file extensions."""

import gettext
import html
import io
import re
import shutil
import subprocess
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmt.corpora.corpus import open_corpus
from nmt.corpora.formats.xml_units import read_units
from nmt.support.errors import NmtError
from nmt.text.formats import read_document
from nmt.text.formats.po_syntax import parse_po

ARABIC = "nplurals=6; plural=n==0 ? 0 : n==1 ? 1 : n==2 ? 2 : n%100>=3 && n%100<=10 ? 3 : n%100>=11 ? 4 : 5;"
RUSSIAN = "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2;"


def opened(folder, name, content, langs=None):
    """Returns the pairs of a file, and the counts of what was skipped."""
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    corpus = open_corpus([str(folder / name)], langs, None)
    pairs = list(corpus.pairs("train"))
    return pairs, [note.removeprefix(f"Skipped in {name}: ").removesuffix(".") for note in corpus.notes]


def catalog(entries, plural_forms="", charset="UTF-8"):
    fields = f'"Content-Type: text/plain; charset={charset}\\n"\n"Language: de\\n"\n'
    fields += f'"Plural-Forms: {plural_forms}\\n"\n' if plural_forms else ""
    return f'msgid ""\nmsgstr ""\n{fields}\n{entries}\n'


def plural_entry(forms):
    return 'msgid "a cup"\nmsgid_plural "%d cups"\n' + "".join(
        f'msgstr[{n}] "{text}"\n' for n, text in enumerate(forms)
    )


@pytest.mark.parametrize(
    ("rule", "forms", "expected"),
    [
        (ARABIC, "zero one two few many other", "one few"),
        (RUSSIAN, "one few many", "one few"),
        ("nplurals=3; plural=n==0 ? 0 : n==1 ? 1 : 2;", "zero one other", "one other"),
        ("nplurals=2; plural=n==1;", "other one", "one other"),
        ("plural=n==1 ? 0 : n==2 ? 1 : 2; nplurals=3;", "one two other", "one other"),
        ("nplurals=4; plural=n==1 ? 0 : n==2 ? 1 : n==3 ? 2 : 3", "one two three other", "one other"),
        ("nplurals=1; plural=0;", "other", "other other"),
        ("nplurals=3; plural=n==1 ? 0 : n%1000000==0 ? 1 : 2;", "one other", "one other"),
        ("nplurals=4; plural=n==1 ? 0 : n==2 ? 1 : n>10 && n%10==0 ? 2 : 3;", "one two other", "one other"),
        ("nplurals=INTEGER; plural=EXPRESSION;", "one other", "one other"),
        ("nplurals=2; plural=n/0;", "one other", "one other"),
        ("", "other", "other other"),
    ],
)
def test_each_source_gets_the_form_that_the_header_gives(tmp_path, rule, forms, expected):
    pairs, skipped = opened(tmp_path, "c.po", catalog(plural_entry(forms.split()), rule))
    assert (pairs, skipped) == (list(zip(["a cup", "%d cups"], expected.split(), strict=True)), [])


def test_plural_forms_that_are_missing_or_unexplained_are_counted(tmp_path):
    half = catalog(plural_entry(["", "one", "", "", "", ""]), ARABIC)
    assert opened(tmp_path, "c.po", half) == ([("a cup", "one")], ["1 untranslated"])
    unexplained = ["2 with plural forms that the header's Plural-Forms does not explain"]
    assert opened(tmp_path, "c.po", catalog(plural_entry("abc"))) == ([], unexplained)


@pytest.mark.parametrize(
    ("charset", "written", "meant"),
    [
        ("UTF-8", r'"T\303\274r \x41\101 \xc3" "\xa4"', "Tür AA ä"),
        ("UTF-8", r'"\a\b\f\v\t\"\'\?\\303 \u00e9 \q"', "\a\b\f\v\t\"'?\\303 é \\q"),
        ("ISO-8859-1", r'"T\374r ä"', "Tür ä"),
        ("Shift_JIS", r'"表\225\\"', "表表"),
        ("KOI8-R", '"дверь"', "дверь"),
    ],
)
def test_escapes_are_read_in_the_charset_of_the_header(tmp_path, charset, written, meant):
    text = "# A translator.\n" * 2000 + catalog(f'msgid "door"\nmsgstr {written}', charset=charset)
    for encoding in (charset, "utf-8", "utf-16"):  # An editor that converts a file leaves its header as it was.
        assert opened(tmp_path, "c.po", text.encode(encoding)) == ([("door", meant)], [])


def test_flags_belong_to_their_own_entry(tmp_path):
    entries = """
        #,fuzzy
        msgid "a"
        msgstr "A"
        #, fuzzy
        #~| msgid "older"
        #~ msgid "old"
        #~ msgstr "alt"
        #comment
        msgctxt "verb"
        msgid"b"
        msgstr
        "B"
        #, c-format
        #, fuzzy
        #| msgid "before"
        msgctxt "noun"
        msgid "b"
        msgstr "C"
        msgid "translator-credits"
        msgstr "Someone"
        """
    skipped = ["2 fuzzy", "1 with no message, such as translators' credits", "1 obsolete"]
    assert opened(tmp_path, "c.po", catalog(entries)) == ([("b", "B")], skipped)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('msgid "a"\nmsgstr "cut of', "line 2: not a valid PO file"),
        ('msgid "a"\nmsgid "b"\nmsgstr "B"', "line 1: .* has no msgstr"),
        ('msgid "a"\nmsgstr "A"\nmsgstr "B"', "line 3: not a valid PO file"),
        ('msgid "a"\nmsgstr "\\374"', "line 2: .* escaped bytes are not UTF-8"),
    ],
)
def test_a_damaged_catalogue_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(NmtError, match=f"de.po, {message}"):
        opened(tmp_path, "de.po", content)


@given(st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1), st.data())
def test_any_text_survives_being_spelled_in_escapes(text, data):
    spellings = [data.draw(st.sampled_from([f"\\{byte:03o}", f'\\x{byte:x}"\n"'])) for byte in text.encode()]
    assert parse_po(f'msgid "a"\nmsgstr "{"".join(spellings)}"').entries[0].translations == {0: text}


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext's msgfmt")
@pytest.mark.parametrize(("rule", "forms"), [(ARABIC, "abcdef"), (RUSSIAN, "abc")])
def test_the_pairs_are_those_that_gettext_itself_gives(tmp_path, rule, forms):
    entries = 'msgid "t\\145a\\t"\n"pot"\nmsgstr "K\\344nn" "chen \\"\\\\n"\n#, fuzzy\nmsgid "x"\nmsgstr "y"\n'
    pairs, _ = opened(tmp_path, "c.po", catalog(entries + plural_entry(forms), rule, "ISO-8859-1"))
    compiled = subprocess.run(["msgfmt", "-o", "-", tmp_path / "c.po"], capture_output=True, check=True).stdout
    oracle = gettext.GNUTranslations(io.BytesIO(compiled))
    counted = [(source, oracle.ngettext("a cup", "%d cups", n)) for source, n in (("a cup", 1), ("%d cups", 3))]
    assert pairs == [("tea\tpot", oracle.gettext("tea\tpot")), *counted] and oracle.gettext("x") == "x"


def test_a_catalogue_to_translate_is_read_alike_and_comes_back_in_utf8(tmp_path):
    entries = 'msgid "door"\nmsgstr "T\\374r ä"\n\nmsgid "The caf\\351"\nmsgstr ""\n\n' + plural_entry(["", "", ""])
    (tmp_path / "c.po").write_bytes(catalog(entries, RUSSIAN, "ISO-8859-1").encode("latin-1"))
    written = parse_po(read_document(str(tmp_path / "c.po"), "po", None, ("en", "de")).write({}))
    assert written.charset == "UTF-8"
    # The first Russian form also serves 21, so it needs the number.
    expected = [["Tür ä"], ["The café"], ["%d cups"] * 3]
    assert [list(entry.translations.values()) for entry in written.entries] == expected


def xliff(units, header=""):
    file = f'<file source-language="en" target-language="de"><header>{header}</header><body>{units}</body></file>'
    return f'<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2" xmlns:sdl="urn:sdl">{file}</xliff>'


def xliff_2(units):
    return f'<xliff version="2.1" srcLang="en" trgLang="de"><file id="f">{units}</file></xliff>'


def tmx(segments, header="", unit=""):
    variants = "".join(f'<tuv xml:lang="{language}"><seg>{text}</seg></tuv>' for language, text in segments.items())
    return f"<tmx><header {header}><prop>x</prop></header><body><tu {unit}>{variants}</tu></body></tmx>"


def marks(*texts):
    return " ".join(f'<mrk mtype="seg" mid="{n}">{text}</mrk>' for n, text in enumerate(texts, 1))


@pytest.mark.parametrize(
    ("unit", "target", "reason"),
    [
        ("", "", None),
        *(("", f'state="{state}"', None) for state in ("translated", "signed-off", "final", "x-approved")),
        ("", 'state="x-rejected"', "rejected"),
        ("", 'state="x-needs-review"', "drafts or awaiting review"),
        ("", 'state="x-own"', "in a state that is not known to mean finished"),
        ('approved="yes"', 'state="x-own"', None),
        ('mq:status="ManuallyConfirmed" mq:percent="75"', "", None),
        ('mq:status="PreTranslated" mq:percent="101"', "", None),
        ('mq:status="PreTranslated" mq:percent="85"', "", "fuzzy matches or suggestions"),
        ('mq:status="MachineTranslated"', "", "fuzzy matches or suggestions"),
        ('mq:status="PartiallyEdited"', "", "drafts or awaiting review"),
        ('mq:status="Rejected"', "", "rejected"),
        *(("", f'state="{state}"', "untranslated") for state in ("new", "needs-translation")),
        *(("", f'state="needs-{work}"', "drafts or awaiting review") for work in ("l10n", "review-translation")),
        ("", 'state-qualifier="mt-suggestion"', "fuzzy matches or suggestions"),
        ("", 'state="needs-review-translation" state-qualifier="fuzzy-match"', "fuzzy matches or suggestions"),
        ("", 'state="final" state-qualifier="fuzzy-match"', None),
        ("", 'state-qualifier="exact-match"', None),
        ("", 'state="translated" state-qualifier="rejected-inaccurate"', "rejected"),
        ('approved="no"', "", "drafts or awaiting review"),
        ('approved="no"', 'state="translated"', None),
        ('approved="yes"', 'state="needs-review-translation"', None),
        ('translate="no"', 'state="final"', 'marked translate="no"'),
    ],
)
def test_only_a_finished_target_is_a_pair(tmp_path, unit, target, reason):
    content = xliff(f"<trans-unit {unit}><source>tea</source><target {target}>Tee</target></trans-unit>")
    content = content.replace("<xliff ", '<xliff xmlns:mq="MQXliff" ')
    assert opened(tmp_path, "c.xlf", content) == (([], [f"1 {reason}"]) if reason else ([("tea", "Tee")], []))


def plural_group(forms, rule=None, sources=("a cup", *["%d cups"] * 5)):
    """Returns the units of a PO file that was converted to XLIFF. A form `-` has no target."""
    header = f"<source>Language: de\nPlural-Forms: {html.escape(rule or '')}\nX-Generator: a tool</source>"
    units = "".join(
        f'<trans-unit id="m[{n}]"><source>{source}</source><target>{form.strip("-")}</target></trans-unit>'
        for n, (source, form) in enumerate(zip(sources, forms.split(), strict=False))
    )
    header = f'<trans-unit restype="x-gettext-domain-header">{header}</trans-unit>' if rule else ""
    return f'{header}<group restype="x-gettext-plurals">{units}</group>'


@pytest.mark.parametrize(
    ("rule", "forms", "expected"),
    [
        (ARABIC, "zero one two few many other", "one few"),
        (ARABIC, "- one - few - -", "one few"),
        (RUSSIAN, "one few many", "one few"),
        ("nplurals=1; plural=0", "other -", "other other"),
        (None, "one other", "one other"),
    ],
)
def test_a_group_of_plural_forms_gives_the_pairs_of_its_po_entry(tmp_path, rule, forms, expected):
    plain = "<trans-unit><source>tea</source><target>Tee</target></trans-unit>"
    content = xliff(plural_group(forms, rule) + plural_group(forms) + plain)
    pairs = list(zip(["a cup", "%d cups"], expected.split(), strict=True))
    assert opened(tmp_path, "c.xlf", content) == (
        [*pairs, *pairs, ("tea", "Tee")],
        ["1 with a PO file's header"] * bool(rule),
    )


def test_plural_forms_of_xliff_that_are_unexplained_or_unfinished_are_counted(tmp_path):
    unexplained = "2 with plural forms that the header's Plural-Forms does not explain"
    assert opened(tmp_path, "c.xlf", xliff(plural_group("a b c d e f"))) == ([], [unexplained])
    rearranged = plural_group("a b c d e f", ARABIC, ["%d cups", "a cup", *["%d cups"] * 4])
    assert opened(tmp_path, "c.xlf", xliff(rearranged)) == ([], ["1 with a PO file's header", unexplained])
    draft = plural_group("a b c d e f", ARABIC).replace("<target>b", '<target state="needs-review-translation">b')
    pairs, skipped = opened(tmp_path, "c.xlf", xliff(draft))
    assert pairs == [("%d cups", "d")] and "1 drafts or awaiting review" in skipped


@pytest.mark.parametrize(
    ("full", "bare", "text"),
    [
        ('<x id="N" equiv-text="{{ user }}"/>', '<x id="N"/>', "{{ user }}"),
        ('<ph id="0" equiv="N" disp="{{n}}"/>', '<ph id="0" equiv="N"/>', "{{n}}"),
        ('<ph x="1">%d</ph>', '<ph x="1"/>', "%d"),
        ('<x id="B" equiv-text="&lt;b>"/>', '<x id="B"/>', ""),
        ('<x id="1" ctype="lb"/>', '<x id="1"/>', " "),
    ],
)
def test_a_code_that_only_one_side_describes_is_spelled_alike_on_both(tmp_path, full, bare, text):
    for source, target in ((f"a{full}b", f"A{bare}B"), (f"a{bare}b", f"A{full}B")):
        sides = f"<source>{source}</source><target>{target}</target>"
        marked = f"<source>{marks(source)}</source><target>{marks(target)}</target>"
        for content in (
            tmx({"en": source, "de": target}),
            xliff(f"<trans-unit>{sides}</trans-unit>"),
            xliff(f"<trans-unit>{marked}</trans-unit>"),
            xliff_2(f"<unit><segment>{sides}</segment></unit>"),
        ):
            assert opened(tmp_path, "c.xml", content) == ([(f"a{text}b", f"A{text}B")], [])


def test_the_sources_description_wins_but_a_code_keeps_the_original_that_it_holds(tmp_path):
    source = '<x id="N" equiv-text="{n}"/> of <ph id="1">%s</ph> in <ph id="2">%d</ph>'
    target = '<x id="N" equiv-text="{old}"/> in <ph id="1">%d</ph> von <ph id="2">%s</ph>'
    content = xliff(f"<trans-unit><source>{source}</source><target>{target}</target></trans-unit>")
    assert opened(tmp_path, "c.xlf", content)[0] == [("{n} of %s in %d", "{n} in %d von %s")]


def test_segments_are_paired_by_their_ids(tmp_path):
    target = '<mrk mtype="seg" mid="3">Drei.</mrk><g id="1"><mrk mtype="seg" mid="1">Eins.</mrk></g>'
    units = f"""
        <trans-unit><source/><seg-source>{marks("One.", "Two.", "Three.")}</seg-source><target>{target}</target>
          <alt-trans mid="2"><target>{marks("Uno.", "Dos.")}</target></alt-trans></trans-unit>
        <trans-unit><source>A. B.</source><seg-source>{marks("A.", "B.")}</seg-source><target>Ja.</target></trans-unit>
        <trans-unit><source>C. D.</source><target>{marks("Halb.", "")}</target></trans-unit>
        <trans-unit><source>Hi <x id="1"/></source><target><x id="1"/></target></trans-unit>"""
    pairs = [("One.", "Eins."), ("Three.", "Drei."), ("A. B.", "Ja.")]
    assert opened(tmp_path, "c.xlf", xliff(units)) == (pairs, ["3 untranslated"])


def test_sdlxliff_has_confirmation_levels_tracked_changes_and_its_codes_in_the_header(tmp_path):
    levels = ["Translated", "ApprovedSignOff", "Draft", "RejectedTranslation", ""]
    definitions = "".join(f'<sdl:seg id="{n}" conf="{level}"/>' for n, level in enumerate(levels, 1))
    changed = 'Ein <mrk mtype="x-sdl-deleted">alter </mrk><mrk mtype="x-sdl-added">neuer </mrk>Hut'
    sources = marks("A new hat", 'Hi<x id="8"/><x id="7"/>', "c", "d", "e")
    targets = marks(changed, 'Hallo<x id="8"/><x id="9"/>', "C", "D", "E")
    unit = f"<source/><seg-source>{sources}</seg-source><target>{targets}</target>"
    unit = f"<trans-unit>{unit}<sdl:seg-defs>{definitions}</sdl:seg-defs></trans-unit>"
    tags = "".join(f'<tag id="{n}"><ph>{code}</ph></tag>' for n, code in ((7, "%s"), (8, "&lt;br/>"), (9, "%s")))
    content = xliff(unit, f'<tag-defs xmlns="urn:sdl">{tags}</tag-defs>')
    pairs = [("A new hat", "Ein neuer Hut"), ("Hi %s", "Hallo %s")]
    skipped = ["1 drafts or awaiting review", "1 rejected", "1 untranslated"]
    assert opened(tmp_path, "c.sdlxliff", content) == (pairs, skipped)
    split = content.replace('mid="1"', 'mid="1_x0020_a"').replace('id="1" conf="Translated"', 'id="1 a" conf="Draft"')
    assert opened(tmp_path, "c.sdlxliff", split)[0] == pairs[1:]


def test_xliff_2_has_states_original_data_and_inherited_translate(tmp_path):
    sides = "<source>tea</source><target>Tee</target>"
    units = f"""
        <unit><originalData><data id="d">%1$s</data></originalData>
          <segment state="reviewed"><source><pc id="2">Hi</pc> <ph id="1" dataRef="d"/></source>
            <target>Hallo<cp hex="B"/><ph id="1" dataRef="d"/></target></segment>
          <segment state="initial">{sides}</segment><segment><source>open</source></segment></unit>
        <group translate="no"><unit><segment>{sides}</segment></unit>
          <unit translate="yes"><segment>{sides}</segment></unit></group>"""
    pairs = [("Hi %1$s", "Hallo %1$s"), ("tea", "Tee")]
    assert opened(tmp_path, "c.xlf", xliff_2(units)) == (pairs, ["2 untranslated", '1 marked translate="no"'])


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ('<ph x="1">%d</ph>', "%d"),
        ('<x id="N" equiv-text="{{ user }}"/>', "{{ user }}"),
        ('<ph id="0" equiv="INTERPOLATION" disp="{{n}}"/>', "{{n}}"),
        ('<x id="COUNT"/>', "{COUNT}"),
        ('<ph x="4" type="fnote">{\\footnote <sub>See above.</sub>}</ph>', ""),
        ('<ph x="4">&lt;img alt="<sub>A cup</sub>"/></ph>', "{4}"),
        ('<ph x="1">&lt;field name="Page"/></ph>', '<field name="Page"/>'),
        ('<ph x="1">&amp;amp;</ph>', "&"),
        ('<bpt i="1">&lt;b></bpt>c<ept i="1">&lt;/b></ept>', "c"),
        ('<ph x="1">&lt;b></ph>c<x id="2" equiv-text="&lt;/b>"/>', "c"),
        ('<ut>{\\b </ut><hi>c</hi><ut>}</ut><x id="1" ctype="bold"/>', "c"),
        ("c<!-- a remark -->d<?tool x?><![CDATA[<e>]]>", "cd<e>"),
    ],
)
def test_placeholders_stay_and_formatting_goes(tmp_path, code, text):
    source, target = f"a {code} b", f"A {code} B"
    unit = f"<trans-unit><source>{source}</source><target>{target}</target></trans-unit>"
    for name, content in (("c.tmx", tmx({"en": source, "de": target})), ("c.xlf", xliff(unit))):
        assert opened(tmp_path, name, content) == ([(f"a {text} b", f"A {text} B")], [])


@pytest.mark.parametrize(
    ("labels", "header", "unit", "languages"),
    [
        ("en-US de-DE", 'srclang="de-DE"', "", ("de", "en")),
        ("fr de", 'srclang="DE-at"', "", ("de", "fr")),
        ("en de", 'srclang="*all*"', 'srclang="de"', ("de", "en")),
        ("en-AU en-GB", 'srclang="en-gb"', "", ("en-GB", "en-AU")),
        ("de en", 'srclang="*all*"', "", ("en", "de")),
        ("de en", 'srclang="fr"', "", ("en", "de")),
    ],
)
def test_srclang_gives_the_direction_of_a_tmx(tmp_path, labels, header, unit, languages):
    first, second = labels.split()
    content = tmx({first: "first", second: "second"}, header, unit)
    assert opened(tmp_path, "c.tmx", content)[0] == [("second", "first")]
    assert open_corpus([str(tmp_path / "c.tmx")], None, None).languages == languages
    assert opened(tmp_path, "c.tmx", content, f"{first}:{second}")[0] == [("first", "second")]


def test_srclang_does_not_choose_among_several_targets(tmp_path):
    with pytest.raises(NmtError, match="has the languages de, en, fr"):
        opened(tmp_path, "c.tmx", tmx(dict.fromkeys(["de", "en", "fr"], "x"), 'srclang="de"'))


def test_sloppy_namespaces_are_read_and_other_faults_after_them_are_not(tmp_path):
    content = tmx({"en": "tea", "de": "Tee"}).replace("<tu ", '<x:y xmlns:z="a b" xml:id="1"/>' * 200 + "<tu ")
    assert opened(tmp_path, "c.tmx", content)[0] == [("tea", "Tee")]
    for fault in ("T & e", "T<b>ee", "T&nbsp;e"):
        for prolog in ("", '<!DOCTYPE tmx SYSTEM "tmx14.dtd">'):
            with pytest.raises(NmtError, match="line 1: not valid XML"):
                opened(tmp_path, "c.tmx", prolog + content.replace("Tee", fault))


def test_no_dtd_is_read_and_no_entity_expanded(tmp_path):
    (dtd := tmp_path / "own.dtd").write_text('<!ENTITY word "Tee">')
    content = tmx({"en": "tea", "de": "&word;"})
    with pytest.raises(NmtError, match=r"not valid XML.*word"):
        opened(tmp_path, "c.tmx", f'<!DOCTYPE tmx SYSTEM "{dtd.as_uri()}">{content}')
    growing = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    content = tmx({"en": "tea", "de": "&e12;"}, 'srclang="&e12;"')
    with pytest.raises(NmtError, match="entity"):
        opened(tmp_path, "c.tmx", f'<!DOCTYPE tmx [<!ENTITY e0 "ha">{growing}]>{content}')


def test_units_that_were_read_are_freed(tmp_path):
    (path := tmp_path / "c.tmx").write_text(
        "<tmx><body>" + "<tu><seg>A cup of tea.</seg></tu>" * 20_000 + "</body></tmx>"
    )
    held = [len(unit.getparent()) for n, unit in enumerate(read_units(path, None, ["tu"])) if n % 1000 == 999]
    assert len(held) == 20 and max(held) < 2500


@pytest.mark.parametrize("code", ["tar", "bin", "bak", "doc", "srt", "tab", "csv", "txt", "tmx", "sgm", "zip"])
def test_a_language_may_look_like_a_file_extension(tmp_path, code):
    (folder := tmp_path / "corpus").mkdir()
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as archive:
        for name, text in {"train.es": "uno\ndos\n", f"train.{code}": "bire\nokua\n"}.items():
            (folder / name).write_text(text)
            archive.writestr(name, text)
    for source in (folder, folder / "train.es", folder / f"train.{code}", tmp_path / "packed.zip"):
        assert list(open_corpus([str(source)], f"es-{code}", None).pairs("train")) == [("uno", "bire"), ("dos", "okua")]


def test_an_extension_is_a_language_only_where_it_is_asked_for(tmp_path):
    for name, text in {"train.en": "one\n", "train.bak": "бер\n"}.items():
        (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(NmtError, match=re.escape("looks like a file extension")):
        open_corpus([str(tmp_path)], None, None)
    assert list(open_corpus([str(tmp_path)], "en-ba", None).pairs("train")) == [("one", "бер")]
    (tmp_path / "train.de").write_text("eins\n")
    assert list(open_corpus([str(tmp_path)], None, None).pairs("train")) == [("one", "eins")]


def test_a_table_stays_one_although_its_suffix_is_a_wanted_language(tmp_path):
    (tmp_path / "train.tab").write_text("en\ttab\nThe first one.\tSab vu.\n")
    for source in (tmp_path, tmp_path / "train.tab"):
        assert list(open_corpus([str(source)], "en-tab", None).pairs("train")) == [("The first one.", "Sab vu.")]
