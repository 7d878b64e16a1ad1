"""Chooses the plural forms that translate a gettext message, which PO and XLIFF files both may hold."""

from functools import lru_cache

from nmt.support.errors import NmtError
from nmt.text.formats.po_syntax import PluralRule, parse_plural_rule

UNEXPLAINED = "with plural forms that the header's Plural-Forms does not explain"


@lru_cache(maxsize=100)
def forms_to_pair(plural_forms: str, last: int) -> tuple[int, int] | None:
    """Returns the forms that translate a message's singular and its plural, or None if that cannot be told.

    `plural_forms` is the value of the header's `Plural-Forms`, and `last` is the number of the message's last form.
    """
    try:
        rule = parse_plural_rule(plural_forms)
    except NmtError:  # Only messages with more than two forms need the rule.
        rule = None
    if not rule:
        return (0, last) if last <= 1 else None
    singular, plural = rule.forms[1], _general_plural(rule)
    if singular < last < plural:  # The header has since gained a form. Rules end with the general plural.
        return singular, last
    return singular, plural


def _general_plural(rule: PluralRule) -> int:
    """Returns the form that translates a msgid_plural: the first, from 3 things on, that serves several numbers.

    That passes over forms for none or for two, which often spell the number out. Without one, the singular serves.
    """
    singular = rule.forms[1]
    return next((form for form in rule.forms[3:] if form != singular and rule.forms.count(form) > 1), singular)
