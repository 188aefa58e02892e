"""Measure sub-agent hosts side by side, each as a whole process. See docs/performance.md."""

import argparse
import json
import os
import resource
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "subagent-bench"
PEERS = ["openai-agents", "pydantic-ai", "deepagents", "vercel-ai", "rig"]
NATIVE = "rig"
HOST = "host"
REPEATS, SERIAL, FANOUT, DELAY_MS, TIMEOUT_S = 3, 100, 1000, 1000, 120

COLUMNS = {
    "cold_start_ms": "cold start ms",
    "cpu_ms_per_delegation": "CPU ms/delegation",
    "fanout_wall_s": "fan-out wall s",
    "fanout_cpu_s": "fan-out CPU s",
    "peak_open": "peak open",
    "peak_live": "peak live",
    "rss_kib_per_child": "RSS KiB/child",
}
HIGHER_IS_BETTER = {"peak_open", "peak_live"}

# Contenders get these and little else: no proxy, key or exporter setting of the caller's.
ENV = {
    "OPENAI_API_KEY": "x",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "XDG_CACHE_HOME": str(CACHE / "xdg"),  # compiled code stays warm between runs, as the peers' bytecode does
}

AGENT_YAML = """\
name: bench
model: {provider: openai, name: bench, api_style: chat_completions, base_url: "BASE_URL"}
system: Delegate.
limits: {max_steps: 1000}
subagents: {default: explore, allow: [explore], max_concurrent: 10000, max_total: 10000}
"""


class RunFailed(Exception):
    """A run timed out or did not do the work."""


@dataclass
class Usage:
    wall_s: float
    cpu_s: float
    rss_kib: int


@dataclass
class Result:
    figures: dict[str, float] = field(default_factory=dict)
    failure: str | None = None


def install(peer: str) -> list[str]:
    """Install `peer` into the cache unless its pins are already there; return its command."""
    home = CACHE / peer
    shutil.copytree(HERE / "peers" / peer, home, dirs_exist_ok=True)
    if (pins := home / "package.json").exists():
        steps = [["npm", "install", "--silent", "--no-audit", "--no-fund", "--ignore-scripts"]]
        command = ["node", str(home / "agent.mjs")]
    elif (pins := home / "Cargo.toml").exists():
        # Always built, since its source is not among its pins.
        subprocess.run(["cargo", "build", "--quiet", "--release", "--target-dir", "target"], cwd=home, check=True)
        return [str(home / "target/release/agent")]
    else:
        pins, python = home / "requirements.txt", str(home / "venv/bin/python")
        steps = [
            [sys.executable, "-m", "venv", "--clear", "venv"],
            [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r", pins.name],
        ]
        command = [python, str(home / "agent.py")]
    stamp = home / "installed"
    if not stamp.exists() or stamp.read_text() != pins.read_text():
        print(f"installing {peer}", file=sys.stderr)
        stamp.unlink(missing_ok=True)
        for step in steps:
            subprocess.run(step, cwd=home, stdout=sys.stderr, check=True)
        stamp.write_text(pins.read_text())
    return command


def peak_rss_kib(pid: int) -> int:
    with suppress(OSError, IndexError):  # the process may have just ended
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return 0


def execute(command: list[str], cwd: Path, env: dict[str, str], expected_status: int = 0) -> tuple[Usage, str]:
    """Run `command` to its end or to the time limit; return what it used and its output."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        ended = threading.Event()
        sampled_kib = 0

        def watch() -> None:
            nonlocal sampled_kib
            while not ended.wait(0.05):
                sampled_kib = max(sampled_kib, peak_rss_kib(process.pid))
                if time.perf_counter() - start > TIMEOUT_S:
                    os.kill(process.pid, signal.SIGKILL)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)  # the id stays ours until wait4
            wall_s = time.perf_counter() - start
        finally:
            ended.set()
            watcher.join()
        _, status, rusage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if wall_s > TIMEOUT_S:
            raise RunFailed(f"time-out after {TIMEOUT_S} s")
        if process.returncode != expected_status:
            raise RunFailed(f"exit status {process.returncode}: {err.read().strip()[-400:]}")
        # ru_maxrss starts at the size of the spawning process, which would hide a smaller contender.
        rss_kib = rusage.ru_maxrss if rusage.ru_maxrss > peak_rss_kib(os.getpid()) + 1024 else sampled_kib
        return Usage(wall_s, rusage.ru_utime + rusage.ru_stime, rss_kib), out.read().strip()


@dataclass
class Stage:
    """A fresh folder and a fresh model. The model's counters arrive when the stage is left."""

    cwd: Path
    env: dict[str, str]
    secret: str
    counters: dict[str, int] = field(default_factory=dict)


@contextmanager
def fresh_stage(agent_yaml: str = AGENT_YAML) -> Iterator[Stage]:
    secret = secrets.token_hex(6)
    serve = [sys.executable, str(HERE / "model.py"), secret]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as model,
    ):
        assert model.stdout
        url, cwd = f"http://127.0.0.1:{int(model.stdout.readline())}/v1", Path(folder)
        (cwd / "note.txt").write_text(f"The secret word is {secret}.\n")
        (cwd / "agent.yaml").write_text(agent_yaml.replace("BASE_URL", url))
        stage = Stage(cwd, ENV | {"PATH": os.environ["PATH"], "HOME": folder, "OPENAI_BASE_URL": url}, secret)
        try:
            yield stage
        finally:
            stage.counters.update(json.loads(model.communicate()[0]))


