"""Completion codes, such as 7KQM-X3TD-9WHC."""

import secrets
import unicodedata

# Excludes vowels, so that no code spells a word, and confusable characters (0, 1, 5, B, L, S, Z).
ALPHABET = "2346789CDFGHJKMNPQRTVWXY"
CODE_LENGTH = 12  # 55 bits
GROUP_LENGTH = 4


def generate_code() -> str:
    return normalize_code("".join(secrets.choice(ALPHABET) for _ in range(CODE_LENGTH)))


def normalize_code(text: str) -> str:
    """Convert a typed code to its stored form, ignoring case, whitespace and punctuation."""
    code = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).upper()))
    return "-".join(code[start : start + GROUP_LENGTH] for start in range(0, len(code), GROUP_LENGTH))
