"""Assert that each finding links to a table that contains the numbers it cites."""

import re

from rocaudit import formatting
from tests.support.html_pages import Page, extract_text

_NUMBER_PATTERN = re.compile(r"(?<![\w.])\d[\d,]*(?:\.\d+)?%?")
# Settings that a finding's text repeats. They appear in the policy appendix, not in the evidence.
_SETTING_PATTERN = re.compile(r"95% (?:interval|confidence)|needs at least 20|probability of 1|lead over 0.5")


def _list_cited_numbers(finding):
    sentence = finding["finding"].removeprefix(formatting.format_scope(finding))
    return _NUMBER_PATTERN.findall(_SETTING_PATTERN.sub("", sentence))


def _is_number_shown(number, shown_numbers):
    """Return whether `number` is in `shown_numbers` at its own precision: 20% matches 20.0%, and 4.81 matches 4.808."""

    def parse_number(text):
        return float(text.rstrip("%").replace(",", ""))

    digits = len(number.rstrip("%").partition(".")[2])
    candidates = [
        parse_number(candidate) for candidate in shown_numbers if candidate.endswith("%") == number.endswith("%")
    ]
    tolerance = 0.5001 * 10**-digits if digits else 0
    return any(abs(candidate - parse_number(number)) <= tolerance for candidate in candidates)


def assert_findings_have_evidence(result):
    page = Page.from_result(result)
    cells = list(page["findings"].iter("td"))
    for finding in result.findings.to_dicts():
        (cell,) = [cell for cell in cells if extract_text(cell).startswith(" ".join(finding["finding"].split()))]
        anchor = cell.find("a").get("href").removeprefix("#")
        if finding["by"] and finding["subject"] != formatting.EVERY_SEGMENT:
            assert extract_text(page[anchor].find("h3")) == formatting.format_scope(finding)
        shown_numbers = _NUMBER_PATTERN.findall(" ".join(" ".join(cells) for cells in page.get_rows(anchor)))
        missing_numbers = [
            number for number in _list_cited_numbers(finding) if not _is_number_shown(number, shown_numbers)
        ]
        assert not missing_numbers, finding["finding"]
    for link in page.root.iter("a"):
        assert page[link.get("href").removeprefix("#")] is not None
