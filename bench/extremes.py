"""Measure the very first run, and fan-outs within and past the process's limit. See docs/performance.md."""

import argparse
import os
import resource
from statistics import median

from run import AGENT_YAML, REPEATS, RunFailed, Usage, execute, fresh_stage

HOLD_MS = 20_000


def delegate(host: str, children: int, hold_ms: int, has_cache: bool) -> tuple[Usage, int]:
    """What the run used, and the most children that were live at once."""
    with fresh_stage(AGENT_YAML.replace("10000", "20000")) as stage:
        env = stage.env if has_cache else stage.env | {"XDG_CACHE_HOME": str(stage.cwd / "cache")}
        usage, output = execute(
            [host, "run", "agent.yaml", "-p", f"PARENT fanout {children} {hold_ms}"], stage.cwd, env
        )
    if output != f"DONE {children}":
        raise RunFailed(f"{children} children: {output[-200:]!r}")
    return usage, stage.counters["peak_live"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host", help="the host binary")
    host = os.path.abspath(parser.parse_args().host)
    first_s = median(delegate(host, 1, 0, has_cache=False)[0].wall_s for _ in range(REPEATS))
    print(f"The first run, with no cache: {first_s:.2f} s")
    print(f"At most {resource.getrlimit(resource.RLIMIT_NOFILE)[1]} descriptors")
    for children in (7_000, 12_000):
        usage, live = delegate(host, children, HOLD_MS, has_cache=True)
        print(f"{children} children: {live} live at once, {usage.cpu_s:.1f} s of CPU, {usage.rss_kib >> 10} MiB")


if __name__ == "__main__":
    main()
