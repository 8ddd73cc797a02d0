"""Results as JUnit XML: a suite for each system, and a test for each jar or bundle."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from packager.findings import Finding
from packager.reports.digest import title_of
from packager.support.text import xml_safe
from packager.verify.results import Result, TargetResult


def _described(findings: Sequence[Finding]) -> str:
    lines = (
        f"{each.severity} {each.code}: {each.file} {each.explanation}\n  {each.reason or each.fix}" for each in findings
    )
    return xml_safe("\n".join(lines))


def _add_case(suite: Element, result: TargetResult) -> None:
    """What was accepted or ignored is skipped, and never a pass."""
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=xml_safe(title_of(result)))
    if errors := [each for each in result.findings if each.severity == "error"]:
        message = xml_safe(f"{errors[0].file} {errors[0].explanation}")
        SubElement(case, "failure", type=errors[0].code, message=message).text = _described(errors)
    elif errors := [each for each in result.findings if each.severity == "incomplete"]:
        message = xml_safe(f"incomplete: {errors[0].file} {errors[0].explanation}")
        SubElement(case, "error", type=errors[0].code, message=message).text = _described(errors)
    elif result.has_failed or (result.ignored and not result.entry):
        SubElement(case, "skipped", message="accepted" if result.has_failed else "ignored")
    others = _described([each for each in result.findings if each not in errors])
    SubElement(case, "system-out").text = xml_safe(
        "\n".join(filter(None, (f"level: {result.level}", others, *result.notes)))
    )


def document(overall: Result) -> str:
    top, suites = Element("testsuites", name="packager verify-load"), dict[str, Element]()
    for result in overall.bundles:
        if result.place not in suites:
            suites[result.place] = SubElement(top, "testsuite", name=xml_safe(result.place or "targets"))
        _add_case(suites[result.place], result)
    for element in (top, *suites.values()):
        for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(count, str(len(list(element.iter(tag)))))
    indent(top)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(top, encoding="unicode")}\n'
