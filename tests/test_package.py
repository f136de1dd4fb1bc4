import ast
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.metadata import packages_distributions, requires
from multiprocessing import get_context
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import cnae_lib

PACKAGE = Path(cnae_lib.__file__).parent
SHARED = {"_archive", "_base", "_channel_labels", "_compiler", "_lazy", "_validation"}
NUMERICAL = SHARED | {"metrics", "theory"}
MAY_IMPORT = {
    "metrics": set(),
    "theory": set(),
    "linearize": NUMERICAL,
    "demix": NUMERICAL,
    "baselines": NUMERICAL | {"linearize", "demix"},
    "isa": NUMERICAL | {"linearize"},
    "calibration": NUMERICAL | {"linearize", "unmixer.wording"},
    "unmixer": NUMERICAL | {"calibration", "linearize", "demix"},
    "datasets": NUMERICAL,
    "io": set(),
    "app": NUMERICAL
    | {"_workers", "calibration", "datasets", "demix", "io", "linearize", "unmixer"},
}


def test_torch_loads_only_when_it_is_needed():
    program = (
        "import sys, cnae_lib; assert 'sklearn' not in sys.modules;"
        "from cnae_lib import MVES, PostNonlinearISA, linearize;"
        "from cnae_lib.baselines import NMFR; assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Nothing"):
        _ = cnae_lib.Nothing


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_run_one_way(part):
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("cnae_"):
                _, package, module, *_ = f"{node.module}.{node.names[0].name}.".split(".")
                assert {package, f"{package}.{module}"} & (MAY_IMPORT[part] | {part}), path


def collect_gpu_tests_with_only(packages):
    for module, owners in packages_distributions().items():
        if not packages & {canonicalize_name(owner) for owner in owners}:
            hidden = [name for name in sys.modules if name.startswith(f"{module}.")]
            sys.modules.update(dict.fromkeys([module, *hidden]))
    import_module("cnae_book.experiments.devices")
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return pytest.main(["--collect-only", str(Path(__file__).with_name("gpu"))])


def with_requirements(names):
    found = set(map(canonicalize_name, names))
    for name in names:
        needs = map(Requirement, requires(name) or [])
        found |= with_requirements([n.name for n in needs if not n.marker or n.marker.evaluate()])
    return found


@pytest.mark.usefixtures("warm_workers")
def test_the_gpu_tests_and_timings_need_only_pytest_and_the_numerical_packages():
    packages = with_requirements(["pandas", "pytest", "scikit-learn", "torch", "tqdm"])
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as fresh:
        assert fresh.submit(collect_gpu_tests_with_only, packages | {"cnae-lib"}).result() == 0
