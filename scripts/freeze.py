"""Record what a release promises to keep, in its folder under tests/frozen. See CONTRIBUTING.md."""

import argparse
import base64
import hashlib
import hmac
import json
import re
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from urllib.request import Request, urlopen

SECRET = "the-secret-of-the-channel"
STORE = Path(__file__).resolve().parent.parent / "host/crates/store/src"


class Release:
    def __init__(self, host: Path, folder: Path) -> None:
        self.host, self.folder = host, folder
        self.env = {"HOME": str(folder.parent), "PATH": "/usr/bin", "HOST_TOKEN": SECRET, "CHANNEL_SECRET": SECRET}

    def start(self, *args: str) -> subprocess.Popen[str]:
        command, null = [str(self.host), *args], subprocess.DEVNULL
        return subprocess.Popen(command, cwd=self.folder, env=self.env, stdin=null, stdout=subprocess.PIPE, text=True)

    def output(self, *args: str) -> str:
        return self.start(*args).communicate()[0]

    def help(self, *words: str) -> str:
        page = self.output(*words, "--help")
        listed = page.partition("Commands:\n")[2].partition("\n\n")[0]
        below = (self.help(*words, name) for name in re.findall(r"(?m)^  (?!help)(\w+)", listed))
        return f"$ {' '.join(['host', *words])} --help\n{page}\n{''.join(below)}"

    def wait_for(self, sql: str) -> None:
        with closing(sqlite3.connect(self.folder / ".host/runs.db")) as db:
            while not db.execute(sql).fetchone():
                time.sleep(0.05)

    def serve(self) -> str:
        """Leave a served run and a reply that nobody took. Give the OpenAPI document."""
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            self.env["REPLIES"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
            with self.start("serve", "agent.yaml", "--listen", "127.0.0.1:0", "--json") as server:
                assert server.stdout
                url = json.loads(server.stdout.readline())["url"]
                body, now = json.dumps({"id": "1", "peer": "ann", "sender": "ann", "text": "Greet"}), int(time.time())
                mac = base64.b64encode(hmac.digest(SECRET.encode(), f"w1.{now}.{body}".encode(), "sha256")).decode()
                signed = {"webhook-id": "w1", "webhook-timestamp": str(now), "webhook-signature": f"v1,{mac}"}
                urlopen(Request(f"{url}/v1/channels/chat/messages", body.encode(), signed)).close()
                self.wait_for("SELECT 1 FROM records WHERE kind = 'reply'")
                document = json.load(
                    urlopen(Request(f"{url}/openapi.json", None, {"authorization": f"Bearer {SECRET}"}))
                )
                server.kill()
        return json.dumps(document, indent=1) + "\n"

    def run_all(self) -> str:
        """Leave runs that finished, wait and crashed. Give the events of those that came to rest."""
        self.output("check")  # Else the events would tell of compiling, which a warm cache spares.
        self.output("users", "add", "ann", "--role", "approver")
        tasks = [["Triage", "--session", "mail"], ["Finish", "--session", "diary"], ["Ask"], ["Confirm"], ["Team"]]
        events = "".join(self.output("run", "agent.yaml", "--json", "-p", *task) for task in tasks)
        with self.start("run", "agent.yaml", "-p", "Crash") as doomed:
            self.wait_for("SELECT 1 FROM calls JOIN runs ON run = id WHERE description = 'Linger' AND kind = 'stamp'")
            doomed.kill()
        return events

    def dump(self, guest: str) -> Iterator[str]:
        """The guest's bytes are left out, since a test builds them again."""
        with closing(sqlite3.connect(self.folder / ".host/runs.db")) as db:
            for pragma in ("application_id", "user_version", "journal_mode"):
                yield f"PRAGMA {pragma} = {db.execute(f'PRAGMA {pragma}').fetchone()[0]};"
            yield from (line for line in db.iterdump() if not line.startswith('INSERT INTO "blobs"'))
            for digest, text in db.execute(
                "SELECT digest, quote(CAST(data AS TEXT)) FROM blobs WHERE digest != ?", [guest]
            ):
                yield f"INSERT INTO blobs VALUES('{digest}', CAST({text} AS BLOB));"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("host", type=Path, help="the host binary")
    parser.add_argument("guest", type=Path, help="the release's guest under tests/guests, built")
    parser.add_argument("release", type=Path, help="a folder that has project/ and wit/")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        outside = Path(name).resolve()
        release = Release(Path(shutil.copy(args.host, outside / "host")), outside / "ws")
        shutil.copytree(args.release / "project", release.folder)
        guest = hashlib.sha256(Path(shutil.copy(args.guest, release.folder / "frozen.wasm")).read_bytes()).hexdigest()
        records: dict[str, Callable[[], str]] = {
            "help.txt": release.help,
            "agent.schema.json": lambda: release.output("schema"),
            "openapi.json": release.serve,
            "events.jsonl": release.run_all,
            "store.sql": lambda: "\n".join(release.dump(guest)) + "\n",
        }
        for file, record in records.items():
            # The folder's path stays, since journals know prompts by their digests. To a test, the project has moved.
            (args.release / file).write_text(record().replace(guest, "$GUEST"))
    for database in ("sqlite", "postgres"):
        shutil.copytree(STORE / database / "migrations", args.release / "migrations" / database, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
