import json

from app.cli.main import run_command


def inspect(tmp_path, *flags):
    (tmp_path / "ward.csv").write_text("egfr,dx\n9999999,No\n21,Yes\n-1,UNK\n35,pending\n60,No\n")
    return run_command(["inspect", str(tmp_path / "ward.csv"), "--json", *flags])


def test_codes_are_declared_for_tests_and_for_the_outcome(tmp_path, capsys):
    codes = [("egfr", "9999999"), ("EGFR", "-1"), ("dx", "unk"), ("dx", "pending")]
    assert not inspect(tmp_path, *(word for code in codes for word in ("--missing-code", *code)))
    assert [column["missing"] for column in json.loads(capsys.readouterr().out)["columns"]] == [2, 2]


def test_a_misspelt_column_is_refused(tmp_path, capsys):
    assert inspect(tmp_path, "--missing-code", "gfr", "-1")
    assert "Did you mean “egfr”" in capsys.readouterr().err
