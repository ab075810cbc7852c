"""scikit-learn's pipelines, as skl2onnx writes them, give scikit-learn's own answers on the user's own table."""

import numpy as np
import onnx
import pandas as pd
import pytest
import skl2onnx
import torch
from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVC

from core import RobustnessConfig, assess_robustness, export_onnx, load_model, load_pair
from core.base.errors import InputError
from tests.models.support import graph_file, node

pytestmark = pytest.mark.filterwarnings("ignore")

TYPES = {"age": FloatTensorType, "fare": FloatTensorType, "deck": Int64TensorType, "port": StringTensorType}
TYPES["ticket"] = StringTensorType
CLASSIFIERS = {
    "linear": LogisticRegression,
    "mlp": lambda: MLPClassifier((8,), solver="lbfgs", max_iter=30, random_state=0),
    "forest": lambda: RandomForestClassifier(5, max_depth=4, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=5, random_state=0),
    "svm": SVC,
    "neighbours": lambda: KNeighborsClassifier(1),
}


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": random.normal(40, 12, 200).round(1),
            "fare": random.normal(900, 300, 200).round(2),
            "deck": random.integers(1, 4, 200),
            "port": random.choice(["Cork", "Hull", "Oban"], 200).astype(object),
            "ticket": random.choice(["Hull", "return"], 200).astype(object),
        }
    )
    score = (table.age - 40) / 12 + (table.fare - 900) / 300 + 2 * (table.port == "Hull") - (table.deck == 2)
    table["label"] = np.where(score > 0.3, "stays", "leaves")
    table.loc[::7, "age"], table.loc[::9, "port"] = np.nan, ""
    return table


def exported(pipeline, path, types):
    onnx.save(skl2onnx.convert_sklearn(pipeline, initial_types=types, target_opset={"": 18, "ai.onnx.ml": 2}), path)
    return path


def by_columns(classifier, people, folder):
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "fare"]),
        (make_pipeline(SimpleImputer(missing_values="", strategy="most_frequent"), OneHotEncoder()), ["port"]),
        (OneHotEncoder(drop="first"), ["deck"]),
        (OrdinalEncoder(), ["ticket"]),
        sparse_threshold=0,
    )
    pipeline = make_pipeline(steps, classifier).fit(people[list(TYPES)], people.label)
    people[people.columns[::-1]].assign(unused=1.5).to_csv(folder / "people.csv", index=False)
    return pipeline, exported(pipeline, folder / "m.onnx", [(name, kind([None, 1])) for name, kind in TYPES.items()])


def answers(model, data):
    return [model.class_names[number] for number in model.logits(data.tensor()).argmax(1)]


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_pipeline_with_gaps_and_categories_answers_as_scikit_learn_does(people, tmp_path, kind):
    pipeline, path = by_columns(CLASSIFIERS[kind](), people, tmp_path)
    model, data = load_pair(path, tmp_path / "people.csv")
    assert data.columns[:8] == ("age", "fare", "deck=1", "deck=2", "deck=3", "port=Cork", "port=Hull", "port=Oban")
    assert answers(model, data) == pipeline.predict(people).tolist()
    assert model.has_gradients == (kind in ("linear", "mlp")) and not model.opening
    if kind != "svm":
        np.testing.assert_allclose(model.logits(data.tensor()).softmax(1), pipeline.predict_proba(people), atol=1e-4)


@pytest.mark.parametrize("gap", [np.nan, -999.0])
def test_an_imputer_fills_what_it_was_told_is_missing(people, tmp_path, gap):
    rows = people[["age", "fare"]].fillna(gap).to_numpy(np.float32)
    pipeline = make_pipeline(SimpleImputer(missing_values=gap), StandardScaler(), LogisticRegression())
    path = exported(pipeline.fit(rows, people.label), tmp_path / "m.onnx", [("X", FloatTensorType([None, 2]))])
    model, data = load_pair(path, rows)
    assert model.has_gradients
    for x in (data.tensor(), torch.tensor(rows)):
        np.testing.assert_allclose(model.logits(x).softmax(1), pipeline.predict_proba(rows), atol=1e-4)


@pytest.mark.parametrize("classes", [3, 4])
def test_an_svm_keeps_its_own_choice_among_several_classes(tmp_path, classes):
    random = np.random.default_rng(0)
    rows, y = random.normal(size=(120, 3)).astype(np.float32), random.integers(classes, size=120)
    svm = SVC().fit(rows, y)
    model = load_model(exported(svm, tmp_path / "m.onnx", [("X", FloatTensorType([None, 3]))]))
    assert model.logits(torch.tensor(rows)).argmax(1).tolist() == svm.predict(rows).tolist()


@pytest.mark.parametrize("kind", ["linear", "forest"])
def test_the_attacks_examples_are_rows_that_fool_scikit_learn(people, tmp_path, kind):
    pipeline, path = by_columns(CLASSIFIERS[kind](), people, tmp_path)
    result = assess_robustness(path, tmp_path / "people.csv", RobustnessConfig(preset="quick"), limit=3)
    assert ("only ask this model questions" in result.finding) == (kind == "forest") and "masks" not in result.finding
    for item in result.inputs:
        row = pd.Series(item.adversarial, result.columns)
        cells = {name: row.filter(like=f"{name}=").idxmax().partition("=")[2] for name in list(TYPES)[2:]}
        changed = pd.DataFrame([{"age": row.age, "fare": row.fare, **cells, "deck": int(cells["deck"])}])
        assert pipeline.predict(changed)[0] != result.class_names[item.predicted]
        assert (item.score is None) == (kind == "forest")


def test_a_linear_pipeline_with_an_imputer_is_still_proved(people, tmp_path):
    rows = people[["age", "fare"]].to_numpy(np.float32)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()).fit(rows, people.label)
    path = exported(pipeline, tmp_path / "m.onnx", [("X", FloatTensorType([None, 2]))])
    assert all(
        item.certified for item in assess_robustness(path, rows, RobustnessConfig(preset="quick"), limit=2).inputs
    )


def test_what_a_forest_cannot_do_is_said_plainly(people, tmp_path):
    _, path = by_columns(CLASSIFIERS["forest"](), people, tmp_path)
    with pytest.raises(InputError, match="cannot be exported again"):
        export_onnx(load_model(path), tmp_path / "again.onnx")
    with pytest.raises(InputError, match="no gradients"):
        assess_robustness(path, tmp_path / "people.csv", RobustnessConfig(second_order=True), limit=1)
    with pytest.raises(InputError, match=r"lacks.*: port"):
        load_pair(path, people.drop(columns="port"))
    assert any("does not know Wick" in note for note in load_pair(path, people.replace("Oban", "Wick"))[1].notes)


def test_a_tree_that_leads_back_to_itself_is_refused(tmp_path):
    branches = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "truenodeids": [2, 2, 0], "falsenodeids": [1, 0, 0]}
    given = {f"nodes_{key}": value for key, value in branches.items()}
    tree = node("TreeEnsembleRegressor", "x", domain="ai.onnx.ml", nodes_modes=["BRANCH_LEQ"] * 2 + ["LEAF"], **given)
    with pytest.raises(InputError, match="leads back to itself"):
        load_model(graph_file(tmp_path / "m.onnx", [tree], ["n", 2]))
