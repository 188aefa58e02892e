"""Print the licences of the crates that the binary and its built-in sub-agents are made of."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

NOTICE = re.compile(r"licen[cs]e|copying|copyright|notice", re.IGNORECASE)
ROOT = Path(__file__).resolve().parent.parent


def crates(platform: str, folder: str) -> list[dict[str, Any]]:
    """What the workspace's crates under `folder` may link on `platform`."""
    command = ["cargo", "metadata", "--locked", "--format-version", "1", "--filter-platform", platform]
    metadata = json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)
    packages = {package["id"]: package for package in metadata["packages"]}
    edges = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    members = metadata["workspace_members"]
    pending = [member for member in members if Path(packages[member]["manifest_path"]).is_relative_to(ROOT / folder)]
    found = set()
    while pending:
        if (crate := pending.pop()) not in found:
            found.add(crate)
            pending += [edge["pkg"] for edge in edges[crate] if any(not use["kind"] for use in edge["dep_kinds"])]
    return [packages[crate] for crate in found.difference(members)]


def main() -> None:
    users = defaultdict(set)
    for crate in crates("host-tuple", "host") + crates("wasm32-wasip2", "plugins"):
        files = Path(crate["manifest_path"]).parent.rglob("*")
        notices = [file for file in files if NOTICE.match(file.name) and file.is_file() and file.suffix != ".rs"]
        texts = [file.read_text(errors="replace").strip() for file in notices]
        for text in texts or ["These crates ship no licence file. Their terms are as named."]:
            users[text].add(f"{crate['name']} {crate['version']} ({crate['license']}) {crate['repository'] or ''}")
    for names, text in sorted((sorted(names), text) for text, names in users.items()):
        print("=" * 80, *names, "", text, "", sep="\n")


if __name__ == "__main__":
    main()
