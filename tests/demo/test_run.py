import re
from functools import partial
from urllib.parse import urlsplit

import pytest

import kgtool
from kgtool.tasks import TASKS
from kgtool.workspace import Workspace
from tests.browser import chromium, draw

NARROW = {
    "backbone": {"width": 64, "feed_forward": 128},
    "head": {"hidden": [128], "pooled_width": 48},
    "fine_tuning": {"epochs": 5, "learning_rate": 0.005},
}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NEO4J_URI", "the demo must not read this")
        patch.setattr("kgtool.demo.run.train", partial(kgtool.train, config=NARROW))
        try:
            yield kgtool.run_demo(patients=400, home=folder)
        finally:
            kgtool.stop_database(Workspace(folder / "demo", isolated=True))


def test_every_task_with_enough_events_clearly_beats_the_frequency_baseline(demo):
    headlines = demo.run.metrics.query("split == 'test'").groupby("task").first().loc[list(TASKS)]
    scored = headlines[~headlines["too_few"]]
    assert len(scored) >= 5 and (scored["value"] > scored["frequency"] + 0.08).all(), headlines
    assert "95% interval" in str(demo) and demo.explanation.link.url in str(demo)
    assert kgtool.open_export(home=demo.home).manifest["statistics"]["mentions"] > 0


def test_browser_draws_a_patient_with_predictions(demo, tmp_path):
    with chromium() as (page, answered):
        draw(page, demo.run.published.link.url, Workspace(demo.home, isolated=True))
        captions = [
            re.sub(r"\s", "", text) for text in page.locator("svg g.node").all_text_contents()
        ]
        types = set(page.locator("svg g.relationship").all_text_contents())
        page.wait_for_timeout(1500)
        page.screenshot(path=tmp_path / "patient.png")
    assert {"medication", "diagnosis"} <= set(captions) and len(captions) >= 10
    assert {"FOR", "PREDICTS"} <= types
    assert {urlsplit(url).hostname for url in answered} <= {"localhost", "127.0.0.1", None}


def test_browser_draws_the_explanation_that_the_demo_ends_on(demo):
    with chromium() as (page, _):
        draw(page, demo.explanation.link.url, Workspace(demo.home, isolated=True))
        captions = "".join(page.locator("svg g.node").all_text_contents()).replace(" ", "")
    assert all(
        driver.title.replace(" ", "")[:12] in captions for driver in demo.explanation.drivers
    )
    check = demo.explanation.faithfulness
    assert check.effect > 2 * check.random_effect
