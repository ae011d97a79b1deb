"""The arms of a comparison, and the dependencies among them. Imports no numerical library."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from wixlib.boosting.choices import validate_choice
from wixlib.errors import InputError

ARMS = {
    "raw_used": "the columns drawn on",
    "paper": "the paper's features",
    "raw_all": "every column",
    "signed": "features signed by class",
    "soft": "features with soft edges",
    "soft_plus_raw": "soft blended with raw_all",
    "random_boxes": "random boxes, same pairs",
    "scorecard": "a weight for each drawn box",
}
CONTROL_ARM = "random_boxes"
BLEND_ARM = "soft_plus_raw"
SCORECARD_ARM = "scorecard"
DRAWN_ARMS = ("soft", "signed", "paper")  # most informative first
MAX_REPEATS = 100
REPEATS_HELP = "Report the spread over this many seeds. Each repeat of a dry run has a new split and crowd."

DRAWN_BY_CHOICES = {
    "people": "people",
    "simulated": "simulated drawers",
    "mixed": "people and simulated drawers together",
    "researcher": "the researcher",
    "pooled": "people and the researcher together",
}
ORIGINS = ("people", "researcher", "simulated")  # in order of preference
_COMBINED_ORIGINS = {"mixed": {"people", "simulated"}, "pooled": {"people", "researcher"}}


def select_origins(available: Collection[str], drawn_by: str | None = None) -> set[str]:
    """Return the origins that `drawn_by` names or, by default, only the first that is available."""
    drawn_by = drawn_by or next((origin for origin in ORIGINS if origin in available), ORIGINS[0])
    return _COMBINED_ORIGINS.get(validate_choice(DRAWN_BY_CHOICES, drawn_by, "drawn_by value"), {drawn_by})


def validate_repeat_count(count: int) -> None:
    if not 1 <= count <= MAX_REPEATS:
        raise InputError(f"repeats must be from 1 to {MAX_REPEATS}, got {count}.", field="repeats")


@dataclass(frozen=True)
class ArmSelection:
    arms: list[str]
    encoding: str | None  # the leading drawn arm, which the control, curve and contributions use

    @classmethod
    def from_names(cls, requested_arms: Iterable[str] | None, protocol: str) -> ArmSelection:
        """Add dependencies: a drawn arm adds the control, and the control or the blend adds a drawn arm."""
        if requested_arms is None:
            requested_arms = ["raw_used", "paper"] if protocol == "paper" else ARMS
        names = requested_arms.split(",") if isinstance(requested_arms, str) else requested_arms
        arms = {validate_choice(ARMS, name.strip(), "arm") for name in names if name.strip()}
        if not arms:
            raise InputError(f"arms must name at least one arm from {', '.join(ARMS)}.")
        if BLEND_ARM in arms or (CONTROL_ARM in arms and arms.isdisjoint(DRAWN_ARMS)):
            arms.add("soft")
        encoding = next((name for name in DRAWN_ARMS if name in arms), None)
        if encoding:
            arms.add(CONTROL_ARM)
        return cls([arm for arm in ARMS if arm in arms], encoding)

    @property
    def has_verdict(self) -> bool:
        return bool(self.encoding) or SCORECARD_ARM in self.arms

    def describe_arm(self, arm: str) -> str:
        if arm == CONTROL_ARM and self.encoding != "soft":
            return f"{ARMS[arm]}, encoded as {self.encoding}"
        return ARMS[arm]
