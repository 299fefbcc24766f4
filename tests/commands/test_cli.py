import gzip
import json
import os
import pty
import re
import shlex
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

import mr_canopy
from mr_canopy.cli import COMMANDS, main
from mr_canopy.cli.parser import Parser
from tests.helpers import SAMPLES, clusters_in, points_in, write_points

EXAMPLE = SAMPLES / "example.jsonl"
PROGRAM = [sys.executable, "-m", "mr_canopy"]


def test_a_mahout_script_works_with_one_word_changed(cli, tmp_path):
    (tmp_path / "texts").mkdir()
    for at, text in enumerate(["cats purr", "cats purr a lot", "dogs bark", "dogs bark a lot"]):
        (tmp_path / "texts" / f"{at}.txt").write_text(text)
    cosine = "org.apache.mahout.common.distance.CosineDistanceMeasure"
    cli("seq2sparse -i texts/ -o sparse --maxDFPercent 85 --namedVector -ow")
    cli(
        "canopy -Dmapred.job.name=x --input sparse/tfidf-vectors --output canopies -dm "
        f"{cosine} --t1 0.5 --t2 0.4 --overwrite -method sequential --tempDir tmp"
    )
    cli(
        f"kmeans -i sparse/tfidf-vectors/ -c canopies/clusters-0-final -o kmeans -dm {cosine} "
        "-x 10 -cd 0.01 -ow --clustering"
    )
    cli(
        "clusterdump -i kmeans/clusters-*-final -o dump -d sparse/dictionary.file-0 -dt "
        f"sequencefile -b 100 -n 2 -dm {cosine} -sp 0 --pointsDir kmeans/clusteredPoints"
    )
    terms = [
        line.split()[0] for line in (tmp_path / "dump").read_text().splitlines() if "=>" in line
    ]
    assert terms == ["cats", "purr", "bark", "dogs"]


@pytest.mark.parametrize(
    ("command", "cure"),
    [
        ("", "name a command"),
        ("seqdirectory -i a -o b", "mr-canopy vectorize"),
        ("lda", "The commands are canopy"),
        ("dedup", "Did you mean dedupe?"),
        ("canopy -i a -o b -t2 50km", "'50km' is not a plain number"),
        ("kmeans -i a -o b -k 2.5", "'2.5' is not a whole number"),
        ("canopy -i a", "-o/--output"),
        ("canopy -i a -o b --overwite", "did you mean --overwrite?"),
        ("canopy -i a -o b --startPhase 1", "drop it"),
        ("canopy -i a -o b -Dnothing", "-Dkey=value"),
        ("canopy -i a -o b -- --no-such-option", "mrjob's options"),
        ("canopy -i a -o b --conf-path absent", "no mrjob config"),
        ("canopy -i absent -o b", "the input absent does not exist"),
        ("canopy -i absent* -o b", "does not exist"),
        ("canopy -i a -o b -- --num-cores -1", "at least 1"),
    ],
)
def test_a_mistake_gets_one_line_with_the_cure(cli, command, cure):
    [line] = cli(command, fails=True).err.splitlines()
    assert cure in line


def test_a_broken_config_is_named(cli, tmp_path):
    (tmp_path / "conf").write_text("runners: [unclosed")
    assert "mrjob config" in cli("canopy -o out --conf-path conf -i", EXAMPLE, fails=True).err


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("asking", ["{} --help", "help {}"])
def test_every_command_has_help(capsys, command, asking):
    with pytest.raises(SystemExit, match="0"):
        main(asking.format(command).split())
    assert "--input" in capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_in_the_help_are_valid_commands(command):
    module, parser = import_module(f"mr_canopy.cli.{command}"), Parser(command, None)
    module.add_flags(parser)
    examples = re.findall(rf"^  mr-canopy {command} (.*)", module.__doc__, re.M)
    assert examples
    for example in examples:
        assert parser.parse_command(shlex.split(example)).input


@pytest.mark.parametrize("command", ["canopy -t2 9", "kmeans -k 2"])
def test_an_outlier_threshold_that_can_do_nothing_gets_a_notice(cli, command):
    assert "has no effect" in cli(command, "--outlierThreshold 0.9 -o out -i", EXAMPLE).err
    assert sum(cluster["n"] for cluster in clusters_in("out")) == 10


def test_places_get_a_hint_unless_a_measure_is_named(cli, tmp_path):
    (tmp_path / "in").write_text("town,Latitude,Longitude\nSuva,-18.1,178.4\nApia,-13.8,-171.8\n")
    assert "-dm haversine" in cli("canopy -i in -o out -k 1").err
    assert "haversine" not in cli("canopy -i in -o out -k 1 -ow -dm euclidean").err


def test_folders_and_globs_are_read_in_order_of_name_without_markers(cli, tmp_path):
    for name, value in (
        ("b", 2),
        ("a", 1),
        ("c/d", 3),
        ("_SUCCESS", 9),
        (".b.crc", 9),
        ("_logs/e", 9),
    ):
        write_points(tmp_path / "in" / name, [[value]])
    (tmp_path / "in" / "empty").touch()
    for paths in ("in", "in/*", "in/c in/b in/a in/./a", "in/a,in/b,in/c", f"file://{tmp_path}/in"):
        cli(f"canopy -t1 1 -t2 1 -cl -o out -ow -i {paths}")
        assert [point["vector"] for _, point in points_in("out")] == [[1], [2], [3]]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input(tmp_path, pack):
    command = [*PROGRAM, "canopy", "-i", "-", "-o", tmp_path, "-t1", "9", "-t2", "9", "-cl"]
    done = subprocess.run(
        command, input=pack(EXAMPLE.read_bytes()), capture_output=True, check=True
    )
    assert [cluster["n"] for cluster in clusters_in(tmp_path)] == [7, 3]
    assert b"\r" not in done.stderr


