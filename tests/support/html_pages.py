"""Readers for the HTML and PDF reports of a run."""

import pypdf
import tinyhtml5


class Page:
    """A run's HTML report, parsed as a browser would parse it."""

    def __init__(self, run_directory):
        self.html = (run_directory / "report.html").read_text()
        self.root = tinyhtml5.parse(self.html, namespace_html_elements=False)

    @classmethod
    def from_result(cls, result):
        return cls(result.write(pdf=False))

    def __getitem__(self, anchor):
        (element,) = self.root.findall(f".//*[@id='{anchor}']")
        return element

    def get_text(self, anchor):
        return extract_text(self[anchor])

    def get_rows(self, anchor):
        """Return the cell texts of each table row under the element with id `anchor`."""
        return [[extract_text(cell) for cell in row] for row in self[anchor].iter("tr")]

    @property
    def sections(self):
        return [section.get("id") for section in self.root.iter("section")]


def extract_text(element):
    return " ".join("".join(element.itertext()).split())


def read_pdf_pages(run_directory):
    return [page.extract_text() for page in pypdf.PdfReader(run_directory / "report.pdf").pages]
