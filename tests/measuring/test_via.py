"""Real devices, as far as a test has them: a shell, an sshd on loopback, and qemu."""

import getpass
import json
import os
import shlex
import shutil
import socket
import subprocess
import time

import pytest

pytest.importorskip("onnx", reason="needs pip install '.[build]'")

import aot_models
import onnx

import tvmreg
from tvmreg.registry import default
from tvmreg.running.via import connected

import models
from helpers import PI, process, python, refused, succeeded
from models import X86

PI4 = """processor : 0
BogoMIPS : 108.00
Features : fp asimd evtstrm crc32 cpuid
CPU implementer : 0x41
CPU architecture: 8
CPU part : 0xd08
"""


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return shlex.quote(str(path))


def opened(command):
    with connected(default().catalog, command) as via:
        return via


def rows_of(*arguments):
    result = models.hasty(*arguments, "--json")
    return {row["name"]: row for row in json.loads(result.stdout)["builds"]}


@pytest.fixture
def there(folder):
    """The device's temporary folder, with a name that needs quoting. It ends up empty."""
    path = folder / "it's a $(touch b) folder"
    path.mkdir()
    yield path
    assert (list(path.iterdir()), (folder / "b").exists()) == ([], False)


@pytest.fixture
def ssh(tool, folder, there):
    for name in ("host", "user"):
        succeeded(process(tool("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", name))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    settings = [f"ListenAddress=127.0.0.1:{port}", f"AuthorizedKeysFile={folder}/user.pub"]
    settings += ["StrictModes=no", "PidFile=none", "UsePAM=no", f'SetEnv="TMPDIR={there}"']
    start = [tool("/usr/sbin/sshd"), "-D", "-e", "-f", os.devnull, "-h", folder / "host"]
    server = subprocess.Popen([*start, *(f"-o{each}" for each in settings)], stderr=subprocess.PIPE)
    assert b"listening" in server.stderr.readline()
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    options = f"-F none -o UserKnownHostsFile={folder}/known -o IdentityAgent=none -i {folder}/user"
    yield f"{tool('ssh')} {options} -p {port} {getpass.getuser()}@127.0.0.1"
    server.kill()
    server.wait()


def test_verify_and_bench_through_ssh_send_each_file_once(tvm, ssh, folder):
    onnx.save(aot_models.network(), "m.onnx")
    models.write_builds(folder, vm=X86, aot={"target": X86, "executor": "aot"}, pi=PI)
    logged = script(folder / "logged", f'printf "%s\\n" "$1" >> lines; exec {ssh} "$1"')
    rows = rows_of("verify", "m.onnx", "--via", logged)
    assert models.statuses(rows) == {"vm": "right", "aot": "right", "pi": "not-run"}
    assert not (folder / "dist/pi.so").exists()
    (folder / "lines").unlink()
    rows = rows_of("bench", "m.onnx", "--via", logged, "--threads", "1")
    assert models.statuses(rows) == {"vm": "timed", "aot": "timed", "pi": "not-run"}
    assert {k["name"] for k in rows["vm"]["kernels"]} == {k["name"] for k in rows["aot"]["kernels"]}
    sent = [line for line in (folder / "lines").read_text().splitlines() if "cat >" in line]
    assert len(sent) == len(set(sent)) == 4


def test_behind_qemu_it_verifies_and_gives_no_time(tvm, tool, folder, there):
    """The device has only a shell and four tools, and shows a Pi's CPU."""
    (folder / "bin").mkdir()
    for name in ("cat", "chmod", "mkdir", "rm"):
        (folder / "bin" / name).symlink_to(shutil.which(name))
    (folder / "cpuinfo").write_text(PI4)
    qemu = f"{shutil.which(tool('qemu-aarch64'))} -L /usr/aarch64-linux-gnu"
    changes = f"s#/proc/cpuinfo#{folder}/cpuinfo#; s#exec \\./#exec {qemu} ./#"
    line = f'"$(printf %s "$1" | sed {shlex.quote(changes)})"'
    env = f"PATH={folder}/bin TMPDIR={shlex.quote(str(there))}"
    via = script(folder / "pi", f"echo Welcome; exec env {env} /bin/sh -c {line}")
    models.write_onnx("m.onnx")
    models.write_builds(folder, pi=PI, pc=X86, newer={**PI, "mcpu": "cortex-a76"})
    shape = "--shape", "x=2,16", "--via", via
    rows = rows_of("verify", "m.onnx", *shape)
    assert [rows[name]["status"] for name in ("pi", "newer")] == ["right", "not-run"]
    row = rows_of("bench", "m.onnx", "--build", "pi", *shape)["pi"]
    assert (row["status"], row["median_ms"]) == ("not-run", None)
    assert "is an emulator" in row["findings"][-1]["message"]


@pytest.mark.parametrize(
    ("cpuinfo", "loaders", "runs", "does_not"),
    [
        (PI4, "ld-linux-armhf.so.3", "arm/rasp3b", PI),
        (PI4, "ld-musl-aarch64.so.1", {**PI, "mtriple": "aarch64-linux-musl"}, PI),
        (PI4, "linker linker64", {**PI, "mtriple": "aarch64-linux-android"}, PI),
    ],
)
def test_the_devices_loaders_tell_its_system(cpuinfo, loaders, runs, does_not, folder):
    lines = "".join(f"tvmreg loader : /lib/{name}\n" for name in loaders.split())
    (folder / "said").write_text(f"{cpuinfo}\n{lines}tvmreg-done\n")
    via = script(folder / "device", 'case "$1" in *cpuinfo*) cat said;; *) sh -c "$1";; esac')
    device = opened(via).device
    assert (tvmreg.runs_on(runs, device).answer, tvmreg.runs_on(does_not, device).answer) == (
        "yes",
        "no",
    )


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("no-such-command -c", "cannot be run"),
        ("sh -c 'x", "is no command"),
        ("sh -c 'echo Connection refused >&2; exit 255'", "Connection refused"),
        ("env TMPDIR=/no/such/folder sh -c", "no folder that can be written"),
        ("""sh -c 'sh -c "$0" </dev/null'""", "does not pass its input on"),
    ],
)
def test_a_device_that_cannot_be_used_is_a_clear_error(command, cause):
    (error,) = refused(opened, command)
    assert (error.code, cause in error.message) == ("via-failed", True), error


