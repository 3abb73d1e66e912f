"""Date formats and releases of SAS, Stata and SPSS files. Stored numbers follow each program's documented epoch."""

from datetime import date
from pathlib import Path

import polars as pl
import pyreadstat
import pytest

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, get_row

DAY = date(2025, 8, 20)
DAYS = (DAY - date(1960, 1, 1)).days
SECONDS = DAYS * 86_400 + 86_390  # 23:59:50
SPSS_SECONDS = (DAY - date(1582, 10, 14)).days * 86_400
SAS_DATE_FORMATS = "DATE9. EURDFDD10. DEUDFDE9. NLDATE20. NLDATEYM. E8601DA10. YYQR7. WEEKV. JULIAN7. YEAR4. YYMMN6."
SAS_DATETIME_FORMATS = "DATETIME22.3 E8601DN10. B8601DN. DTDATE9. DTMONYY7. NLDATM30. EURDFDT. E8601DZ. MDYAMPM."
CASES = [
    *((kind, name, DAYS, DAY) for name in SAS_DATE_FORMATS.split() for kind in ("xport", "sas7bdat")),
    *((kind, name, SECONDS, DAY) for name in SAS_DATETIME_FORMATS.split() for kind in ("xport", "sas7bdat")),
    *(("dta", name, DAYS, DAY) for name in ("%td", "%tdDD/NN/CCYY", "%-td", "%d", "%dD_m_Y")),
    *(("dta", name, SECONDS * 1000, DAY) for name in ("%tc", "%tcDDmonCCYY_HH:MM", "%tcHH:MM")),
    ("dta", "%tC", (SECONDS + 27) * 1000, DAY),
    ("dta", "%tw", 65 * 52 + 33, DAY),
    ("dta", "%tmCCYY-NN", 65 * 12 + 7, date(2025, 8, 1)),
    ("dta", "%tm", -1, date(1959, 12, 1)),
    ("dta", "%tq", 65 * 4 + 2, date(2025, 7, 1)),
    ("dta", "%th", 65 * 2 + 1, date(2025, 7, 1)),
    ("dta", "%ty", 2025, date(2025, 1, 1)),
    *(("sav", name, SPSS_SECONDS, DAY) for name in ("DATE11", "ADATE10", "JDATE7", "MOYR8", "QYR8", "WKYR10")),
    *(("sav", name, SPSS_SECONDS + 86_390, DAY) for name in ("DATETIME23.2", "YMDHMS19")),
]


def write_dates(kind, display_format, number):
    frame = pl.DataFrame({"y": [1.0, 0.0], "s": [0.9, 0.1], "d": [float(number), None]})
    getattr(pyreadstat, f"write_{kind}")(frame, "table.data", variable_format={"d": display_format})
    return "table.data"


@pytest.mark.parametrize(("kind", "display_format", "number", "expected"), CASES)
def test_date_format_gives_documented_date(kind, display_format, number, expected):
    actual = rocaudit.auc(write_dates(kind, display_format, number), **DEFAULT_COLUMNS, by="d:day", overall=False)
    assert actual["segment"].to_list() == [expected.isoformat(), None]


def test_converted_date_is_comparable_in_where():
    path = write_dates("xport", "DTDATE9.", SECONDS)
    assert get_row(rocaudit.auc(path, **DEFAULT_COLUMNS, where="d >= DATE '2025-08-20'"))["n"] == 1


@pytest.mark.parametrize("display_format", ["%td", "%tc", "%tm", "%tw"])
def test_date_out_of_range_is_rejected(display_format):
    with pytest.raises(InputError, match="outside the years"):
        rocaudit.auc(write_dates("dta", display_format, 1e30), **DEFAULT_COLUMNS, by="d:day")


def test_unformatted_stata_date_is_not_attributed_to_excel():
    with pytest.raises(InputError, match=r"\(giving 2025\), pass date_format.*sas") as error:
        rocaudit.auc(write_dates("dta", "%9.0g", DAYS), **DEFAULT_COLUMNS, by="d:day")
    assert "excel" not in str(error.value).lower()


def test_sas_release_with_another_letter_is_read():
    path = Path(write_dates("sas7bdat", "DATE9.", DAYS))
    content = path.read_bytes()
    offset = content.index(b"9.0", 216)
    path.write_bytes(content[:offset] + b"9.0202B0" + content[offset + 8 :])
    assert get_row(rocaudit.auc(path, **DEFAULT_COLUMNS))["auc"] == 1
