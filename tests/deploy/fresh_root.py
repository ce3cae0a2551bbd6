"""Installs and uses Hone in a Debian that debootstrap has just made.

Usage, as root: python3 tests/deploy/fresh_root.py WAY

  readme [RELEASE [CTEST_ARGUMENT...]]   runs the README's two commands, by default on bookworm
  wheel [RELEASE]                        installs the wheel in build/dist, by default on trixie
  docker                                 follows the Dockerfile

It takes what is committed. It stands in for a Docker engine, so it knows only the instructions
that the Dockerfile uses. Each root gets this machine's name servers, authorities and ccache.
One that is older than Debian 12 gets its micromamba too.
"""

import contextlib
import dataclasses
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# These have neither the libraries that Hone needs nor Python 3.11.
OLD_RELEASES = ("buster", "bullseye")
SMALL_MODEL = """
import numpy, onnx
model = onnx.parser.parse_model('''
    <ir_version: 8, opset_import: ["" : 17]>
    net (float[1,16,28,28] x) => (float[1,16,26,26] y) { c = Conv(x, w)  y = Relu(c) }''')
ones = numpy.ones((16, 16, 3, 3), "float32")
model.graph.initializer.append(onnx.numpy_helper.from_array(ones, "w"))
onnx.save(model, "model.onnx")
numpy.savez("x.npz", x=numpy.ones((1, 16, 28, 28), "float32"))
"""


def shell(script):
    subprocess.run(["bash", "-eo", "pipefail", "-c", script], check=True)


@dataclasses.dataclass
class Stage:
    root: Path
    folder: str = "/"
    user: str = "0:0"
    variables: dict = dataclasses.field(default_factory=dict)
    entrypoint: list = dataclasses.field(default_factory=list)

    def derive(self, root):
        shell(f"cp -a {self.root} {root}")
        return dataclasses.replace(self, root=root, variables=dict(self.variables))

    # The mounts are in a namespace of their own, and so end with the command.
    def command(self, arguments):
        mounts = f"""
            mount --bind {self.root} {self.root}
            mount -t proc proc {self.root}/proc
            mount --rbind /dev {self.root}/dev
            mount --rbind /sys {self.root}/sys
            if cache=$(ccache -k cache_dir); then mount --bind "$cache" {self.root}/ccache; fi
            exec chroot --userspec={self.user} {self.root} "$@"
        """
        variables = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": "/root" if self.user == "0:0" else self.folder,
            "CCACHE_DIR": "/ccache",
            "PIP_CERT": "/host-authorities.crt",
            "MAMBA_SSL_VERIFY": "/host-authorities.crt",
            **self.variables,
        }
        settings = [f"{name}={value}" for name, value in variables.items()]
        inside = ["env", "-i", "-C", self.folder, *settings, *arguments]
        return ["unshare", "--mount", "sh", "-ec", mounts, "sh", *inside]

    def run(self, script):
        print(f"== {self.root.name}: {script}", flush=True)
        subprocess.run(self.command(["sh", "-c", script]), check=True)

    def path(self, name):
        return self.root / str(Path(self.folder, name)).lstrip("/")


def debian(work, release="bookworm"):
    root = work / "debian"
    shell(f"debootstrap --variant=minbase {release} {root} >/dev/null")
    shell(f"cp /etc/hosts /etc/resolv.conf {root}/etc; mkdir {root}/ccache")
    shell(f"cp /etc/ssl/certs/ca-certificates.crt {root}/host-authorities.crt")
    if release in OLD_RELEASES:
        shutil.copy(
            shutil.which("micromamba") or sys.exit("this needs micromamba"), root / "usr/bin"
        )
    return Stage(root)


def check_out(folder):
    shell(f"mkdir -p {folder}; git -C {ROOT} archive HEAD | tar -x -C {folder}")


def follow_readme(work, release="bookworm", *ctest_arguments):
    stage = debian(work, release)
    stage.folder = str(ROOT)
    check_out(stage.path("."))
    for command in re.findall(r"^scripts/\w+", (ROOT / "README.md").read_text(), re.MULTILINE):
        stage.run(shlex.join([command, *ctest_arguments]) if command == "scripts/test" else command)


