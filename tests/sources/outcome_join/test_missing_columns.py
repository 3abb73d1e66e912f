"""Errors for an outcome option that names an unknown column."""

import pytest


@pytest.mark.parametrize(
    "command",
    [
        "auc --score s --event-date unknown --scored-on day --horizon 1m",
        "auc --score s --label unknown",
        "auc --score s --label unknown --by channel",
        "auc --score s --pos-count unknown --count id --by channel",
        "backtest --estimate s --realised unknown --by channel",
        "migration --grade id --grade-end unknown --by channel",
    ],
)
def test_unknown_outcome_column_error_lists_outcome_columns(cli, write_file, command):
    write_file("id,s,day / 1,0.2,2025-01-01 / 2,0.4,2025-01-01")
    write_file("id,channel,default_date / 1,web,2025-01-09", "defaults.csv")
    error = cli(f"{command} scores.csv --outcomes defaults.csv --on id").err
    assert 'defaults.csv: there is no column "unknown". Its columns are "id", "channel", "default_date".' in error
    assert "scores.csv" not in error
