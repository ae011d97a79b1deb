"""Removal of platform IDs and completion codes from text that leaves the site."""

import re
from typing import Any

from crowd.models import Participant, Recruitment, Study, Submission
from crowd.selectors.payments import extract_codes

MIN_SUBSTRING_ID_LENGTH = 6  # a shorter ID, such as "a", is redacted only as a whole word
REPLACEMENT = "…"
# Prolific's IDs, and Mechanical Turk's worker and assignment IDs, which the study may never have stored.
PLATFORM_ID_PATTERN = re.compile(
    r"(?<![a-z\d])(?:[a-f\d]{24}|a(?=[a-z]*\d)[a-z\d]{11,20}|3[a-z\d]{29})(?![a-z\d])", re.IGNORECASE
)


class Redactor:
    def __init__(self, study: Study) -> None:
        rows = [
            *Participant.objects.filter(recruitment__study=study).values_list("external_id", "assignment_id"),
            *Submission.objects.filter(recruitment__study=study).values_list("external_id", "assignment_id"),
            *Recruitment.objects.filter(study=study).values_list("finished_code", "declined_code"),
        ]
        self._ids = {value.lower() for row in rows for value in row if value}
        self._id_lengths = sorted(set(map(len, self._ids)), reverse=True)
        self._codes = set(study.visits.values_list("code", flat=True))
        self._question_types = {question["name"]: question["type"] for question in study.questions}

    def redact_text(self, text: str) -> str:
        if not text:
            return text
        for code in self._codes.intersection(extract_codes(text)):
            pattern = r"[\W_]*".join(str(code).replace("-", ""))
            text = re.sub(pattern, REPLACEMENT, text, flags=re.IGNORECASE)
        for length in self._id_lengths:
            lowercase, boundary = text.lower(), r"\b" * (length < MIN_SUBSTRING_ID_LENGTH)
            for match in self._ids.intersection(lowercase[i : i + length] for i in range(len(lowercase))):
                text = re.sub(boundary + re.escape(match) + boundary, REPLACEMENT, text, flags=re.IGNORECASE)
        return PLATFORM_ID_PATTERN.sub(REPLACEMENT, text)

    def redact_answers(self, answers: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        """Return `Visit.answers` with free text redacted, and without any number that is an ID."""
        return {
            page: {
                name: self.redact_text(str(value)) if self._question_types.get(name) == "text" else value
                for name, value in page_answers.items()
                if not self._is_numeric_id(value)
            }
            for page, page_answers in answers.items()
        }

    def _is_numeric_id(self, value: Any) -> bool:
        text = str(value).removesuffix(".0")
        return isinstance(value, int | float) and len(text) >= MIN_SUBSTRING_ID_LENGTH and text in self._ids
