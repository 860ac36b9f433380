"""Loaded into pytest by testcast: leaves out the tests in job.json, and writes report.csv."""

# It runs in the user's Python, which may be as old as 3.7.
from __future__ import annotations

import collections
import csv
import functools
import json
import os
import pathlib
import re
import sys
from collections.abc import Iterable, Iterator

import pytest

HERE = globals()["PLUGIN"].parent  # the module that loads this file gives its path
JOB = json.loads((HERE / "job.json").read_bytes())
SKIP, KEEP, EDITED, UNNEEDED = (set(JOB[key]) for key in ("skip", "keep", "edited", "unneeded"))
ONLY = JOB["only"]  # whether all tests but the kept ones are other shards'
CHECKOUT = os.environ.get("TESTCAST_CHECKOUT")  # set when these are a past commit's tests
(HERE / "loaded").touch()


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Selector(config), "testcast-selector")
    if CHECKOUT:
        config.option.continue_on_collection_errors = True


def pytest_collection_finish() -> None:
    """Tells of a module from the user's checkout, which an editable install would bring in."""
    if not CHECKOUT:
        return
    checkout = os.path.join(os.path.realpath(CHECKOUT), "")
    own = tuple(os.path.realpath(path) for path in (JOB["root"], __file__))
    for module in list(sys.modules.values()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(path, str) or "-packages" in path or module.__name__ == "__main__":
            continue
        path = os.path.realpath(path)
        is_library = path.startswith(os.path.dirname(os.path.realpath(os.__file__)))
        if path.startswith(checkout) and not path.startswith(own) and not is_library:
            (HERE / "foreign").write_text(path, encoding="utf-8")
            pytest.exit("a module was imported from " + checkout)


@functools.lru_cache(maxsize=None)
def from_root(folder: str, path: str) -> str:
    path = os.path.realpath(os.path.join(folder, path))
    return os.path.relpath(path, os.path.realpath(JOB["root"])).replace(os.sep, "/")


class Selector:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.rootdir = str(getattr(config, "rootpath", None) or config.rootdir)  # type: ignore[attr-defined]
        # Under xdist, workers collect and the controller hears the outcomes.
        self.worker = getattr(config, "workerinput", {}).get("workerid")
        self.nodes: set[str] = set()  # every node that was collected, deselected or not
        self.statuses: dict[str, str] = {}
        self.retried: set[str] = set()
        self.seconds: dict[str, float] = collections.defaultdict(float)

    def test_of(self, node: str) -> str:
        path, separator, name = node.partition("::")
        return from_root(self.rootdir, path) + separator + re.split(r"[\[@]", name)[0]

    def is_skipped(self, item: pytest.Item) -> bool:
        test = self.test_of(item.nodeid)
        path = test.partition("::")[0]
        if test in KEEP or path in KEEP:
            return False
        if ONLY:
            return True
        if test not in SKIP and path not in SKIP:
            return False
        # An edit to an inherited test shows only under the name of the class that defines it.
        cls = getattr(item, "cls", None)
        defined_in = from_root(self.rootdir, item.location[0])
        is_inherited = defined_in != path or cls and test.rpartition("::")[2] not in vars(cls)
        return not (is_inherited and defined_in in EDITED)

    if int(pytest.__version__.split(".")[0]) >= 7:

        def pytest_ignore_collect(self, collection_path: pathlib.Path) -> bool | None:
            if UNNEEDED and from_root(self.rootdir, str(collection_path)) in UNNEEDED:
                return True
            return None  # False would overrule the user's own ignores

    def pytest_deselected(self, items: Iterable[pytest.Item]) -> None:
        self.nodes.update(item.nodeid for item in items)

    # The outermost wrapper ends last. A plugin that splits tests between jobs has to see them all.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Iterator[None]:
        yield
        if self.worker in (None, "gw0"):
            self.dump("listed.json", {self.test_of(item.nodeid) for item in items})
        skipped = [item for item in items if SKIP and self.is_skipped(item)]
        if skipped:
            config.hook.pytest_deselected(items=skipped)
            gone = set(skipped)
            items[:] = [item for item in items if item not in gone]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.nodes.update(item.nodeid for item in session.items)
        if self.worker in (None, "gw0"):
            self.dump("expected.json", {self.test_of(item.nodeid) for item in session.items})
            self.dump("nodes.json", self.nodes)

    def dump(self, name: str, items: Iterable[str]) -> None:
        (HERE / name).write_text(json.dumps(sorted(items)), encoding="utf-8")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            # An id that ends in the separator stands for all tests inside it.
            self.statuses[report.nodeid + "::"] = "fail"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        node = report.nodeid
        self.seconds[self.test_of(node)] += report.duration
        if str(report.outcome) == "rerun":  # pytest-rerunfailures adds this one
            self.retried.add(node)
        elif report.failed:
            self.statuses[node] = "fail"
        elif (report.skipped or report.when == "call") and self.statuses.get(node) != "fail":
            passed = "flaky" if node in self.retried else "pass"
            self.statuses[node] = "skip" if report.skipped else passed

    def cut_short(self) -> set[str]:
        """The tests of which only some parameters ran."""
        named = {
            arg.partition("[")[0].rpartition("::")[2] for arg in self.config.args if "[" in arg
        }
        try:
            nodes = json.loads((HERE / "nodes.json").read_bytes())
        except (OSError, ValueError):
            nodes = []
        collected = collections.Counter(map(self.test_of, nodes))
        ran = collections.Counter(map(self.test_of, self.statuses))
        return {
            test for test in ran if ran[test] < collected[test] or test.rpartition("::")[2] in named
        }

    def pytest_sessionfinish(self) -> None:
        if self.worker or not self.statuses:
            return
        statuses = collections.defaultdict(set)
        for node, status in self.statuses.items():
            statuses[self.test_of(node)].add(status)
        for test in self.cut_short():
            statuses[test].discard("pass")
        with open(HERE / "report.csv", "w", encoding="utf-8", newline="") as file:
            table = csv.writer(file)
            table.writerow(["test", "status", "seconds"])
            for test, seen in statuses.items():
                worst = next(
                    (status for status in ("fail", "flaky", "pass") if status in seen), "skip"
                )
                table.writerow([test, worst, f"{self.seconds[test]:.6f}"])
