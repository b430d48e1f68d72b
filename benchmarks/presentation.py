"""Times a report of 1,000 explanations, and every saved query over 10,000 stored explanations.

It stores copies of explanations in WORKSPACE, and needs Chromium on the PATH.
"""

import argparse
import shutil
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from common import get_triple, run_command, save_result, time_warm_call
from playwright.sync_api import sync_playwright

from mmxgraph import Workspace
from mmxgraph.storage.queries import get_saved_queries

COMPUTED_COUNT = 100
REPORTED_COUNT = 1_000
STORED_COUNT = 10_000
WAIT_FOR_PAINT = "new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)))"


def store_explanations(workspace):
    """Explain and review a sample, and store copies of it under other ids. Return the sample."""
    originals = workspace.explain_sample(COMPUTED_COUNT)
    record = workspace.model().record
    repository = workspace.open_session().explanations
    for index, original in enumerate(islice(cycle(originals), STORED_COUNT - len(originals))):
        repository.save(replace(original, id=f"copy{index:012}"), record)
    for original, status in zip(originals, cycle(["accepted", "rejected"])):
        workspace.review(*get_triple(original), status, note="Checked.")
    return originals


def measure_report(workspace):
    path = workspace.path / "report.html"
    seconds = {"build": time_warm_call(run_command, workspace.path, "report", "--last", REPORTED_COUNT, "-o", path)}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def open_report():
            page = browser.new_page()
            page.goto(path.resolve().as_uri())
            page.wait_for_selector("#rows tbody tr")
            page.evaluate(WAIT_FOR_PAINT)
            return page

        def show_next_explanation(page):
            page.keyboard.press("j")
            page.evaluate(WAIT_FOR_PAINT)

        seconds["open"] = time_warm_call(open_report)
        page = open_report()
        page.click("#rows button.link")
        seconds["next explanation"] = time_warm_call(show_next_explanation, page)
    return seconds | {"megabytes": round(path.stat().st_size / 1e6, 1)}


def measure_queries(workspace, example):
    """Time each saved query with its defaults, and those that take parameters with the values of `example`."""
    roles = ("head", "relation", "tail")
    parameters = {
        "evidence": {"id": example.id},
        "explanation-graph": {"id": example.id, "paths": 1},
        "entity-facts": {"entity": example.tail},
        "entity-explanations": {"entity": example.tail},
        "rests-on": dict(zip(roles, get_triple(example.facts[0]), strict=True)),
        "compare-models": dict(zip(roles, get_triple(example), strict=True)),
        "most-used": {"model": example.model},
    }
    seconds = {name: time_warm_call(workspace.query, name) for name in get_saved_queries()}
    for name, values in parameters.items():
        seconds[f"{name} with parameters"] = time_warm_call(workspace.query, name, **values)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, metavar="WORKSPACE", help="such as one that end_to_end.py has made")
    path = parser.parse_args().workspace
    with Workspace(path) as workspace:
        example = next(explanation for explanation in store_explanations(workspace) if explanation.facts)
        save_result(path.parent, f"{path.name}: saved queries", measure_queries(workspace, example))
        save_result(path.parent, f"{path.name}: report", measure_report(workspace))
        workspace.db_stop()


if __name__ == "__main__":
    main()
