"""The kernel built into driver.c, for AddressSanitizer and for CPUs other than this one."""

import contextlib
import platform
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from nbnn_cli.search import native

KERNEL = Path(native.__file__).parent / "kernel"
SANITISED = ["-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def build(name, folder):
    """The command that runs the driver of that name, without its path argument."""
    compiler, flags, runner = {
        "sanitised": ("gcc", SANITISED, []),
        "simde": ("gcc", ["-O0", "-DNBNN_EMULATE_AVX512", "-Wno-psabi"], []),
        "qemu": ("aarch64-linux-gnu-gcc", ["-O3", "-static"], ["qemu-aarch64", "-cpu", "max"]),
    }[name]
    for tool in [compiler, *runner[:1]]:
        if not shutil.which(tool):
            pytest.skip(f"{tool} is not installed")
    if name == "simde" and platform.machine() != "x86_64":
        pytest.skip("the AVX-512 source is only compiled for x86-64")

    # Tells a toolchain that lacks a part, which is a skip, from a kernel that does not compile.
    program = folder / name
    header = "simde/x86/avx512/dpbusd.h" if name == "simde" else "stdlib.h"
    probe = f"#include <{header}>\nint main(void) {{ return 0; }}"
    command = [compiler, "-std=gnu11", *flags, "-o", program]
    tried = subprocess.run([*command, "-x", "c", "-"], input=probe, capture_output=True, text=True)
    if tried.returncode:
        pytest.skip(f"{compiler} cannot build for {name}: {tried.stderr.splitlines()[0]}")
    sources = [Path(__file__).with_name("driver.c"), *KERNEL.glob("*.c")]
    subprocess.run([*command, "-I", KERNEL, *sources], check=True)
    return [*runner, program]


@contextlib.contextmanager
def running(command):
    """A `run` for NativeCells."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def run(problem):
            for name, _ in native.Search._fields_:
                value = problem[name]
                if isinstance(value, np.ndarray):
                    process.stdin.write(struct.pack("q", value.nbytes) + value.tobytes())
                else:
                    process.stdin.write(struct.pack("qq", -1, value or 0))
            process.stdin.flush()
            for result in (problem["distances"], problem["matches"]):
                answer = process.stdout.read(result.nbytes)
                assert len(answer) == result.nbytes, f"the driver ended with {process.wait()}"
                result.flat = np.frombuffer(answer, np.int32)

        yield run
    assert process.returncode == 0
