"""Makes a small project with a made-up history, for the notebooks to read.

Usage: python example.py NEW_FOLDER, with git and testcast on PATH.
"""

import csv
import itertools
import random
import subprocess
import sys
from pathlib import Path

PARTS = ["tax", "cart", "mail", "stock", "search", "login"]
CASES = ["empty", "small", "large", "unicode"]
COMMITS = 80


def main(folder: Path) -> None:
    def run(*words: str) -> str:
        return subprocess.check_output(words, cwd=folder, text=True).strip()

    def git(*words: str) -> str:
        settings = ["user.name=example", "user.email=a@example.org", "commit.gpgsign=0"]
        return run("git", *(word for one in settings for word in ("-c", one)), *words)

    folder.mkdir(parents=True)
    git("init", "-q", "-b", "main")
    for part in PARTS:
        (folder / f"{part}.py").write_text(f"def {part}():\n    return 0\n")

    dice = random.Random(1)
    fails = dict.fromkeys(itertools.product(PARTS, CASES), False)
    rows = [("commit", "test", "status", "seconds")]
    for version in range(1, COMMITS + 1):
        edited = dice.choices(PARTS, weights=range(len(PARTS), 0, -1))[0]
        (folder / f"{edited}.py").write_text(f"def {edited}():\n    return {version}\n")
        git("add", "-A")
        git("commit", "-qm", f"Edit {edited}")
        commit = git("rev-parse", "HEAD")
        for part, case in itertools.product(PARTS, CASES):
            fails[part, case] ^= part == edited and dice.random() < 0.4
            status = "fail" if fails[part, case] else "pass"
            rows.append((commit, f"{part}/{case}", status, str(dice.random() * len(case))))

    with open(folder / ".git" / "runs.csv", "w", newline="") as report:
        csv.writer(report).writerows(rows)
    run("testcast", "record", ".git/runs.csv")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
