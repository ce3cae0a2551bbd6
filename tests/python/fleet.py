"""A real server and worker in a folder, for the tests of other people's clients."""

import os
import re
import subprocess
import time
from pathlib import Path

import hone

ROOT = Path(__file__).parents[2]
BIN = Path(hone.__file__).parent / "bin"


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


class Fleet:
    def __init__(self, folder):
        self.folder = folder
        self.keys = folder / "hone.db.keys"
        self.address = self.http = "127.0.0.1:0"
        self.workers = []
        self.start_server()

    def start_server(self):
        log = self.folder / "server.log"
        command = [BIN / "hone-server", "--listen", self.address, "--http", self.http]
        with log.open("w") as output:
            environment = os.environ | {"TMPDIR": str(self.folder)}
            self.server = subprocess.Popen(command, cwd=self.folder, stderr=output, env=environment)
        self.address = eventually(lambda: re.search(r"listening on (\S+)\n", log.read_text()))[1]
        self.http = re.search(r"https://(\S+)/", log.read_text())[1]

    def start_worker(self, *flags, stderr=None):
        command = [BIN / "hone-worker", "--target", "cpu", "--server", f"@{self.keys}/worker.join"]
        self.workers.append(subprocess.Popen([*command, *flags], stderr=stderr))

    def token(self, role):
        return re.match(r"hone://(.*)@", (self.keys / f"{role}.join").read_text())[1]

    def hone(self, *arguments):
        command = [BIN / "hone", *arguments, "--server", f"@{self.keys}/admin.join"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300)

    def stop(self):
        for process in [*self.workers, self.server]:
            process.terminate()
            process.wait(60)
