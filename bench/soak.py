"""Delegate through model faults, rogue guests, cancels and kills, and check every result. See docs/durability.md."""

import argparse
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from run import ENV, HERE, RunFailed
from service import WORD, ask
from soak_model import CHILDREN, EDITS, ROGUE_ENDS, Task, plan

ACTIVE_RUNS, CANCEL_RATE, SAMPLES, PATIENCE_S = 16, 0.02, 10, 120
MAX_POOL_MIB = 64 * 2 + 8
AGENT_YAML = """\
name: soak
model: {provider: openai, name: soak, base_url: "BASE_URL"}
tools: {subagent: subagents.yaml}
permissions: {writes: allow, execute: allow}
flow: {untrusted_paths: [mail.txt]}
subagents: {allow: [general-purpose, rogue], max_concurrent: 8}
"""


class Holdings(NamedTuple):
    heap_mib: int
    pool_mib: int  # What idle instance slots keep, so that they start faster.
    descriptors: int
    threads: int
    processes: int
    worktrees: int


def require(holds: bool, what: str) -> None:
    if not holds:
        raise RunFailed(what)


def build_rogue() -> Path:
    flags = ["--profile", "guest", "--target", "wasm32-wasip2", "--target-dir", "target/guests"]
    subprocess.run(["cargo", "build", "--quiet", "--package", "rogue", *flags], cwd=HERE.parent, check=True)
    return HERE.parent / "target/guests/wasm32-wasip2/guest/rogue.wasm"


def prepare(folder: Path, url: str) -> None:
    (folder / "agent.yaml").write_text(AGENT_YAML.replace("BASE_URL", url))
    (folder / "subagents.yaml").write_text("agents: {rogue: {path: rogue.yaml}}")
    (folder / "rogue.yaml").write_text("name: rogue\nplugin: ./rogue.wasm\nlimits: {memory_mb: 16}")
    (folder / "note.txt").write_text(WORD)
    (folder / "mail.txt").write_text("From a stranger")
    (folder / ".gitignore").write_text("work/\n")
    shutil.copy(build_rogue(), folder)
    for command in ("init --quiet", "add --all", "commit --quiet --message Start"):
        git = ["git", "-c", "user.name=soak", "-c", "user.email=soak@localhost"]
        subprocess.run([*git, *command.split()], cwd=folder, check=True)


