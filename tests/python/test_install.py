"""Every way to install the package, used outside the checkout. Nothing is downloaded."""

import importlib.metadata
import importlib.util
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from package_support import ROOT, compiler, needs_nvcc, run

BACKEND = Requirement(re.search(r'setuptools>[^"]+', (ROOT / "pyproject.toml").read_text())[0])
OFFLINE = ("--quiet", "--no-index", "--no-build-isolation", "--no-cache-dir")

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")


def require_backend():
    found = [each.version for each in importlib.metadata.distributions(name=BACKEND.name)]
    if not (found and found[0] in BACKEND.specifier and importlib.util.find_spec("pip")):
        pytest.skip(f"needs pip and {BACKEND} to build without a download")


def pip(*arguments):
    run(sys.executable, "-m", "pip", "--disable-pip-version-check", *arguments, *OFFLINE)


def copy_checkout(folder):
    """pip builds in the tree that it is given, so it gets a copy."""
    require_backend()
    litter = shutil.ignore_patterns("build", "dist", ".git", "*_cache", "__pycache__", "*.egg-info")
    return shutil.copytree(ROOT, folder / "warpline", symlinks=True, ignore=litter)


def as_wheel(checkout):
    pip("wheel", checkout, "--wheel-dir", checkout.parent)
    return next(checkout.parent.glob("warpline-*-py3-none-any.whl"))


def as_sdist(checkout):
    script = "import setuptools.build_meta as backend; backend.build_sdist('..')"
    run(sys.executable, "-c", script, cwd=checkout)
    return next(checkout.parent.glob("warpline-*.tar.gz"))


def as_git_url(checkout):
    if not shutil.which("git"):
        pytest.skip("needs git")
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=test"]):
        run(*git, *step, cwd=checkout)
    return f"git+{checkout.as_uri()}"


WAYS = {
    "checkout": lambda checkout: [checkout],
    "wheel": lambda checkout: [as_wheel(checkout)],
    "git": lambda checkout: [as_git_url(checkout)],
    "sdist": lambda checkout: [as_sdist(checkout)],
    "editable": lambda checkout: ["--editable", checkout],
}


@pytest.fixture(scope="module", params=WAYS)
def site(request, tmp_path_factory):
    """A folder with the package installed. Unless it is editable, its checkout is gone."""
    folder = tmp_path_factory.mktemp(request.param) / "with spaces"
    checkout = copy_checkout(folder)
    pip("install", "--target", folder / "site", *WAYS[request.param](checkout))
    if request.param != "editable":
        shutil.rmtree(checkout)
    return folder / "site"


def evaluate(site, statements, expression, first=()):
    """Runs Python beside the checkout, with `site` ahead of the environment's own packages."""
    script = (
        f"import json, site, sys; sys.path[:0] = {[*map(str, first)]}\n"
        f"site.addsitedir({str(site)!r}); site.main()\n"
        f"{statements}\nprint(json.dumps({expression}, default=str))"
    )
    return json.loads(run(sys.executable, "-S", "-E", "-c", script, cwd=site.parent))


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.is_file()}


def test_holds_the_headers_and_the_operators(site):
    include, operators, version, installed, has_torch = evaluate(
        site,
        "import warpline, importlib.metadata as about, importlib.util as util",
        "[warpline.include_dir(), util.find_spec('warpline_torch').origin, warpline.__version__,"
        " about.version('warpline'), 'torch' in sys.modules]",
    )
    assert Path(include).is_relative_to(site.parent)
    assert Path(operators).is_relative_to(site.parent)
    assert files_in(include) == files_in(ROOT / "include")
    assert files_in(Path(operators).parent) == files_in(ROOT / "python/warpline_torch")
    assert version == installed
    config = (ROOT / "include/warpline/core/config.cuh").read_text()
    for part, number in zip(("MAJOR", "MINOR", "PATCH"), version.split("."), strict=True):
        assert f"#define WARPLINE_VERSION_{part} {number} " in config
    assert not has_torch


@needs_nvcc
@pytest.mark.parametrize("site", ["wheel"], indirect=True)
def test_a_program_compiles_against_it(site):
    source = site.parent / "user.cu"
    source.write_text("#include <warpline/kernels/transpose.cuh>\n")
    include = evaluate(site, "import warpline", "warpline.include_dir()")
    flags = ("-std=c++17", "-arch=compute_90a", "-ptx", f"-I{include}")
    run("nvcc", *flags, source, cwd=site.parent)
    assert ".target sm_90a" in source.with_suffix(".ptx").read_text()


@needs_torch
def test_the_operators_run(site):
    include, shape, sums = evaluate(
        site,
        "import torch, warpline_torch as wt\n"
        "gpu = torch.cuda.is_available()\n"
        "y = wt.softmax(torch.ones(2, 4, device='cuda' if gpu else 'meta'))",
        "[wt.compiler.INCLUDE, y.shape, y.sum(-1).tolist() if gpu else None]",
    )
    assert Path(include).is_relative_to(site.parent)
    assert shape == [2, 4]
    assert sums is None or sums == pytest.approx([1, 1])


def test_a_second_build_ships_no_deleted_file(tmp_path):
    checkout = copy_checkout(tmp_path)
    stale = checkout / "build/lib/warpline_torch/deleted.py"
    stale.parent.mkdir(parents=True)
    stale.touch()
    assert b"deleted.py" not in as_wheel(checkout).read_bytes()


RELEASED_NAMES = {
    "checks": "FLOATS attention contiguous histogram rms_norm row_pitch softmax tensors",
    "compiler": "EXAMPLES FLAGS INCLUDE SOURCES cache_folder find_nvcc shared_library",
    "native": "DTYPES Strided build call shared_library",
    "operators": "attention attention_with_lse histogram rms_norm softmax",
}


def check_the_released_folder(site, statements):
    folder = ROOT / "examples/pytorch"
    include, sources, shape, names = evaluate(
        site,
        f"{statements}\nimport torch, warpline_torch as wt",
        "[wt.compiler.INCLUDE, wt.compiler.SOURCES, wt.softmax(torch.ones(3, device='meta')).shape,"
        f" {{name: dir(getattr(wt, name)) for name in {[*RELEASED_NAMES]}}}]",
        first=[folder],
    )
    assert (Path(include), Path(sources), shape) == (compiler.INCLUDE, folder, [3])
    for module, released in RELEASED_NAMES.items():
        assert set(released.split()) <= set(names[module])


@needs_torch
def test_the_released_folder_needs_no_install(tmp_path):
    check_the_released_folder(tmp_path / "empty", "sys.modules['warpline'] = None")


@needs_torch
@pytest.mark.parametrize("site", ["wheel"], indirect=True)
def test_the_released_folder_keeps_its_own_headers_beside_an_install(site):
    check_the_released_folder(site, "import warpline")
