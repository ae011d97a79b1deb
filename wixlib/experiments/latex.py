"""Rendering of report tables as LaTeX."""

import re

from wixlib.experiments.report import ReportTable, get_numeric_column_mask

MAX_ROWS_PER_PAGE = 35
# Symbols that reports use and pdfLaTeX does not support as input.
_MATH_SYMBOLS = {"±": r"\pm", "×": r"\times", "−": "-", "′": "'", "≤": r"\le", "≥": r"\ge", "≈": r"\approx"}
_GREEK_LETTERS = {"Φ": r"\Phi", "Δ": r"\Delta", "γ": r"\gamma", "λ": r"\lambda", "η": r"\eta"}
_ESCAPES = {
    **{symbol: "\\" + symbol for symbol in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row, these would be parsed as arguments of the preceding line break.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    **{symbol: f"${command}$" for symbol, command in (_MATH_SYMBOLS | _GREEK_LETTERS).items()},
}


def escape_latex(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text).translate(str.maketrans(_ESCAPES))


def render_latex_table(table: ReportTable) -> str:
    rows = [_format_row(row, is_bold=index in table.marked) for index, row in enumerate(table.format_rows())]
    caption = escape_latex(f"{table.title}. {table.note}" if table.note else table.title)
    alignment = "".join("r" if numeric else "l" for numeric in get_numeric_column_mask(table))
    header = [r"\toprule", _format_row(table.columns), r"\midrule"]
    if len(rows) > MAX_ROWS_PER_PAGE:
        lines = [
            r"% Needs \usepackage{booktabs,longtable}",
            rf"\begin{{longtable}}{{{alignment}}}",
            rf"\caption{{{caption}}} \\",
            *(*header, r"\endfirsthead", *header, r"\endhead"),
            *(*rows, r"\bottomrule", r"\end{longtable}"),
        ]
    else:
        lines = [
            r"% Needs \usepackage{booktabs,graphicx}",
            *(r"\begin{table}", r"\centering", rf"\caption{{{caption}}}"),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",  # shrink to fit
            rf"\begin{{tabular}}{{{alignment}}}",
            *(*header, *rows, r"\bottomrule", r"\end{tabular}}", r"\end{table}"),
        ]
    return "\n".join(lines) + "\n"


def _format_row(cells: list[str], *, is_bold: bool = False) -> str:
    escaped = (rf"\textbf{{{cell}}}" if is_bold else cell for cell in map(escape_latex, cells))
    return " & ".join(escaped) + r" \\"
