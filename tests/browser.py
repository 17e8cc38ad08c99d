"""Headless Chromium, as a user would meet Neo4j Browser."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from kgtool.database import connect

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@contextmanager
def chromium():
    """A page, and the list of every address that answered it."""
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if path is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        page, answered = browser.new_page(viewport={"width": 1400, "height": 900}), []
        page.set_default_timeout(120_000)
        page.on("response", lambda response: answered.append(response.url))
        yield page, answered
        browser.close()


def draw(page, link, home):
    """Follow a link, log in, run its query and wait for the picture."""
    with connect(home) as db:
        address = db.address
    page.goto(link)
    page.fill("[data-testid=username]", address.user)
    page.fill("[data-testid=password]", address.password)
    page.click("[data-testid=connect]")
    page.wait_for_selector("text=text-color-internal")  # the style sheet has been applied
    page.click("[data-testid=editor-Run]")
    page.wait_for_selector("svg g.node")