class Soak:
    def __init__(self, host: str, folder: Path, seed: int) -> None:
        self.host, self.folder, self.seed = host, folder, seed
        self.active: dict[str, str] = {}
        self.cancelled: set[str] = set()
        self.counts: Counter[str] = Counter()

    def start_server(self) -> None:
        command = [self.host, "serve", "agent.yaml", "--listen", "127.0.0.1:0", "--json"]
        env = ENV | {"HOST_TOKEN": WORD, "HOST_LOG": "warn", "PATH": os.environ["PATH"]}
        self.server = subprocess.Popen(command, cwd=self.folder, env=env, stdout=subprocess.PIPE, process_group=0)
        assert self.server.stdout
        self.address = json.loads(self.server.stdout.readline())["url"].removeprefix("http://")

    def kill(self) -> None:
        os.killpg(self.server.pid, signal.SIGKILL)
        self.server.communicate()

    def call(self, path: str, body: object = None) -> Any:
        return ask(self.address, f"/v1{path}", body)[0]

    def start_run(self) -> None:
        name = f"{self.seed}-{self.counts['runs']}"
        self.counts["runs"] += 1
        (self.folder / "work" / name).mkdir(parents=True)
        for task in plan(name):
            if task.kind in (*EDITS, "command"):
                (self.folder / task.path).parent.mkdir(exist_ok=True)
                (self.folder / task.path).write_text("end\n")
        run_id = self.call("/runs", {"prompt": f"run {name}"})["run_id"]
        self.active[run_id] = name
        if random.Random(f"cancel {name}").random() < CANCEL_RATE:
            self.cancelled.add(run_id)

    def look_at(self, run_id: str) -> None:
        run = self.call(f"/runs/{run_id}")
        if run["status"] not in ("running", "queued", "crashed", "waiting"):
            self.check(self.active.pop(run_id), run)
        elif run_id in self.cancelled and run["children"]:
            self.call(f"/runs/{run_id}/cancel", {"now": True})
        elif run_id not in self.cancelled:
            for asked in run["interactions"]:
                self.answer(asked)
                self.counts["live approvals"] += run["status"] == "running"

    def answer(self, asked: Any) -> None:
        """On a layer no command is ever in doubt, so only a guarded file may be asked about."""
        require(asked["kind"] == "permission" and "AGENTS.md" in asked["question"], f"it asks {asked}")
        self.call(f"/interactions/{asked['id']}", {"approve": True})
        self.counts["approvals"] += 1

    def check(self, name: str, run: Any) -> None:
        is_whole = run["status"] == "completed"
        require(is_whole or run["run_id"] in self.cancelled, f"{name} ended as {run['status']}: {run['error']}")
        children = {child["prompt"]: child for child in run["children"]}
        require(len(children) == len(run["children"]), f"{name} started a child twice")
        if is_whole:
            heard, ids = json.loads(run["text"]), [child["run_id"] for child in run["children"]]
            require(len(ids) == CHILDREN and sorted(heard) == sorted(ids), f"{name} lost or doubled a result")
        for task in plan(name):
            self.check_task(task, children.get(task.prompt, {"status": "cancelled"}), is_whole)
        self.counts["delegations"] += len(children)
        self.counts["cancelled runs"] += not is_whole
        shutil.rmtree(self.folder / "work" / name)

    def check_task(self, task: Task, child: Any, must_end: bool) -> None:
        status, wanted = child["status"], ROGUE_ENDS.get(task.kind, "completed")
        require(status == wanted or (status == "cancelled" and not must_end), f"{task} ended as {child}")
        require(status != "completed" or child["text"].startswith(task.path + " "), f"{task} answered {child}")
        self.counts["rogue guests"] += task.kind in ROGUE_ENDS
        if task.kind == "relay" and status == "completed":
            require("untrusted" in child.get("labels", {}), f"{task} lost its label: {child}")
            self.counts["labelled edits"] += 1
        if task.kind in (*EDITS, "command"):
            times = (self.folder / task.path).read_text().count("+")
            is_sure = status == "completed" and "OUTCOME_UNKNOWN" not in child["text"]
            require(times == 1 or (times == 0 and not is_sure), f"{task} took effect {times} times: {child}")
            self.counts["side effects"] += times

    def work_until(self, delegations: float) -> None:
        """Keep the server busy until that many have been checked. With 0, let all runs end."""
        deadline = time.monotonic() + PATIENCE_S
        while self.counts["delegations"] < delegations if delegations else self.active:
            while delegations and len(self.active) < ACTIVE_RUNS:
                self.start_run()
                deadline = time.monotonic() + PATIENCE_S
            require(time.monotonic() < deadline, f"these runs hang: {self.active}")
            for run_id in list(self.active):
                self.look_at(run_id)
            time.sleep(0.1)

    def holdings(self) -> Holdings:
        own = Path(f"/proc/{self.server.pid}")
        maps = re.findall(r"\nSize: +(\d+).*?Anonymous: +(\d+)", (own / "smaps").read_text(), re.DOTALL)
        # Only an instance's memory reserves gigabytes.
        heap_kib, pool_kib = (
            sum(int(kib) for size, kib in maps if (int(size) > 1 << 20) == is_pool) for is_pool in (False, True)
        )
        return Holdings(
            heap_mib=heap_kib >> 10,
            pool_mib=pool_kib >> 10,
            descriptors=len(list((own / "fd").iterdir())),
            threads=len(list((own / "task").iterdir())),
            processes=sum(len(children.read_text().split()) for children in own.glob("task/*/children")),
            worktrees=len(list(self.folder.glob(".host/worktrees/*/.git"))),
        )

    def run(self, delegations: int, kills: int) -> None:
        """The kills fall in the first half, so that the second shows what one process keeps."""
        dice, half = random.Random(self.seed), delegations / 2
        self.start_server()
        for number in range(1, kills + 1):
            self.work_until(half * number / kills)
            time.sleep(dice.uniform(0, 0.1))
            self.kill()
            self.counts["kills"] += 1
            self.start_server()
        samples = []
        for number in range(1, SAMPLES + 1):
            self.work_until(half + half * number / SAMPLES)
            self.work_until(0)
            samples.append(self.holdings())
            print(self.counts["delegations"], samples[-1], flush=True)
        # Caches and connections take the first samples to fill.
        settled, last = samples[SAMPLES // 3], samples[-1]
        require(last.processes == last.worktrees == 0, "processes or worktrees were left")
        require(last.heap_mib <= settled.heap_mib * 1.25 and last.pool_mib <= MAX_POOL_MIB, "memory grows")
        require(last.descriptors <= settled.descriptors * 1.25, "descriptors grow")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host", help="the host binary")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--delegations", type=int, default=1_000_000)
    parser.add_argument("--kills", type=int, default=200)
    args, pipe = parser.parse_args(), subprocess.PIPE
    folder = Path(tempfile.mkdtemp(prefix="host-soak-"))
    print(f"If a check fails, the store stays in {folder}", file=sys.stderr)
    with subprocess.Popen([sys.executable, HERE / "soak_model.py"], stdin=pipe, stdout=pipe) as model:
        assert model.stdout
        prepare(folder, f"http://127.0.0.1:{int(model.stdout.readline())}/v1")
        soak = Soak(os.path.abspath(args.host), folder, args.seed)
        try:
            soak.run(args.delegations, args.kills)
        finally:
            soak.kill()
            print(dict(soak.counts, faults=json.loads(model.communicate()[0])["faults"]))
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
