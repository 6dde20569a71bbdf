"""Fails if a public name has no `///` contract, or a signature in the reference shows internals.

Usage: check.py DOXYGEN ROOT
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

# What a range-based `for` uses. The contract of the range covers them.
RANGE_TYPES = ("::iterator", "::sentinel")
RANGE_CALLS = ("begin", "end", "operator*", "operator++", "operator!=")
CONTRACT = ("briefdescription", "detaileddescription")
CLASSES = ("class", "struct", "union")


def text_of(node, *tags):
    return " ".join("".join(part.itertext()) for tag in tags for part in node.findall(tag)).strip()


def quoted_in_contract(node):
    """The words that its contract has in backticks."""
    return {code.text for tag in CONTRACT for code in node.findall(f"{tag}//computeroutput")}


def place_of(node):
    location = node.find("location")
    return f"{location.get('file')}:{location.get('line')}"


def without_const(member):
    return member.findtext("name"), re.sub(r"\bconst\b|[\s&]", "", text_of(member, "argsstring"))


def check_members(scope):
    """The complaints about the public members of a namespace, a class or a header's page."""
    members = [m for m in scope.iter("memberdef") if m.get("prot") == "public"]
    calls = {m.findtext("name") for m in members if m.get("kind") == "function"}
    covered = {without_const(m) for m in members if text_of(m, *CONTRACT)}
    fields = quoted_in_contract(scope) if scope.get("kind") in CLASSES else set()
    for member in members:
        name = member.findtext("name")
        if not (
            without_const(member) in covered
            or re.search(r"=\s*(delete|default)$", text_of(member, "argsstring"))
            or (name in RANGE_CALLS and {"begin", "end"} <= calls)
            or (name in fields and member.get("kind") == "variable")
        ):
            yield f"{place_of(member)}: {name} has no contract"
        for value in member.findall("enumvalue"):
            value_name = value.findtext("name")
            if not text_of(value, *CONTRACT) and value_name not in quoted_in_contract(member):
                yield f"{place_of(member)}: {name}::{value_name} has no contract"
        if leak := re.search(r"\b(detail|ptx)::|WARPLINE_", text_of(member, "type", "argsstring")):
            yield f"{place_of(member)}: {name} shows {leak[0]} in its signature"


def read_scopes(doxygen, root):
    """Every namespace, class and page of the reference, from Doxygen's XML."""
    with tempfile.TemporaryDirectory() as out:
        settings = (root / "docs/reference/Doxyfile").read_text(encoding="utf-8")
        settings += f'OUTPUT_DIRECTORY = "{out}"\n'
        settings += "GENERATE_HTML = NO\nGENERATE_XML = YES\nXML_PROGRAMLISTING = NO\n"
        if subprocess.run([doxygen, "-"], input=settings, text=True, cwd=root).returncode != 0:
            sys.exit("Doxygen has refused the headers")
        pages = [ElementTree.parse(path) for path in Path(out).glob("xml/*.xml")]
    return [scope for page in pages for scope in page.iter("compounddef")]


def check(doxygen, root):
    """Returns the complaints."""
    complaints, names = set(), set()
    for scope in read_scopes(doxygen, root):
        name = scope.findtext("compoundname")
        if scope.get("prot", "public") != "public" or name.endswith(RANGE_TYPES):
            continue
        if scope.get("kind") in CLASSES and not text_of(scope, *CONTRACT):
            complaints.add(f"{place_of(scope)}: {name} has no contract")
        names.update(member.findtext("name") for member in scope.iter("memberdef"))
        complaints.update(check_members(scope))
    # One of each kind that the filter rewrites, so that an empty reference cannot pass.
    for name in {"reduce", "launch", "vector_at", "release", "copy_if"} - names:
        complaints.add(f"{name} is missing from the reference")
    return sorted(complaints)


if __name__ == "__main__":
    sys.exit("\n".join(check(sys.argv[1], Path(sys.argv[2]))) or 0)
