"""Parse and run the code blocks of a documentation page.

| Block | Handling |
|---|---|
| `sh` | Each line is run. It must exit 0, unless it ends in a comment such as `# exits 3` |
| `python` | It is run |
| `toml` | It must be valid settings. If its first line is a comment that names a file, it is saved there |
| `text`, straight after `sh` or `python` | It must be what that printed. `...` stands for anything |
"""

import re
import shlex
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rocaudit.cli.app import run_command_line
from rocaudit.config.loader import convert_options

_EXAMPLE = re.compile(r"^```(sh|python|toml)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Example:
    language: str
    code: str
    output: str  # empty where the page shows none


def parse_examples(page: Path) -> Iterator[Example]:
    for language, code, output in _EXAMPLE.findall(page.read_text()):
        yield Example(language, code, output)


def run_example(example: Example) -> None:
    if example.language == "python":
        exec(example.code, {})
    elif example.language == "toml":
        _save_config(example.code)
    else:
        for line in example.code.replace("\\\n", "").splitlines():
            run_line(line)


def run_line(line: str) -> None:
    program, *arguments = shlex.split(line, comments=True)
    exit_comment = re.search(r"# exits (\d)$", line)
    expected = int(exit_comment[1]) if exit_comment else 0
    assert (program, run_command_line(arguments)) == ("rocaudit", expected), line


def _save_config(code: str) -> None:
    assert convert_options(tomllib.loads(code))
    if file_comment := re.match(r"# (\S+\.toml)\n", code):
        path = Path(file_comment[1])
        path.parent.mkdir(exist_ok=True)
        path.write_text(code)


def matches_output(documented: str, actual: str) -> bool:
    """Return whether `actual` equals `documented`, ignoring whitespace. `...` in `documented` matches any text."""
    pieces = [re.escape(" ".join(piece.split())) for piece in documented.split("...")]
    return re.fullmatch(".*?".join(pieces), " ".join(actual.split())) is not None
