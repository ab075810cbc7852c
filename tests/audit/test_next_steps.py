"""A next step is one click, and the new model is judged on examples that it did not train on."""

import numpy as np
import pandas as pd
import pytest
import torch
from playwright.sync_api import expect

from core import AuditConfig, InputError, audit_model, load_data, load_model
from core.audit import fixes
from core.audit.request import AuditRequest
from core.base.seeds import borrowed_global_seed
from core.data.identity import content_hashes
from core.runs.execute import execute
from core.runs.workspace import Workspace
from dashboard.audit.next_steps import request_for
from tests.audit import shapes
from tests.support.command import as_json


def test_without_a_test_part_a_fifth_is_kept_from_the_new_training(tmp_path, monkeypatch):
    seen, train = [], fixes.compare_augmentations
    monkeypatch.setattr(fixes, "compare_augmentations", lambda *args, **more: seen.extend(args) or train(*args, **more))
    x, y = shapes.pictures(60, 0)
    twice = np.concatenate([x, x]), np.concatenate([y, y])
    result = audit_model(shapes.model(3), twice, AuditConfig(fix="harden", only=["attack"]), output=tmp_path)
    training, held_out = seen[:2]
    assert not set(content_hashes(training)) & set(content_hashes(held_out))
    assert [(change.count, change.paired) for change in result.changes] == [(24, True)] * 2
    assert result.baseline.statuses["attack"] == "fail" and result.unmet() == []
    new = load_model(tmp_path / "student.onnx")
    assert result.accuracy == (new.logits(held_out.tensor()).argmax(1).numpy() == held_out.y).mean()


def test_a_table_cannot_be_fixed():
    with pytest.raises(InputError, match="labelled images"):
        audit_model(torch.nn.Linear(2, 2), (np.eye(2).repeat(9, 0), np.arange(18) // 9), AuditConfig(fix="harden"))


def test_a_second_step_starts_from_what_the_first_made(home):
    run = Workspace(home).new_run(AuditRequest(model="old.pt", data="photos", config=AuditConfig(fix="retrain")))
    request, files = request_for("harden", run), run.folder / "files"
    assert (request.model, request.data) == (str(files / "student.onnx"), str(files / "corrected-index.csv"))
    assert request.config.fix == "harden" and request_for("more-time", run).model == "old.pt"


def test_one_click_hardens_a_model_and_the_report_links_to_the_evidence(visitor, server, files):
    config = AuditConfig(only=["attack"], time_budget=1e5)
    run = Workspace(server.home).new_run(AuditRequest(model="fragile.onnx", data="shapes.npz", config=config), files)
    execute(run)
    visitor.open(f"audit?run={run.id}")
    assert "it is easy to fool on purpose" in visitor.finding
    visitor.click("Evidence")
    expect(visitor.page.get_by_role("dialog").get_by_text("Accuracy at each budget")).to_be_visible()
    visitor.page.keyboard.press("Escape")
    visitor.settle().run("Harden it")
    assert "fragile (hardened)" in visitor.finding and "Beside the old model" in visitor.text
    assert "saved after" not in visitor.text
    report = visitor.download("Report").read_text("utf-8")
    assert 'href="#run-1-attack"' in report and 'id="run-1-attack"' in report


def test_a_sealed_split_is_audited_as_its_two_sides(tmp_path, capsys):
    """A table of noise can only be learnt by heart, and such a model is easy to trace. One that never saw it is not."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(600, 40)).round(3)).add_prefix("c")
    rows.assign(label=(rows.c0 + 0.7 * random.normal(size=600) > 0).astype(int)).to_csv(
        tmp_path / "rows.csv", index=False
    )
    as_json(capsys, "split", tmp_path / "rows.csv", "--output", tmp_path / "split")
    private = load_data(tmp_path / "split" / "private.csv")
    with borrowed_global_seed(0):
        owner = torch.nn.Sequential(torch.nn.Linear(40, 64), torch.nn.ReLU(), torch.nn.Linear(64, 2))
    optimiser = torch.optim.Adam(owner.parameters(), 0.01)
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(owner(private.tensor()), torch.tensor(private.y)).backward()
        optimiser.step()
    stranger = torch.nn.Linear(40, 2, bias=False)
    stranger.weight.data = torch.eye(2, 40).flip(0) * torch.tensor([[0], [2]])

    config = AuditConfig(only=["theft"], time_budget=1e5)
    own, other = (audit_model(model, tmp_path / "split", config) for model in (owner, stranger))
    assert (own.check("theft").status, own.check("theft").next_step) == ("pass", "")
    assert other.check("theft").status == "warn" and "hard to prove" in other.finding
    assert "300 test rows" in own.about_accuracy
