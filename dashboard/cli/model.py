"""netassay model."""

from dataclasses import asdict, replace
from typing import Annotated

from pydantic import Field

from core.base.settings import POSITIONAL, DeviceSetting
from core.data.options import DataOptions
from core.models.options import ModelOptions
from dashboard.cli.command import Command, Output


class ModelCommand(Command):
    model: Annotated[str, POSITIONAL] = Field(
        description="A model's file or folder, its name on the hub, or sample:cnn."
    )
    data: Annotated[str | None, POSITIONAL] = Field(default=None, description="Images or a table to try it on.")
    limit: int | None = Field(default=None, ge=1, description="How many examples to try. By default, all.")
    layers: bool = Field(default=False, description="List the layers instead of the first predictions.")
    outputs: bool = Field(default=False, description="List which output each class is, and its accuracy, instead.")
    device: DeviceSetting = "auto"
    model_options: ModelOptions = ModelOptions()
    data_options: DataOptions = DataOptions()

    def execute(self) -> Output:
        from core.base.devices import choose_device, on_gpu_or_cpu
        from core.models.card import model_card
        from core.models.load import load_model
        from core.models.pairing import load_pair

        self.model_options.require_among([self.model])
        if self.data is None:
            model, data = load_model(self.model, self.model_options), None
        else:
            options = (self.model_options, self.data_options)
            model, data = load_pair(self.model, self.data, *options, part="test", limit=self.limit)
        card, notes = on_gpu_or_cpu(self.device, lambda device: model_card(model.to(choose_device(device)), data))
        card = replace(card, notes=(*notes, *card.notes))
        facts = "\n".join(f"{name:<15}{value}" for name, value in {"Model": card.name, **card.facts()}.items())
        text = "\n\n".join(
            filter(None, [card.warning, card.caveat, facts, "\n".join(f"Note: {note}" for note in card.notes)])
        )
        rows = card.layers if self.layers or data is None else card.predictions
        if self.outputs:
            rows = card.outputs
        return Output(text, rows, asdict(card))
