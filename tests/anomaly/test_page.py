import pandas as pd
import pytest
from playwright.sync_api import expect

from core.anomaly.api import detect_anomalies
from core.anomaly.config import AnomalyConfig
from core.runs.run import SAMPLE_RUNS, Run
from dashboard.anomaly.charts import exhibits

HOSTILE = "<b>price</b> **net**"


def flagged_count(visitor):
    return int(visitor.page.get_by_test_id("stMetricValue").first.inner_text())


def test_upload_a_csv_move_the_threshold_and_download_the_flagged_rows(visitor, parcels, tmp_path):
    table = parcels(300).rename(columns={"price": HOSTILE})
    table.loc[17, HOSTILE] = 500
    table.to_csv(tmp_path / "parcels.csv", index=False)
    visitor.open("anomaly?new=1").upload("Upload data", tmp_path / "parcels.csv").run()
    before = flagged_count(visitor)
    assert visitor.finding.startswith(f"{before} of 300 rows")

    visitor.page.get_by_role("slider").press("PageUp")
    expect(visitor.page.get_by_test_id("stMetricValue").first).not_to_have_text(str(before))
    after = flagged_count(visitor.settle())
    assert visitor.finding.startswith(f"{after} of 300 rows")
    assert pd.read_csv(visitor.download("scored.csv")).anomaly_flag.sum() == after
    rows = pd.read_csv(visitor.download("Flagged rows"))
    assert 0 < len(rows) == after < before and rows.anomaly_flag.all()
    assert rows.loc[rows.anomaly_score.idxmax(), HOSTILE] == 500

    visitor.click("Ranked anomalies", "tab")
    assert "Why row 19 stands out" in visitor.text
    expect(visitor.page.locator(".ytick").first).to_have_text(HOSTILE)
    visitor.page.get_by_test_id("stDataFrame").first.click(position={"x": 30, "y": 88})
    expect(visitor.page.get_by_role("heading", name="stands out")).not_to_contain_text("row 19 ")

    visitor.toggle("New run").toggle("A saved detector").choose("New data", "Yours: parcels.csv").run()
    assert "of 300 rows" in visitor.finding and "--detector" in visitor.text


def test_the_image_sample_and_the_lesson(visitor):
    visitor.open("anomaly?run=sample:anomaly-images")
    for tab, text in [("Ranked anomalies", "drew on"), ("Other detectors", "ROC"), ("Inside the model", "Memory size")]:
        assert text in visitor.click(tab, "tab").text
    visitor.open("lessons?lesson=Anomalies")
    assert "Plain autoencoder: passes as normal" in visitor.text and "With a memory: flagged" in visitor.text


@pytest.mark.parametrize("name", ["anomaly", "anomaly-images"])
def test_the_samples_have_every_exhibit(name):
    titles = {shown.title for shown in exhibits(Run(SAMPLE_RUNS / name).result())}
    assert {"ROC curve", "Losses", "Codes against the prior", "Memory size"} <= titles


def test_a_single_row_of_a_single_column_can_be_drawn(parcels):
    result = detect_anomalies(parcels(50)[["price"]], pd.DataFrame({"price": [900.5]}), AnomalyConfig(steps=1))
    assert [shown.title for shown in exhibits(result)][:2] == ["How abnormal each row looks", "Why row 1 stands out"]
