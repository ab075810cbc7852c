"""The settings of an ownership test, a split and the theft lab."""

from typing import Any, Literal

from pydantic import Field

from core.base.settings import Config, Settings

Method = Literal["calibrated", "blind-walk", "mingd"]
METHOD_NAMES: dict[Method, str] = {"calibrated": "Calibrated test", "blind-walk": "Blind Walk", "mingd": "MinGD"}
DEFAULT_BUDGET = 1000
"""For a suspect whose queries may cost money. A round number: docs/figures.md shows what it finds."""
PHOTO_BUDGET = 2000
"""For a model of photographs, where each query takes time. Other models at hand are asked about the whole pool."""
FEWEST_EXAMPLES = 20
"""A side. A round floor: power needs hundreds."""
ANSWER_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
CHECK_LEVEL = 0.005
"""For each of at most five tests of fairness, so an honest unsealed split is turned down at most 2.5% of the time."""
LIKELY = 0.8
"""The chance of detection that counts as enough: the usual convention for a test's power."""
THIEFS_SHARE = 2
"""Unless told otherwise, a forecast gives a thief so many examples for each private one."""
SEAL_NAME = "seal.json"
NO_SEAL = "none"
SPLIT_NAME = "split.zip"
QUERIES_NAME = "queries.zip"


class OwnershipConfig(Config):
    method: Method = Field(
        default="calibrated",
        title="Method",
        description="Which test gives the verdict. blind-walk and mingd, from the paper, are weaker and need a victim.",
    )
    labels_only: bool = Field(
        default=False, title="Labels only", description="Use only the class that a suspect names, not its confidence."
    )
    alpha: float = Field(
        default=0.01,
        gt=0,
        le=0.1,
        title="Risk of a false accusation",
        description="The largest chance of accusing any independent suspect, however many are tested together.",
    )
    budget: int | None = Field(
        default=None,
        ge=20,
        title="Query budget",
        description="The most queries that a suspect gets. By default 1,000 for a remote one, and more for a file.",
    )
    compare: bool = Field(
        default=False,
        title="Compare all three methods",
        description="Also run the other two methods. They share any budget equally and never change the verdict.",
    )
    walk_samples: int = Field(
        default=300,
        ge=10,
        le=5000,
        title="Examples walked a side",
        description="The paper's m: how many private and how many public examples Blind Walk and MinGD compare.",
    )
    pool_size: int = Field(
        default=5000,
        ge=100,
        le=100_000,
        title="Examples considered a side",
        description="Larger sets are sampled down to this. More finds more telling examples, and takes longer.",
    )
    show_examples: bool = Field(
        default=False,
        title="Private examples in the report",
        description="Put the most telling private images into the report. Whoever gets the report then has them.",
    )

    @property
    def methods(self) -> list[Method]:
        """The methods to run, starting with the one that gives the verdict."""
        return [self.method, *(method for method in METHOD_NAMES if self.compare and method != self.method)]

    @property
    def method_budget(self) -> int | None:
        return self.budget and self.budget // len(self.methods)


def _as_in_a_test(name: str) -> Any:
    return OwnershipConfig.model_fields[name]


class ForecastConfig(Config):
    """The settings of the test that is forecast."""

    labels_only: bool = _as_in_a_test("labels_only")
    alpha: float = _as_in_a_test("alpha")
    budget: int | None = _as_in_a_test("budget")
    pool_size: int = _as_in_a_test("pool_size")
    thief_examples: int | None = Field(
        default=None,
        ge=1,
        title="The thief's examples",
        description="How many examples of their own a thief puts to your model. By default, twice your private set.",
    )


class SplitConfig(Settings):
    public_share: float = Field(
        default=0.5,
        gt=0,
        lt=1,
        title="Public share",
        description="The share of examples to hold back from training. A few thousand of them are enough.",
    )
    seed: int = Field(default=0, ge=0, lt=2**32, title="Seed", description="The same seed gives the same split.")
    group: str | None = Field(
        default=None,
        title="Group column",
        description="A table's column, such as patient, whose rows belong on one side. It is not used as a feature.",
    )


class LabConfig(Config):
    epochs: int = Field(
        default=30,
        ge=3,
        le=300,
        title="Epochs",
        description="Passes over the private data. The thieves' effort grows in proportion.",
    )
    regularised: bool = Field(
        default=False,
        title="Regularise",
        description="Train on the private data with weight decay, label smoothing and noise, to memorise less.",
    )
    independents: int = Field(
        default=2, ge=1, le=20, title="Independent models", description="How many honest models to train as controls."
    )
    compare: bool = _as_in_a_test("compare")
