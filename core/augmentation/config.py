"""The settings of a comparison, and the names of its arms."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator

from core.base.norms import read_budget
from core.base.settings import Config

Arm = Literal["none", "dropout", "cutout", "cutmix", "mixup", "patches", "labels", "paper", "best", "cutmix-long"]

ARM_TITLES: dict[Arm, str] = {
    "none": "No augmentation",
    "dropout": "Region dropout",
    "cutout": "Cutout",
    "cutmix": "CutMix",
    "mixup": "Mixup",
    "patches": "Patches only",
    "labels": "Labels only",
    "paper": "Paper's recipe",
    "best": "Improved recipe",
    "cutmix-long": "CutMix, same total time",
}
USES_TEACHERS: frozenset[Arm] = frozenset({"labels", "paper", "best"})
USUAL_ARMS: tuple[Arm, ...] = ("none", "cutout", "cutmix", "paper", "best")

Share = Annotated[float, Field(gt=0, le=0.75)]


class AugmentConfig(Config):
    arms: tuple[Arm, ...] = Field(
        default=(),
        title="Recipes",
        description="The ways of training to compare. paper is generated patches with a fixed mix of labels; best "
        "corrects labels by the evidence and learns from a pretrained teacher. By default none,cutout,cutmix,paper,"
        "best; or best alone to improve or harden one model. A model of your own is hardened as it is.",
    )
    repeats: int | None = Field(
        default=None,
        ge=1,
        le=30,
        title="Repeats",
        description="How often each recipe is trained afresh. It takes two or more to tell a gain from luck. By "
        "default 3, or 1 to improve or harden one model.",
    )
    epochs: int | None = Field(
        default=None,
        ge=1,
        le=1000,
        title="Epochs",
        description="Passes over the data, for the improved recipe, its teachers and hardening. By default it depends "
        "on the data and the network.",
    )
    equal: Literal["time", "steps"] = Field(
        default="time",
        title="Equal",
        description="time trains cheaper recipes for longer, until they have had what the improved one takes with its "
        "teachers. steps gives all the same epochs, as the paper does, but for cutmix-long.",
    )
    harden: float | None = Field(
        default=None,
        gt=0,
        le=0.5,
        title="Harden against attack",
        description="Then fine-tune the model on attacks that change each pixel by at most this much, such as 8/255.",
    )
    damage: bool = Field(
        default=False,
        title="Harden against damage",
        description="Then fine-tune the model on noise, blur, JPEG, changed light and small turns.",
    )
    label_noise: float = Field(
        default=0.0,
        ge=0,
        le=0.6,
        title="Wrong labels to plant",
        description="The share of training labels to replace by wrong ones, to see how each recipe copes.",
    )
    task: Literal["auto", "classification", "segmentation"] = Field(
        default="auto", title="Task", description="auto is segmentation if the data has masks."
    )
    network: Literal["auto", "pretrained", "small", "se-resnet-50", "deeplabv3+"] = Field(
        default="auto",
        title="Network",
        description="auto is pretrained for images over 64 pixels, and otherwise small. The paper's SE-ResNet-50 "
        "(classification) and DeepLabv3+ (segmentation) start from scratch, and are very slow without a GPU.",
    )
    teacher: Literal["pretrained", "same-network"] = Field(
        default="pretrained",
        title="Teacher",
        description="pretrained is a head on a pretrained encoder. same-network is the paper's way, and always that "
        "for masks: copies of the student, trained on folds.",
    )
    encoder: str | None = Field(
        default=None,
        title="Encoder",
        description="A timm name or folder. By default DINOv2-S, or MobileNetV4 to teach on images of up to 64 pixels.",
    )
    width: int | None = Field(
        default=None,
        ge=4,
        le=256,
        title="Network width",
        description="Channels in the small network's first layer. By default 32 to classify colour images, else 16.",
    )
    restarts: int = Field(
        default=1, ge=0, le=5, title="Warm restarts", description="How often a student's learning rate starts again."
    )
    flip: bool = Field(
        default=False,
        title="Mirror images",
        description="Mirror images left to right at random, in all recipes. Only if that never changes a label.",
    )
    mask_size: Share | None = Field(
        default=None,
        title="Mask size",
        description="The dropped square's side, as a share of the image's. By default 1/8 up to 64 pixels, then 1/4.",
    )
    sweep: tuple[Share, ...] = Field(
        default=(),
        max_length=12,
        title="Mask sizes to sweep",
        description="Also train the paper's recipe at each of these mask sizes, such as 0.125,0.25,0.5.",
    )
    patch_target: Literal["thumbnail", "inpaint"] = Field(
        default="thumbnail",
        title="Patch target",
        description="What the generator learns to draw: the whole image in small, or what the mask hides.",
    )
    generator_epochs: int = Field(
        default=6, ge=1, le=500, title="Generator epochs", description="Each sees up to 2,048 images."
    )
    generator_width: int | None = Field(
        default=None,
        ge=2,
        le=64,
        title="Generator width",
        description="Channels in its first layer. By default the paper's 32 on a GPU, and 8 on a CPU.",
    )
    generated_share: float = Field(
        default=0.0,
        ge=0,
        le=1,
        title="Generated patches",
        description="The share of images to which the improved recipe adds a generated patch.",
    )
    real_share: float | None = Field(
        default=None,
        ge=0,
        le=1,
        title="Real patches",
        description="The share to which it adds a part of another image. By default 0.125 with a pretrained "
        "encoder, 0 without, and 0.5 with masks.",
    )
    folds: int = Field(
        default=5,
        ge=2,
        le=10,
        title="Folds",
        description="A same-network teacher trains on all folds but the one it labels.",
    )
    teachers: int = Field(
        default=1, ge=1, le=5, title="Teachers a fold", description="The labels of several teachers are averaged."
    )
    temperature: float = Field(
        default=1.0, ge=0.1, le=20, title="Temperature", description="Above 1, the teachers' labels are made softer."
    )
    teacher_weight: float = Field(
        default=0.3, ge=0, le=1, title="Teacher's weight", description="Its share of a label in the paper's recipe."
    )
    random_weights: bool = Field(
        default=False,
        title="Random weights",
        description="Draw each image's weight from a Beta law with that mean: Beta(3, 7) for 0.3.",
    )

    @field_validator("arms", "sweep")
    @classmethod
    def _each_once(cls, values: tuple) -> tuple:
        return tuple(dict.fromkeys(values))

    @field_validator("harden", mode="before")
    @classmethod
    def _fractions_are_welcome(cls, value: Any) -> Any:
        return read_budget(value) if isinstance(value, str) else value

    @property
    def hardens(self) -> bool:
        return self.harden is not None or self.damage

    def settled(self, has_start: bool) -> Self:
        """With the recipes and repeats that were left open. `has_start`: the run starts from a model that was named."""
        arms: tuple[Arm, ...] = USUAL_ARMS
        if has_start and self.hardens and not self.sweep:
            arms = ()
        elif has_start or self.hardens:
            arms = ("best",)
        repeats = self.repeats or (3 if arms == USUAL_ARMS else 1)
        return self.model_copy(update={"arms": self.arms or arms, "repeats": repeats})
