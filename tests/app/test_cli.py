import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from bs4 import BeautifulSoup

from cnae_lib.app.cli import build_parser

ROOT = Path(__file__).parents[2]


def test_help_loads_no_numerical_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cnae_lib", "unmix", "--help"],
        capture_output=True,
        text=True,
    )
    assert "--endmembers" in run.stdout
    assert "cnae_lib.app.cli" in run.stderr
    assert "numpy" not in run.stderr


def test_the_commands_load_no_torch():
    program = "import sys, cnae_lib.app.commands; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("unmix x -o y -k 1", "from 2 to 50"),
        ("unmix x -o y -k 100000", "from 2 to 50"),
        ("unmix x -o y --seed -1", "from 0 to"),
        ("unmix x -o y --curve bent", "choose from"),
        ("unmix x", "required: -o"),
        ("mix x", "choose from"),
    ],
)
def test_a_wrong_option_gets_one_line(cnae, arguments, message):
    (line,) = cnae(*arguments.split(), status=2).err.splitlines()
    assert message in line


def test_a_missing_input_or_scheduler_gets_one_line(refusal):
    assert "no.csv: No such file or directory. Check the path" in refusal("no.csv")
    assert "no Dask scheduler answers" in refusal("no.csv", "--scheduler", "nothing://")


@pytest.mark.pictures
def test_the_demo_recovers_its_truth_and_says_how_well(cnae, image):
    printed = cnae("demo", "-o", "out").out
    error = np.sqrt(np.mean((image().values - image("out/true_abundances.tif").values) ** 2))
    curved, linear = map(float, re.search(r"truth: (\S+)\. .* gives (\S+)\.", printed).groups())
    assert curved == pytest.approx(error, abs=1e-3)
    assert curved < 0.02 < 0.1 < linear


def test_the_command_in_the_report_repeats_every_file(cnae, envi, scene):
    path = envi(scene.cube, "my cube.img", "my cube.hdr", wavelength=scene.wavelengths)
    cnae(
        "unmix",
        path,
        *shlex.split("-k 3 --curve linear --seed 3 --range 0 600 --range 700 999 -o 'my out'"),
    )
    first = {path: path.read_bytes() for path in Path("my out").iterdir()}
    page = Path("my out/report.html").read_text(encoding="utf-8")
    assert page.index('id="verdict"') < page.index("<img")
    for path in first:
        path.write_text("stale")
    cnae(*shlex.split(BeautifulSoup(page, "html.parser").pre.text)[1:])
    assert {path: path.read_bytes() for path in Path("my out").iterdir()} == first


def test_the_reference_lists_exactly_the_options():
    commands = build_parser()._subparsers._group_actions[0].choices.values()
    options = {name for c in commands for action in c._actions for name in action.option_strings}
    reference = (ROOT / "book" / "commands.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`(--?[a-z][-a-z]*)", reference)) | {"-h"} == options


def test_results_are_written_though_nobody_reads_the_output(scene):
    np.save("x.npy", scene.X)
    command = [
        sys.executable,
        "-m",
        "cnae_lib",
        *["unmix", "x.npy", "-k", "3", "--curve", "linear", "-o", "out"],
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as run:
        run.stdout.close()
    assert run.returncode == 0
    assert Path("out/abundances.csv").exists()


@pytest.mark.parametrize("stop", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_nothing_behind(cnae, monkeypatch, stop):
    number = getattr(signal, stop)
    earlier = signal.signal(number, signal.SIG_DFL)  # The tests may be running under nohup.
    monkeypatch.setattr("cnae_lib.app.commands._fitted", lambda *_: signal.raise_signal(number))
    assert "No result was written" in cnae("demo", "-o", "out", status=130).err
    assert not list(Path().iterdir())
    assert signal.signal(number, earlier) == signal.SIG_DFL