def test_a_terminal_shows_progress(tmp_path):
    screen, terminal = pty.openpty()
    command = [*PROGRAM, "canopy", "-i", EXAMPLE, "-o", tmp_path, "-t1", "9", "-t2", "9"]
    subprocess.run(command, stderr=terminal, stdout=subprocess.DEVNULL, check=True)
    assert b"Finding canopies [" in os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)


def test_local_tasks_can_run_in_a_python_of_their_own(cli, tmp_path):
    """As on a cluster, with the shipped package and errors that travel back."""
    separate = f"--split-size 150 -r local -- --python-bin {sys.executable}"
    cli("canopy -t1 9 -t2 9 -o out -i", EXAMPLE, separate)
    assert [cluster["n"] for cluster in clusters_in("out")] == [7, 3]
    (tmp_path / "bad").write_text("[1]\n[2]\n[NaN]\n")
    assert "bad, line 3" in cli("canopy -t1 9 -t2 9 -o other -i bad", separate, fails=True).err


@pytest.mark.parametrize("closing", [">&-", "2>&-", "<&- >&- 2>&-"])
@pytest.mark.parametrize("command", ["canopy -t1 9 -t2 9 --trace -o out", "suggest"])
def test_closed_streams_are_no_fault(tmp_path, closing, command):
    words = shlex.join([*PROGRAM, *command.split(), "-i", str(EXAMPLE)])
    done = subprocess.run(f"{words} {closing}", shell=True, cwd=tmp_path, capture_output=True)
    assert (done.returncode, b"Traceback" in done.stderr) == (0, False)


@pytest.mark.parametrize(
    "module", ["argparse", "numpy._core._multiarray_umath", "datetime", "mrjob.job"]
)
def test_ctrl_c_during_any_import_is_one_line(module):
    program = f"""
import signal, sys
from mr_canopy.cli import run
sys.addaudithook(
    lambda event, details: event == "import" and details[0] == {module!r}
    and signal.raise_signal(signal.SIGINT)
)
run()
"""
    command = [sys.executable, "-c", program, "suggest", "-i", EXAMPLE]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "mr-canopy: error: interrupted\n")


def test_numpys_scalars_are_numbers(tmp_path):
    two, small, common = np.int64(2), np.float32(0.25), {"seed": np.int64(1), "overwrite": np.True_}
    result = mr_canopy.kmeans(
        EXAMPLE, tmp_path, k=two, max_iter=two, convergence_delta=small, **common
    )
    assert result.convergence_delta == 0.25
    mr_canopy.density(EXAMPLE, tmp_path, k=two, min_std_dev=np.float64(0.5), **common)
    mr_canopy.canopy(
        EXAMPLE, tmp_path, t1=small, t2=small, t4=small, split_size=np.int32(99), **common
    )


def test_a_split_size_that_lacks_its_unit_is_refused(cli, tmp_path):
    write_points(tmp_path / "points", [[1.5]] * 1000)
    assert "as in 64M" in cli("canopy -i points -o out --split-size 1", fails=True).err


@pytest.mark.parametrize(
    "mistake", [{"t2": "3"}, {"k": 2.5}, {"split_size": "64M"}, {"measure": lambda a, b: 0}]
)
def test_an_argument_of_the_wrong_kind_is_named(mistake):
    with pytest.raises(mr_canopy.CanopyError, match=r"must be a|define it with"):
        mr_canopy.canopy(EXAMPLE, **mistake)


def by_first_value(first, second):
    return abs(first[0] - second[0])


def never(first, second):
    return False


def test_a_function_stands_for_its_name():
    assert mr_canopy.canopy(EXAMPLE, t2=9, measure=by_first_value).clusters.counts.tolist() == [
        7,
        3,
    ]
    assert mr_canopy.dedupe(EXAMPLE, within=9, confirm=never).dropped == 0


def test_json_names_a_folder_that_is_not_utf_8(tmp_path):
    command = [*PROGRAM, "canopy", "-i", EXAMPLE, "-o", b"caf\xe9", "-t2", "9", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(done.stdout)["output"].startswith("caf")


@pytest.mark.parametrize(
    ("command", "measure"),
    [
        ("kmeans -k 3", "cosine"),
        ("canopy", "cosine"),
        ("dedupe --within 0.1", "cosine"),
        ("canopy -t2 50", "squaredeuclidean"),  # a threshold is in the units of Mahout's default
        ("kmeans -k 3 -dm manhattan", "manhattan"),
    ],
)
def test_texts_are_measured_by_cosine_unless_the_user_chose(cli, command, measure):
    cli("vectorize -o vectors -i", SAMPLES / "texts.jsonl")
    assert json.loads(cli(command, "-i vectors -o out --json").out)["measure"] == measure
