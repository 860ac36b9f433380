"""Replays a history as a team that trusts testcast, and compares the claimed catch with the true.

Every commit has a full run until the team starts to select. From then on each commit runs only
what `predict` selects, and every twentieth has a full run. The answers come from a harness: a
folder with `history.py` and `run.py`, which know a suite's changed tests at each commit.
"""

import argparse
import csv
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

FULL_RUN_EVERY = 20
SELECT_FROM = 0.3
SCORE_FROM = 0.6
TRAININGS = 14


class Team:
    """Runs tests in a project of the harness. A changed test turns from pass to fail, or back."""

    def __init__(self, project: Any) -> None:
        self.project = project
        self.failing: set[str] = set()

    def git(self, *args: str) -> bytes:
        who = ["-c", "user.name=replay", "-c", "user.email=replay@example.org"]
        return subprocess.check_output(["git", *who, *args], cwd=self.project.folder)

    def predict(self, revision: Any) -> Any:
        diff = self.git("diff", revision.base, revision.commit, *self.project.history.pathspec)
        asked = ["predict", "--diff", "-", "--format", "json"]
        return json.loads(self.project.testcast(*asked, stdin=diff))

    def record(self, rows: Iterable[Iterable[str]], *options: str) -> None:
        with open(self.project.folder / "results.csv", "w", newline="") as file:
            csv.writer(file).writerows([("commit", "test", "status"), *rows])
        self.project.testcast("record", *options, "results.csv")

    def rows(self, commit: str, tests: set[str], flipped: set[str]) -> list[tuple[str, str, str]]:
        failing = self.failing ^ flipped
        return [(commit, test, "fail" if test in failing else "pass") for test in tests]

    def land(self, revision: Any, changed: set[str], selected: set[str]) -> None:
        """The commit lands whatever its selected tests say."""
        self.git("update-ref", "HEAD", revision.commit)
        self.record(self.rows(revision.commit, selected, changed), "--partial")
        self.failing ^= changed

    def mend(self, revision: Any, changed: set[str], selected: set[str]) -> None:
        """A pull request that is caught gets mended, so only wholly missed changes land."""
        self.review(revision, changed, selected)
        self.failing ^= set() if changed & selected else changed

    def review(self, revision: Any, changed: set[str], selected: set[str]) -> None:
        """Nothing lands, caught or not, so no full run ever shows a miss."""
        is_caught = bool(changed & selected)
        self.git("symbolic-ref", "HEAD", f"refs/heads/{revision.commit[:12]}-topic")
        for message, flipped in [("first", changed)] + [("mended", set())] * is_caught:
            tree = f"{revision.commit}^{{tree}}"
            made = self.git("commit-tree", "-p", revision.base, "-m", message, tree)
            pushed = made.decode().strip()
            self.git("update-ref", "HEAD", pushed)
            self.record(self.rows(pushed, selected, flipped), "--partial")
        self.git("symbolic-ref", "HEAD", "refs/heads/main")


def replay(project: Any, mode: str) -> dict[str, float]:
    team, history = Team(project), project.history
    count = len(history.revisions)
    start = int(SELECT_FROM * count)
    trainings = {start + (count - start) * turn // TRAININGS for turn in range(TRAININGS)}
    early: list[tuple[str, str, str]] = []
    claimed, true, run = [], [], []
    for now, revision, alive in history.walk():
        tests = (alive | revision.edited) - revision.removed - history.nameless
        changed = revision.changed - history.nameless
        if now < start:
            team.failing ^= changed
            early += team.rows(revision.commit, tests, set())
            continue
        team.git("update-ref", "HEAD", revision.base)
        if now == start:
            team.record(early)
        if now in trainings:
            project.testcast("train")
        answer = team.predict(revision)
        selected = tests & {test["id"] for test in answer["tests"] if test["selected"]}
        if now >= SCORE_FROM * count and revision.scored:
            run.append(len(selected) / len(tests))
            if changed:
                claimed.append(answer["expected_catch"])
                true.append(len(changed & selected) / len(changed))
        fates = {"landed": team.land, "mended": team.mend, "fleeting": team.review}
        fates[mode](revision, changed, selected or tests)
        if now % FULL_RUN_EVERY == 0:
            team.git("update-ref", "HEAD", revision.commit)
            team.record(team.rows(revision.commit, tests, set()))
    means = {"claimed": claimed, "true": true, "run": run}
    return {name: round(100 * statistics.mean(values), 1) for name, values in means.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("harness", type=Path)
    parser.add_argument("suite")
    parser.add_argument("--clone", required=True)
    parser.add_argument("--testcast", required=True, type=Path)
    parser.add_argument("--failures", choices=["landed", "mended", "fleeting"], default="mended")
    parser.add_argument("--keep", type=Path, help="work in this new folder, and leave it")
    options = parser.parse_args()
    sys.path.insert(0, str(options.harness))
    history = importlib.import_module("history").load(options.suite, options.clone, True)
    with tempfile.TemporaryDirectory() as scratch:
        folder, program = options.keep or Path(scratch), str(options.testcast.resolve())
        project = importlib.import_module("run").Project(history, folder, program, True)
        figures = replay(project, options.failures)
    print(json.dumps({"suite": options.suite, "failures": options.failures, **figures}))


if __name__ == "__main__":
    main()
