"""The text output of `migration` and `backtest`."""


def split_output(result):
    assert result.code == 0, result.err
    return [line.split() for line in result.out.splitlines()]


def test_migration_prints_a_matrix_for_each_segment(cli, write_file):
    path = write_file("start,end,g / A,A,x / A,B,x / A,B,y / A,,y / B,B,y")
    lines = split_output(cli(f"migration {path} --grade start --grade-end end --grades A,B --by g"))
    assert lines[1][-5:] == ["A", "B", "default", "other-model", "ended"]
    assert lines[2] == ["A", "1", "2", "0", "0", "1"]
    assert lines[lines.index(["g", "=", "y"]) + 2] == ["A", "0", "1", "0", "0", "1"]


def test_backtest_prints_its_tests_or_its_matrix(cli, write_file):
    path = write_file("x,y,pool / 0.2,0.1,low / 0.2,0.3,low / 0.6,0.9,high / 0.6,0.8,high")
    command = f"backtest {path} --estimate x --realised y --pool pool"
    assert split_output(cli(command))[-1][:3] == ["Whole", "table", "1.0000"]
    assert split_output(cli(f"{command} --matrix"))[2:] == [["low", "1", "1", "0"], ["high", "0", "0", "2"]]