def use_wheel(work, release="trixie"):
    wheels = list(ROOT.glob("build/dist/*.whl")) or sys.exit("run scripts/package first")
    stage = debian(work, release)
    stage.folder = "/root"
    stage.variables = {"PATH": "/python/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
    shutil.copy(wheels[0], stage.path("."))
    if release in OLD_RELEASES:
        stage.run("micromamba create -qy -p /python -c conda-forge python=3.12 pip")
    else:
        stage.run("apt-get update -qq && apt-get install -qq python3-venv >/dev/null")
        stage.run("python3 -m venv /python")

    def timed(script):
        start = time.monotonic()
        stage.run(script)
        print(f"== {time.monotonic() - start:.0f} s, at a load of {os.getloadavg()[0]:.1f}")

    timed("pip install -q *.whl")
    stage.path("model.py").write_text(SMALL_MODEL)
    stage.run("python model.py")
    compile_model = "hone compile model.onnx --name net --out net"
    refusal = subprocess.run(stage.command(compile_model.split()), capture_output=True, text=True)
    print(refusal.stderr)
    (advice,) = set(re.findall(r"get one with `(.+)`", refusal.stderr))
    timed(f"yes | ({advice}) >/dev/null")
    timed(compile_model)
    stage.run("test -s net/libnet.so && hone run model.onnx --inputs x.npz --outputs y.npz")
    stage.run(
        """python -c 'import numpy; assert abs(numpy.load("y.npz")["y"] - 144).max() < 0.01'"""
    )
    shutil.copy(ROOT / "examples/tune_and_run.py", stage.path("."))
    stage.run("python tune_and_run.py | grep 'agrees with NumPy'")


def build_stages(work):
    check_out(work / "context")
    stages = {"debian:12-slim": debian(work)}
    for line in (work / "context/Dockerfile").read_text().replace("\\\n", "").splitlines():
        match line.split(maxsplit=1):
            case ["FROM", rest]:
                base, _, name = rest.split()
                stage = stages[name] = stages[base].derive(work / name)
            case ["RUN", script]:
                stage.run(script)
            case ["WORKDIR", folder]:
                stage.folder = folder
                stage.path(".").mkdir(exist_ok=True)
            case ["COPY", rest]:
                *other, source, destination = rest.split()
                origin = stages[other[0].split("=")[1]].root if other else work / "context"
                place = stage.path(destination)
                (place if destination.endswith("/") else place.parent).mkdir(
                    parents=True, exist_ok=True
                )
                shell(f"cp -a {origin}/{source} {place}")
            case ["ENV" | "ARG", rest]:
                stage.variables |= dict(word.split("=", 1) for word in shlex.split(rest))
            case ["USER", user]:
                stage.user = user
            case ["ENTRYPOINT", rest]:
                stage.entrypoint = json.loads(rest)
            case [] | ["#", *_] | ["CMD" | "EXPOSE" | "VOLUME", _]:
                pass
            case _:
                sys.exit(f"this instruction is not known: {line}")
    return stages


@contextlib.contextmanager
def started(stage, *arguments):
    with subprocess.Popen(stage.command([*stage.entrypoint, *arguments])) as process:
        try:
            yield
        finally:
            process.terminate()
    assert process.returncode == 0


def follow_dockerfile(work):
    stages = build_stages(work)
    server, worker, cuda = stages["server"], stages["worker"], stages["cuda-worker"]
    assert all(stage.user != "0:0" for stage in (server, worker, cuda))
    join = server.path("hone.db.keys/worker.join")
    with started(server, "--listen", "127.0.0.1:0"):
        for _ in range(300):
            if not (join.exists() and "@" in join.read_text()):
                time.sleep(0.1)
        worker.variables["HONE_SERVER"] = join.read_text().strip()
        with started(worker):
            server.run("timeout 300 hone tune 'gemm m=64 n=64 k=64' --trials 4")
    # Without a GPU, this is as far as it goes.
    cuda.run("hone-nvrtc --version | grep NVRTC")


if __name__ == "__main__":
    ways = {"readme": follow_readme, "wheel": use_wheel, "docker": follow_dockerfile}
    if len(sys.argv) < 2 or sys.argv[1] not in ways:
        sys.exit(__doc__)
    shell(f"{ROOT}/scripts/setup root")
    with tempfile.TemporaryDirectory() as folder:
        ways[sys.argv[1]](Path(folder), *sys.argv[2:])
    print(f"fresh_root: {shlex.join(sys.argv[1:])} works")
