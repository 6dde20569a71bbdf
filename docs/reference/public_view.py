"""Doxygen's input filter: prints a header as a user sees it, with every line in its place."""

import re
import sys
from pathlib import Path

# Users never name these types of `detail`, but do call their members.
SHOWN = ("tiled_array", "tile_options", "held_stage", "ring_consumer", "channel_list")

HIDDEN_NAMESPACE = r"^namespace (detail|std) \{\n.*?^\}  // namespace \1$"
FUNCTION_OBJECT = r"^WARPLINE_FUNCTION_OBJECT detail::(\w+)(?:<\w+>)? (\w+)\{\};"
ARGUMENTS = r"<((?:[^<>]|<[^<>]*>)*)>"  # Of a template, two levels deep.

# Patterns and their replacements, in order.
SPELLINGS = (
    (r"^#define (?!WARPLINE_VERSION_)(?:.*\\\n)*.*", ""),
    (r"^WARPLINE_BEGIN$", "namespace warpline {"),
    (r"^WARPLINE_END$", "}"),
    (r"^using ::cuda::std::\w+;", ""),
    (r"^(?:template <.*>\n)?class \w+;", ""),  # A forward declaration.
    (r"^template <.*>\n\w+\(.*\) -> .*;", ""),  # A deduction guide.
    (r"^(?: *template <.*>\n)? *friend [^;{]*;", ""),
    (r"///< (.*)", r"/**< \\brief \1 */"),  # Or a contract on the next line would be joined to it.
    (r"^ protected:", " private:"),
    (r"^ *// NOLINT.*", "///"),  # It may stand between a contract and its declaration.
    (r"^static |\bWARPLINE_LOCAL |\binline |__forceinline__ |\[\[\w+\]\] ", ""),
    (r"\balignas\(.*\) (?=\w+ \{)", ""),
    (r"(?:,\s*)?\bWARPLINE_SITE\b", ""),
    (r"\bWARPLINE_DEVICE\b", "__device__"),
    (r"\bWARPLINE_HOST_DEVICE\b", "__host__ __device__"),
    (r"(?<![\w>])::(?=cuda::|std::)", ""),
    (r"\b(?:detail::)?same" + ARGUMENTS, r"\1"),
    (r"\btypename unless_items<\w+, (.*?)>::type", r"\1"),
    (r"\btypename detail::if_group<Group, (\w+<[^<>]*>)>::type", r"\1"),
    (r"\bdetail::coord_of<(\w+)>", r"coord<\1::rank>"),
    (r"\bdetail::rank_of<(\w+)>", r"\1::rank"),
    (r"\bdetail::warp_size\b", "32"),
    (r"\bdetail::(?=cg::|\w+\(|default_|" + "|".join(SHOWN) + ")", ""),
    (r"\bdetail::\w+(?:" + ARGUMENTS + ")?", "unspecified"),
)


def replace(text, pattern, by, flags=re.M):
    """`re.sub`, which keeps the number of lines. `by` is a template or a function of the match."""

    def padded(match):
        new = by(match) if callable(by) else match.expand(by)
        return new + "\n" * (match[0].count("\n") - new.count("\n"))

    return re.sub(pattern, padded, text, flags=flags)


def shown_types(namespace):
    """A hidden namespace, with all but the definitions of the `SHOWN` types blanked."""
    names = "|".join(SHOWN)
    kept = rf"^(?:///[^\n]*\n)*(?:template <[^\n]*\n)?(?:class|struct) (?:{names}) \{{.*?^\}};"
    return replace(namespace[0], f"({kept})|[^\n]+", lambda m: m[1] or "", re.M | re.S)


def as_function(header, variable):
    """A function object as a declaration with the signature of its `operator()`, on one line."""
    call = rf"^struct {variable[1]} \{{\s*(template .*?)operator\(\)(.*?\)) const \{{"
    found = re.search(call, header, re.M | re.S)
    if not found:
        sys.exit(f"cannot find the operator() of {variable[2]}")
    declaration = f"{found[1]}{variable[2]}{found[2]};".replace("&& given", "&& scratch")
    return " ".join(declaration.split())


def on_own_page(text, path):
    """Puts a header's names on a page that opens with its first comment, under its folder's."""
    name = path.as_posix().rsplit("include/warpline/", 1)[1]
    folder = name.split("/")[0]
    page = re.sub(r"\W", "_", name)
    opening, closing = r"^namespace warpline \{", r"^\}(?=\s*\Z)"
    if folder == "kernels":
        opening, closing = r"^namespace kernels::.* \{", r"^\}  // namespace kernels::.*"
    text = replace(text, opening, lambda m: rf"{m[0]} /** \addtogroup {page} */ /** @{{ */")
    text = replace(text, closing, "/** @} */ }")
    comment = re.sub(r"^//", "///", text.split("\n#", 1)[0], flags=re.M)
    return f"{text}\n/// \\defgroup {page} {name}\n/// \\ingroup {folder}\n{comment}\n"


def public_view(path):
    header = path.read_text(encoding="utf-8")
    if path.suffix == ".md":  # The other pages of the manual are not part of the reference.
        return re.sub(r"\[([^]]*)\]\((?!glossary\.md\))[^)]*\)", r"\1", header)
    if "WARPLINE_BEGIN" not in header:
        return header
    text = replace(header, FUNCTION_OBJECT, lambda m: as_function(header, m))
    text = replace(text, HIDDEN_NAMESPACE, shown_types, re.M | re.S)
    for pattern, by in SPELLINGS:
        text = replace(text, pattern, by)
    return on_own_page(text, path) if re.search(r"^///", text, re.M) else text


if __name__ == "__main__":
    sys.stdout.write(public_view(Path(sys.argv[1])))
