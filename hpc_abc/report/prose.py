"""Plain text as HTML, with links to the page's terms and cases. The words themselves stay as they are."""

import re
from collections.abc import Iterable, Mapping

from markupsafe import Markup, escape

from hpc_abc.files.tables.export import printable

NEVER = "(?!)"
_CODE = r"`(?P<code>[\w\[-][^`]{0,80})`"
_TERM = r"(?<![\w-])(?P<term>{})s?(?![\w-])"
# Names stand in lists, as in "in A, B (low) and C." That keeps a case called 3 apart from the number.
_CASE = r"(?:^|(?<=[,:;.] )|(?<=\b[Ii]n )|(?<=\band )|(?<=\bfor ))(?P<case>{})(?=$|[,:;.](?!\d)| (?!{}\b))"


def _any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True))) or NEVER


class Prose:
    """`terms` and `cases` give each one's anchor."""

    def __init__(self, terms: Mapping[str, str], cases: Mapping[str, str], noun: str) -> None:
        # A parameter called "a" would claim the article.
        self._terms = {printable(x): anchor for x, anchor in terms.items() if len(x) > 1 or not x.isascii()}
        self._cases = {printable(name): anchor for name, anchor in cases.items()}
        counts = f"(?:of|to|others|more|{re.escape(noun)}s?)"  # words that follow a number
        usual = f"{_CODE}|{_TERM.format(_any_of(self._terms))}"
        self._usual, self._naming = (
            re.compile(usual),
            re.compile(f"{_CASE.format(_any_of(self._cases), counts)}|{usual}"),
        )

    def __call__(self, text: str, names_cases: bool = False) -> Markup:
        """A term is a link where it first stands in the text."""
        text, parts, end, seen = printable(text), [], 0, set()
        for match in (self._naming if names_cases else self._usual).finditer(text):
            word = match[match.lastgroup or 0]
            if match.lastgroup == "code":
                part = Markup("<code>{}</code>").format(word)
            elif match.lastgroup == "case":
                part = self.case(word)
            elif word in seen:
                continue
            else:
                part = Markup('<a class="term" href="#{}">{}</a>').format(self._terms[word], match[0])
                seen.add(word)
            parts += [escape(text[end : match.start()]), part]
            end = match.end()
        return Markup("").join([*parts, text[end:]])

    def case(self, name: str) -> Markup:
        """A link, if the case has a sheet."""
        if (name := printable(name)) not in self._cases:
            return escape(name)
        return Markup('<a href="#{}">{}</a>').format(self._cases[name], name)

    def cases_in(self, text: str) -> list[str]:
        """Those that a text lists."""
        return list(dict.fromkeys(match["case"] for match in self._naming.finditer(text) if match["case"]))
