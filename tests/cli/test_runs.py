import json
import subprocess
import sys

import pytest

from tests import toys


def test_importing_metacl_and_asking_for_help_load_no_model_library():
    code = (
        "import sys, metacl.cli\n"
        "for command in (['--help'], ['meta-train', '--help'], ['configs', 'list']):\n"
        "    metacl.cli.app(command, standalone_mode=False)\n"
        "assert not {'torch', 'transformers', 'sklearn'} & set(sys.modules)"
    )
    assert "fewrel/proto" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_results_go_to_standard_output_and_progress_to_standard_error(cli, toy_config, tmp_path):
    trained = cli("meta-train", toy_config, "-o", tmp_path / "run", "--set", "steps=30")
    assert (trained.code, trained.out) == (0, f"{tmp_path / 'run'}\n")
    assert "step 30/30" in trained.err

    (tmp_path / "toy.csv").unlink()
    options = ["--ways", 4, "--shots", 1, "--episodes", 20, "--json"]
    first, second = (json.loads(cli("meta-test", tmp_path / "run", *options).out) for _ in "12")
    assert first == second
    assert (first["ways"], first["shots"], first["episodes"]) == (4, 1, 20)
    assert 0 < first["ci95"] < first["accuracy"] <= 1
    assert "needs 9 classes" in cli("meta-test", tmp_path / "run", "--ways", 9).refusal()


def test_a_fewrel_file_trains_and_tests(cli, toy_config, tmp_path):
    file = toys.write_fewrel(tmp_path / "own.json", toys.corpus(classes=16))
    cli("meta-train", toy_config, "-o", tmp_path / "run", "--set", f"data.path={file}")
    assert "positions" in (tmp_path / "run/metrics.jsonl").read_text()
    assert "12-way" in cli("meta-test", tmp_path / "run", "--data", file, "--ways", 12).out


def test_hybrid_attention_refuses_another_number_of_shots(cli, toy_config, tmp_path):
    cli("meta-train", toy_config, "-o", tmp_path / "run", "--set", "learner.kind=hatt")
    assert "built for 2 shots" in cli("meta-test", tmp_path / "run", "--shots", 3).refusal()


def test_configs_are_shown_whole_and_never_copied_over_a_file(cli, toy_config):
    assert "bert-base-uncased" in cli("configs", "show", "triplet/covid-gradual").out
    assert "did you mean 'fewrel/proto'" in cli("configs", "show", "fewrel/prot").refusal()
    assert "already exists" in cli("configs", "copy", "demo", toy_config).refusal()


def test_ctrl_c_says_how_to_continue(cli, toy_config, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("metacl.rates.LearnedRates.step", interrupt)
        stopped = cli("meta-train", toy_config, "-o", tmp_path / "run")
    assert stopped.code == 130
    assert "--resume" in stopped.err
    assert cli("meta-train", toy_config, "-o", tmp_path / "run", "--resume").code == 0


def test_the_shell_completes_commands(cli, monkeypatch):
    asked = {"_METACL_COMPLETE": "complete_bash", "COMP_WORDS": "metacl meta-", "COMP_CWORD": "1"}
    for name, value in asked.items():
        monkeypatch.setenv(name, value)
    assert cli().out.split() == ["meta-train", "meta-test"]


def test_version(cli):
    import metacl

    assert cli("--version") == (0, f"metacl {metacl.__version__}\n", "")


@pytest.mark.parametrize("source", ["table", "pid2name"])
def test_descriptions_reach_the_learner_unless_left_out(cli, toy_config, tmp_path, source):
    words = {f"class{n}": " ".join(toys.WORDS[20 + 3 * n :][:3]) for n in range(16)}
    train = ["meta-train", toy_config, "--set", "learner.kind=described", "--set", "steps=5"]
    assert "has none" in cli(*train, "-o", tmp_path / "bare").err
    if source == "table":
        file = toys.write_table(tmp_path / "words.csv", words.items(), ("label", "description"))
        train += ["--set", f"data.descriptions_path={file}"]
    else:
        (tmp_path / "pid2name.json").write_text(json.dumps({c: [w] for c, w in words.items()}))
        file = toys.write_fewrel(tmp_path / "relations.txt", toys.corpus(classes=16))
        train += ["--set", f"data.path={file}"]
    assert "has none" not in cli(*train, "-o", tmp_path / "run").err
    test = ["meta-test", tmp_path / "run", "--shots", 1, "--episodes", 300, "--json"]
    told, untold = (json.loads(cli(*test, *flag).out) for flag in ([], ["--no-descriptions"]))
    assert told["accuracy"] > untold["accuracy"] + 0.03
