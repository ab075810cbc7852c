"""The four questions, and where the dashboard keeps what shows each."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

PAGES = Path(__file__).parents[1] / "pages"


@dataclass(frozen=True)
class Topic:
    name: str
    title: str
    question: str
    method: str
    icon: str
    commands: tuple[str, ...]
    """The analyses whose runs its page shows. The sample run that it opens on is named after the first."""

    @property
    def page(self) -> Path:
        return PAGES / f"{self.name}.py"

    @property
    def charts(self) -> ModuleType:
        """Has `exhibits(result)` and `LIMITS`, and may have `compared(results)`."""
        return import_module(f"dashboard.charts.{self.name}")

    @property
    def view(self) -> ModuleType:
        """Has `show(result, run)`."""
        return import_module(f"dashboard.views.{self.name}")

    @property
    def lesson(self) -> ModuleType:
        """Has `show()`, and may have `prepare()` for what is worth computing ahead."""
        return import_module(f"dashboard.lessons.{self.name}")


ROBUSTNESS = Topic(
    "robustness",
    "Robustness",
    "How large a change does it take to fool this model?",
    "CLEVER",
    ":material/shield:",
    ("robustness",),
)
OWNERSHIP = Topic(
    "ownership",
    "Ownership",
    "Was that model built from my data?",
    "Dataset Inference",
    ":material/fingerprint:",
    ("ownership", "theft-lab"),
)
ANOMALY = Topic(
    "anomaly",
    "Anomalies",
    "Which records or images are abnormal?",
    "MemAAE",
    ":material/troubleshoot:",
    ("anomaly",),
)
AUGMENTATION = Topic(
    "augmentation",
    "Augmentation",
    "Can better patches and labels train a better model?",
    "GAN patches with distilled labels",
    ":material/auto_fix_high:",
    ("augment",),
)
TOPICS = (ROBUSTNESS, OWNERSHIP, ANOMALY, AUGMENTATION)


def topic_of(command: str) -> Topic:
    return next(topic for topic in TOPICS if command in topic.commands)