def run(command: list[str], mode: str, n: int, delay_ms: int = 0) -> tuple[Usage, dict[str, int]]:
    """One checked run; returns the model's counters too."""
    prompt = f"PARENT {mode} {n} {delay_ms}"
    with fresh_stage() as stage:
        try:
            usage, output = execute([*command, prompt], stage.cwd, stage.env)
        except RunFailed as error:
            raise RunFailed(f"{prompt}: {error}") from None
    counters = stage.counters
    if output.splitlines()[-1:] != [f"DONE {n}"]:
        raise RunFailed(f"{prompt}: answered {output[-200:]!r}")
    if counters["finished"] < n or counters["unstreamed"]:
        raise RunFailed(f"{prompt}: skipped children or did not stream: {counters}")
    return usage, counters


def measure(command: list[str]) -> Result:
    """All figures for one contender, or those taken before its first failure."""
    result = Result()
    figures = result.figures
    try:
        run(command, "serial", 1)  # fills the page cache
        one = [run(command, "serial", 1)[0] for _ in range(REPEATS)]
        figures["cold_start_ms"] = 1000 * median(u.wall_s for u in one)

        many = [run(command, "serial", SERIAL)[0] for _ in range(REPEATS)]
        extra_s = median(u.cpu_s for u in many) - median(u.cpu_s for u in one)
        figures["cpu_ms_per_delegation"] = 1000 * extra_s / (SERIAL - 1)

        single, _ = run(command, "fanout", 1, DELAY_MS)
        wide, counters = run(command, "fanout", FANOUT, DELAY_MS)
        figures["fanout_wall_s"], figures["fanout_cpu_s"] = wide.wall_s, wide.cpu_s
        figures["peak_open"], figures["peak_live"] = counters["peak_open"], counters["peak_live"]
        figures["rss_kib_per_child"] = (wide.rss_kib - single.rss_kib) / max(counters["peak_live"] - 1, 1)
    except RunFailed as error:
        result.failure = str(error)
    return result


def ratios(results: dict[str, Result]) -> dict[str, dict[str, float]]:
    """The best Python or JavaScript peer, and the native one, over the host: for each figure that both have."""
    found: dict[str, dict[str, float]] = {}
    for label, names in {
        "best interpreted": results.keys() - {HOST, NATIVE},
        NATIVE: results.keys() & {NATIVE},
    }.items():
        for key, ours in results.get(HOST, Result()).figures.items():
            theirs = [results[name].figures[key] for name in names if key in results[name].figures]
            if theirs and ours > 0:
                found.setdefault(label, {})[key] = (max(theirs) if key in HIGHER_IS_BETTER else min(theirs)) / ours
    return found


def table(results: dict[str, Result]) -> str:
    def row(name: str, figures: dict[str, float], missing: str = "-") -> list[str]:
        def cell(value: float) -> str:
            return f"{value:.0f}" if value >= 100 or isinstance(value, int) else f"{value:.2f}"

        return [name, *(cell(figures[key]) if key in figures else missing for key in COLUMNS)]

    rows = [["", *COLUMNS.values()]]
    for name, r in results.items():
        rows.append(row(name, r.figures, "time-out" if ": time-out" in (r.failure or "") else "failed"))
    rows += [row(f"{label} / {HOST}", found) for label, found in ratios(results).items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([r[0].ljust(widths[0]), *map(str.rjust, r[1:], widths[1:])]) for r in rows]
    return "\n".join(lines + [f"{name}: {r.failure}" for name, r in results.items() if r.failure])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", metavar="PATH", help="also measure this host binary")
    parser.add_argument("--only", metavar="NAME,..", help=f"any of {', '.join([*PEERS, HOST])}")
    parser.add_argument("--json", action="store_true", help="print JSON instead of the table")
    args = parser.parse_args()
    names = args.only.split(",") if args.only else PEERS
    if unknown := set(names) - {*PEERS, HOST}:
        parser.error(f"unknown contender: {', '.join(sorted(unknown))}")
    host = args.host and shutil.which(args.host)
    if (args.host or HOST in names) and not host:
        parser.error("--host must name an executable")

    commands = {name: install(name) for name in names if name != HOST}
    if host:
        commands[HOST] = [os.path.abspath(host), "run", "agent.yaml", "-p"]
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))  # inherited by every contender
    results = {}
    for name, command in commands.items():
        print(f"measuring {name}", file=sys.stderr)
        results[name] = measure(command)

    report = {"results": {name: asdict(r) for name, r in results.items()}, "ratios": ratios(results)}
    print(json.dumps(report, indent=2) if args.json else table(results))
    return int(any(r.failure for r in results.values()))


if __name__ == "__main__":
    sys.exit(main())
