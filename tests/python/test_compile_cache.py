"""When a library is compiled again. A script stands in for nvcc, and counts its runs."""

import dataclasses
import errno
import fcntl
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from package_support import compiler, run

NVCC = """#!/bin/sh
[ "$1" = --version ] && { echo "release $RELEASE"; exit; }
echo "$*" >>"$CUDA_HOME/runs"
eval "$MEANWHILE"
for output; do :; done
echo "a library, of more bytes than its checksum has" >"$output"
"""


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.cache = folder / "the cache"
        for name, text in {
            "bin/nvcc": NVCC,
            "runs": "",
            "op.cu": '#include <cuda.h>\n#include "beside.cuh"\n',
            "beside.cuh": "#include <lib/first.cuh>\n",
            "include/lib/first.cuh": "#  include <lib/second.cuh>\n",
            "include/lib/second.cuh": "#include <lib/first.cuh>\n",
            "include/lib/unrelated.cuh": "",
        }.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        (folder / "bin/nvcc").chmod(0o755)

    def compile(self, capability=(9, 0), **changes):
        variant = dataclasses.replace(compiler.Variant("op", self.folder / "op.cu"), **changes)
        return compiler.compile_variant(variant, capability, [self.folder / "include"])

    def runs(self):
        return (self.folder / "runs").read_text().splitlines()

    def edit(self, name):
        with (self.folder / name).open("a") as file:
            file.write("// edited\n")


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path / "a project")
    monkeypatch.setenv("CUDA_HOME", str(made.folder))
    monkeypatch.setenv("WARPLINE_TORCH_CACHE", str(made.cache))
    return made


def test_compiles_once_and_says_so(project, capsys):
    library = project.compile()
    assert capsys.readouterr() == ("", "warpline: compiling op for sm_90a\n")
    assert project.compile() == library
    assert capsys.readouterr() == ("", "")
    (command,) = project.runs()
    assert "-gencode=arch=compute_90a,code=sm_90a" in command


@pytest.mark.parametrize("name", ["op.cu", "beside.cuh", "include/lib/second.cuh"])
def test_follows_an_included_file(project, name):
    before = project.compile()
    project.edit(name)
    assert project.compile() != before


def test_ignores_other_files_and_where_the_sources_are(project):
    before = project.compile()
    project.edit("include/lib/unrelated.cuh")
    assert project.compile() == before
    assert Project(project.folder.with_name("elsewhere")).compile() == before
    assert len(project.runs()) == 1


@pytest.mark.parametrize(
    "variable", ["RELEASE", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN"]
)
def test_follows_the_version_and_settings_of_nvcc(project, monkeypatch, variable):
    before = project.compile()
    monkeypatch.setenv(variable, "other")
    assert project.compile() != before


def test_follows_the_flags(project, monkeypatch):
    libraries = {project.compile(), project.compile((8, 0)), project.compile(macros=("A=1",))}
    monkeypatch.setattr(compiler, "FLAGS", (*compiler.FLAGS, "-lineinfo"))
    assert len({*libraries, project.compile()}) == 4


@pytest.mark.parametrize("keep", [0, 10, -1])
def test_replaces_a_damaged_library(project, keep):
    library = project.compile()
    whole = library.read_bytes()
    library.write_bytes(whole[:keep])
    assert project.compile().read_bytes() == whole


def test_a_full_cache_may_be_read_only(project):
    library = project.compile()
    library.with_suffix(".lock").unlink()
    project.cache.chmod(0o555)
    before = project.cache.stat().st_mtime_ns  # The mode does not stop root.
    assert project.compile() == library
    assert project.cache.stat().st_mtime_ns == before


def test_names_a_cache_that_cannot_be_written(project):
    project.cache.touch()
    with pytest.raises(
        RuntimeError, match=r"cannot add op-sm_90a.*the cache.*WARPLINE_TORCH_CACHE"
    ):
        project.compile()


def test_a_relative_cache_gives_a_path_that_can_be_loaded(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("WARPLINE_TORCH_CACHE", ".")
    assert project.compile().parent == project.folder


def compile_in_a_process(project):
    script = (
        "import pathlib, sys; from package_support import compiler as c;"
        "print(c.compile_variant(c.Variant('op', pathlib.Path(sys.argv[1])), (9, 0)))"
    )
    return run(sys.executable, "-c", script, project.folder / "op.cu", cwd=Path(__file__).parent)


def test_one_of_eight_processes_compiles(project, monkeypatch):
    monkeypatch.setenv("MEANWHILE", "sleep 2")
    with ThreadPoolExecutor(8) as pool:
        paths = set(pool.map(compile_in_a_process, [project] * 8))
    assert (len(paths), len(project.runs())) == (1, 1)


def test_a_build_that_was_killed_leaves_no_library_and_no_lock(project, monkeypatch):
    monkeypatch.setenv("MEANWHILE", 'for o; do :; done; echo half >"$o"; kill -9 $PPID; exit')
    with pytest.raises(AssertionError):
        compile_in_a_process(project)
    assert not list(project.cache.glob("*.so"))
    monkeypatch.delenv("MEANWHILE")
    assert Path(compile_in_a_process(project).strip()).read_bytes().startswith(b"a library")
    assert len(project.runs()) == 2


def test_says_what_to_do_about_a_home_that_cannot_be_written(project, monkeypatch):
    monkeypatch.delenv("WARPLINE_TORCH_CACHE")
    monkeypatch.setenv("HOME", os.devnull)  # Even root can make no folder there.
    with pytest.raises(RuntimeError, match="set WARPLINE_TORCH_CACHE to a folder"):
        project.compile()


def test_works_on_a_file_system_without_locks(project, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert project.compile().is_file()


@pytest.mark.parametrize(
    ("meanwhile", "message"),
    [
        ("echo a mistake >&2; exit 1", r"nvcc failed on .*op.cu:\na mistake"),
        ('echo >>"$CUDA_HOME/beside.cuh"', "changed while nvcc read it"),
    ],
)
def test_keeps_nothing_of_a_failure(project, monkeypatch, meanwhile, message):
    monkeypatch.setenv("MEANWHILE", meanwhile)
    with pytest.raises(RuntimeError, match=message):
        project.compile()
    assert [path.suffix for path in project.cache.iterdir()] == [".lock"]


def test_names_a_missing_or_broken_nvcc(project):
    (project.folder / "bin/nvcc").write_text("not a program")
    with pytest.raises(RuntimeError, match=r"cannot run .*/bin/nvcc"):
        project.compile()
    shutil.rmtree(project.folder / "bin")
    with pytest.raises(RuntimeError, match=r"no nvcc in .*a project/bin; set CUDA_HOME"):
        project.compile()
