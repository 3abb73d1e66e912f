"""JUnit XML with one suite per run and one test case per check. A test case fails if and only if its check is a
breach.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rocaudit.errors import sanitize_text
from rocaudit.results.outcome import Finding, Outcome


def render_junit_xml(outcomes: Sequence[Outcome]) -> bytes:
    root = Element("testsuites", name="rocaudit")
    for outcome in outcomes:
        _add_suite(root, outcome)
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    # Jenkins' junit-10.xsd allows `skipped` on <testsuite>, but not on <testsuites>.
    for suite in root:
        suite.set("skipped", str(len(suite.findall(".//skipped"))))
    indent(root)
    content: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return content + b"\n"


def _add_suite(root: Element, outcome: Outcome) -> None:
    model = sanitize_text(outcome.name or "rocaudit")
    suite = SubElement(root, "testsuite", name=f"{model} {outcome.as_of or ''}".strip())
    run = SubElement(suite, "testcase", classname=model, name="run")
    if outcome.error:
        error = SubElement(run, "error", message=sanitize_text(outcome.error.partition("\n")[0]))
        error.text = "\n".join(map(sanitize_text, outcome.error.splitlines()))
        return
    SubElement(run, "system-out").text = sanitize_text(outcome.run or "")

    for check_name, light in outcome.measures.items():
        case = SubElement(suite, "testcase", classname=model, name=check_name)
        findings = [finding for finding in outcome.findings if finding["measure"] == check_name]
        breaches = [finding for finding in findings if finding["breach"]]
        if breaches:
            failure = SubElement(
                case, "failure", message=sanitize_text(breaches[0]["finding"]), type=breaches[0]["light"]
            )
            failure.text = _format_findings(findings)
        elif findings:
            SubElement(case, "system-out").text = _format_findings(findings)
        elif light == "grey":
            SubElement(case, "skipped", message="Too little data to judge")


def _format_findings(findings: Sequence[Finding]) -> str:
    return "\n".join(
        sanitize_text(f"{finding['light'].upper()} [{finding['id']}] {finding['finding']}") for finding in findings
    )