def test_a_relative_folder_and_a_machine_of_qemus(folder, there):
    with connected(
        default().catalog, shlex.join(["env", f"TMPDIR={there.name}", "sh", "-c"])
    ) as via:
        assert (os.path.dirname(via.folder), via.is_emulated) == (str(there), False)
    text = PI4.replace("108.00", "125.00") + "\ntvmreg board : linux,dummy-virt\ntvmreg-done\n"
    (folder / "said").write_text(text)
    command = script(folder / "device", 'case "$1" in *cpuinfo*) cat said;; *) sh -c "$1";; esac')
    assert opened(command).is_emulated


def test_a_folder_that_cannot_execute_a_full_disk_and_silence(folder, there, monkeypatch):
    start = f"export TMPDIR={shlex.quote(str(there))}; exec sh -c"
    (error,) = refused(opened, script(folder / "a", f'{start} "chmod() {{ :; }}; $1"'))
    assert "can execute" in error.message
    assert "Permission denied" in error.message
    full = script(folder / "full", f'trap "" XFSZ; ulimit -f 200; {start} "$1"')
    (folder / "large").write_bytes(bytes(2**20))
    with connected(default().catalog, full) as via:
        (error,) = refused(via.send, "large")
    assert ('cannot send "large"' in error.message, "Free some space" in error.hint) == (True, True)
    monkeypatch.setenv("TVMREG_TIME_LIMIT", "0.3")
    assert "no answer came" in refused(opened, "sh -c 'exec sleep 5'")[0].message


def test_the_device_is_cleaned_up_even_if_tvmreg_is_killed(folder, there):
    code = (
        "import os, sys; from tvmreg.registry import default; from tvmreg.running import via\n"
        "with via.connected(default().catalog, sys.argv[1]) as device:\n"
        "    device.send(os.__file__); print(len(os.listdir(device.folder)), flush=True)\n"
        "    os.kill(os.getpid(), 9)"
    )
    command = shlex.join(["env", f"TMPDIR={there}", "sh", "-c"])
    assert python("-c", code, command, env={"TMPDIR": folder}).stdout == "1\n"
    for _ in range(100):
        if any(there.iterdir()):
            time.sleep(0.1)


def test_a_lost_connection_fails_the_build(project, there):
    lost = (
        'case "$1" in *"exec ./"*) printf "tvmreg 1"; echo Broken pipe >&2;; *) sh -c "$1";; esac'
    )
    via = script(project / "lost", f"export TMPDIR={shlex.quote(str(there))}; {lost}")
    for command in ("verify", "bench"):
        row = rows_of(command, "m.onnx", "--via", via)["cpu"]
        assert (row["status"], models.errors_of(row)[0][0]) == ("failed", "via-failed")
