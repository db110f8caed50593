import html
import shutil
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import parsimo as pm
from parsimo.reporting import story
from parsimo.reporting.answer import answer
from parsimo.reporting.exhibits import as_cells, as_svg
from parsimo.reporting.page import render
from tests.evaluation.cohorts import blocks

CLASSES = ("$x$", "<b>", "_=1+1")
FEATURES = ("<img src=x>", r"$\frac$", "=1+1 & 基因")


@pytest.fixture(scope="module")
def study():
    X, y = blocks(classes=CLASSES, shift=3.0)
    X = X.rename(columns={f"rna__g{k}": f"rna__{name}" for k, name in enumerate(FEATURES)})
    model = pm.IntegrativeLDA(max_features=8, shrinkage=1.0, cv=3).fit(X, y)
    return model, pm.evaluate(model, X, y, cv=3), pm.stability(model, X, y, n_subsamples=4), X, y


@pytest.fixture(scope="module")
def page(study, tmp_path_factory):
    model, result, table, _, _ = study
    path = tmp_path_factory.mktemp("report") / "report.html"
    return pm.report(model, result, path, stability=table, inputs={"<i>.csv": "ab" * 32})


def texts(draw):
    svg = as_svg(story.Figure("", "", draw)).replace("xlink:href", "href")
    return " | ".join(node.text or "" for node in ElementTree.fromstring(str(svg)).iter("text"))


def test_the_page_holds_the_answer_the_features_and_the_provenance(study, page):
    model, result, table, _, _ = study
    text = page.read_text(encoding="utf-8")
    assert not any(tag in text for tag in ("<b>", "<i>", "<img", "<script", "http:"))
    sentences = answer(model, result, table)
    assert "is better than always guessing" in sentences[0]
    expected = [*sentences, *model.selected_, "ab" * 32, "random_state", np.__version__, "Li Q"]
    assert all(part in html.unescape(text) for part in expected)


def test_chromium_makes_no_request_logs_no_error_and_needs_no_sideways_scrolling(page):
    playwright = pytest.importorskip("playwright.sync_api")
    browser_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser_path is None:
        pytest.skip("Chromium is not installed")
    requests, errors = [], []
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=browser_path).new_page()
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: errors.append(message.text))
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.goto(page.as_uri())
        for width in (1280, 360):
            tab.set_viewport_size({"width": width, "height": 800})
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert tab.locator("figure svg").count() == 9
        shown = tab.inner_text("body")
    assert requests == [page.as_uri()]
    assert errors == []
    assert all(name in shown for name in (*CLASSES, *FEATURES))


@pytest.mark.parametrize("name", ["scores", "roc", "calibration", "confusion"])
def test_class_names_stay_text_in_plots(study, name):
    drawn = texts(partial(getattr(pm.plot, name), study[1]))
    assert all(label in drawn for label in CLASSES)


@pytest.mark.parametrize(("name", "source"), [("markers", 0), ("path", 0), ("stability", 2)])
def test_feature_names_stay_text_in_plots(study, name, source):
    drawn = texts(partial(getattr(pm.plot, name), study[source]))
    assert all(feature in drawn for feature in FEATURES)


def test_plots_draw_the_model_s_numbers_on_the_given_axes(study):
    model, result, _, X, y = study
    first, second, third = Figure().subplots(3)
    assert pm.plot.markers(model, ax=first) is first
    widths = sorted(bar.get_width() for bar in first.patches)
    np.testing.assert_allclose(widths, sorted(model.summary().table["weight"]))
    assert pm.plot.scores(model, X, y, ax=second) is second
    assert [len(dots.get_offsets()) for dots in second.collections] == [20, 20, 20]
    assert pm.plot.comparison(result, metric="auc", ax=third) is third
    np.testing.assert_allclose(third.lines[0].get_xdata(), result.metrics.loc["auc"].iloc[1:])


def test_paths_and_their_cross_validation_can_be_plotted():
    X = blocks()[0]
    search = pm.cv_path(X, X["rna__g0"] + X["rna__g1"] + np.arange(60) % 3, cv=3)
    first, second = Figure().subplots(2)
    pm.plot.path(search.path, names=X.columns, labelled=2, ax=first)
    assert {text.get_text() for text in first.get_legend().get_texts()} == {"rna__g0", "rna__g1"}
    assert pm.plot.tuning(search, ax=second).lines[-1].get_xdata() == [search.best_alpha]


def test_the_first_sentence_says_when_the_model_is_no_better_or_untested():
    X, y = blocks(shift=0.0)
    model = pm.IntegrativeLDA(alpha=100.0, shrinkage=1.0, cv=3).fit(X, y)
    result, table = pm.evaluate(model, X, y, cv=3), pm.stability(model, X, y, n_subsamples=2)
    assert "not clearly better than always guessing the largest class" in answer(model, result)[0]
    assert "not tested" in answer(model)[0]
    assert "It uses none of the 16 features" in render(model, result, stability=table)


def test_tables_keep_negative_numbers_and_cut_long_lists():
    frame = pd.DataFrame(
        {"feature": "-x", "coef": np.r_[-0.012345, -1234.6, np.nan, np.ones(1200)]}
    )
    cells = as_cells(story.Table("", "", frame))
    assert cells.rows[:3] == [("-x", "-0.0123"), ("-x", "-1,235"), ("-x", "")]
    assert cells.numeric == [False, True]
    assert len(cells.rows) + cells.n_cut == 1203


def test_headings_are_words_and_keep_the_users_labels():
    frame = pd.DataFrame(columns=["time_ratio_per_sd", "n_held_out", "n_samples", "coef_stage_II"])
    expected = ["Time ratio per SD", "Number held out", "Number of samples", "Coef stage_II"]
    assert as_cells(story.Table("", "", frame)).headings == expected


def test_a_long_panel_points_to_the_cap():
    X = np.random.default_rng(0).normal(size=(40, 80))
    model = pm.IntegrativeLDA(alpha=0.01, shrinkage=1.0, cv=2).fit(X, np.arange(40) % 2)
    assert "set max_features" in answer(model)[-1]
    assert "set max_features" not in " ".join(answer(model.fit(X[:, :9], np.arange(40) % 2)))


def test_the_summary_prints_as_text_and_is_escaped_in_a_notebook(study):
    summary = study[0].summary()
    assert set(summary.table["feature"]) == set(study[0].selected_)
    assert all(feature in str(summary) for feature in study[0].selected_)
    assert "<img" not in summary._repr_html_()


def test_a_report_of_the_wrong_things_writes_nothing(study, tmp_path):
    with pytest.raises(pm.InputError, match="fitted"):
        pm.report(pm.IntegrativeLDA(), path=tmp_path / "report.html")
    with pytest.raises(pm.InputError, match="evaluate"):
        pm.report(study[0], study[2], path=tmp_path / "report.html")
    assert not list(tmp_path.iterdir())
