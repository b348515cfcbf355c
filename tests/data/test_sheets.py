import numpy as np
import pandas as pd
import pytest

from dfu_ray import InputError
from dfu_ray.data import limits
from dfu_ray.data.read import read_labelled
from dfu_ray.spec import Reading
from tests.samples import pictures, table, write_rows

CLEAN = table(12, 3, ("contrôle", "ulcer"))
ROWS = [list(CLEAN.columns), *CLEAN.astype(str).to_numpy().tolist()]
COMMAS = [[cell.replace(".", ",") for cell in row] for row in ROWS]
FORMS = {
    "semicolons and decimal commas": (COMMAS, {"delimiter": ";"}),
    "quoted decimal commas": (COMMAS, {}),
    "tabs": (ROWS, {"delimiter": "\t"}),
    "BOM": (ROWS, {"encoding": "utf-8-sig"}),
    "UTF-16": (ROWS, {"encoding": "utf-16", "delimiter": "\t"}),
    "Windows-1252": (ROWS, {"encoding": "cp1252"}),
    "LF": (ROWS, {"lineterminator": "\n"}),
    "CR": (ROWS, {"lineterminator": "\r"}),
    "empty rows": ([[], *ROWS[:4], [""] * 6, [], *ROWS[4:], [""] * 6], {}),
    "a title": ([["Foot clinic, 2024"], ["Exported", "today", "", "", "", ""], [], *ROWS], {}),
    "spaces": ([[f" {cell} " for cell in row] for row in ROWS], {}),
    "capitals": ([["Sample", "LABEL", "Group", *ROWS[0][3:]], *ROWS[1:]], {}),
    "a class spelt twice": ([*ROWS[:-1], [ROWS[-1][0], "Ulcer ", *ROWS[-1][2:]]], {}),
    "pandas' index": ([[at - 1 if at else "", *row] for at, row in enumerate(ROWS)], {}),
    "ids and text": (
        [[*row, *([at * at, at, "seen"] if at else ["PatientID2_id", "no", "notes"])] for at, row in enumerate(ROWS)],
        {},
    ),
    "another order": ([ROWS[0], *ROWS[:0:-1]], {}),
}


def read(path, **settings):
    return read_labelled([path], Reading(**settings))


def assert_clean(data):
    pd.testing.assert_frame_equal(data.samples[["sample", "label", "group"]].join(data.table), CLEAN)


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it(tmp_path, form):
    assert_clean(read(write_rows(tmp_path / "t.csv", FORMS[form][0], **FORMS[form][1])))


def test_a_workbook(tmp_path):
    CLEAN.to_excel(tmp_path / "t.xlsx", index=False, startrow=2, startcol=1)
    assert_clean(read(tmp_path / "t.xlsx"))


def test_the_users_own_column_names(tmp_path):
    path = write_rows(tmp_path / "t.csv", [["code", "Dx", "who", *ROWS[0][3:]], *ROWS[1:]])
    assert_clean(read(path, sample_column="code", label_column="dx", group_column="who"))
    with pytest.raises(InputError, match="Did you mean 'who'"):
        read(path, group_column="whom")


def test_ids_and_classes_stay_text(tmp_path):
    data = read(
        write_rows(
            tmp_path / "t.csv", [["patient", "label", "x"], ["007", "None", 1], ["7", "NA", "NA"], ["7", "NA", ""]]
        )
    )
    assert data.samples["group"].tolist() == ["007", "7", "7"] and data.classes == ["NA", "None"]
    np.testing.assert_equal(data.table["x"].to_numpy(), [1, np.nan, np.nan])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "2,500", "900"], "Line 2, column 'x': '1,234' can be read in two ways"),
        (["1.5", "2,5", "3"], "Line 3, column 'x': '2,5' can be read in two ways"),
        (["1.5", "high", "3"], "Line 3, column 'x': 'high' is not a plain number"),
        (["15%", "25%", "30%"], "Line 2, column 'x': '15%' is not a plain number"),
    ],
)
def test_an_ambiguous_number_is_named(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        read(write_rows(tmp_path / "t.csv", [["label", "x"], *zip("aba", cells, strict=True)]))


@pytest.mark.parametrize(
    "cells", [("1,000.5", "2,500", "0.25"), ("1.000,5", "2.500", "0,25"), ("1\xa0000,5", "2 500", "0,25")]
)
def test_thousands_separators_that_can_be_told_from_decimals(tmp_path, cells):
    rows = zip("aba", cells, ["01.03.2024", "15.03.2024", "2.4.24"], strict=True)
    assert read(write_rows(tmp_path / "t.csv", [["label", "x", "seen"], *rows])).table.to_dict("list") == {
        "x": [1000.5, 2500, 0.25]
    }


def test_a_point_among_decimal_commas_may_mark_thousands(tmp_path):
    with pytest.raises(InputError, match=r"'1\.200' can be read in two ways"):
        read(write_rows(tmp_path / "t.csv", [["label", "x", "y"], ["a", "0,5", "1.200"], ["b", "2,5", "900"]]))


def test_a_ragged_line_or_a_repeated_heading_is_named(tmp_path):
    with pytest.raises(InputError, match="line 4: 7 cells under 6 headings"):
        read(write_rows(tmp_path / "t.csv", [*ROWS[:3], [*ROWS[3], "1"], *ROWS[4:]]))
    with pytest.raises(InputError, match="more than one column called label"):
        read(write_rows(tmp_path / "t.csv", [[*ROWS[0][:-1], "Label"], *ROWS[1:]]))


def test_equal_measurements_are_one_group_but_equal_codes_are_not(tmp_path):
    assert read(write_rows(tmp_path / "t.csv", [*ROWS, ["copy", ROWS[1][1], "new", *ROWS[1][3:]]])).duplicates == [
        ["copy", "s0-000"]
    ]
    assert not read(write_rows(tmp_path / "t.csv", [["label", "smokes"], ["a", 1], ["a", 1], ["b", 0]])).duplicates


@pytest.mark.parametrize(
    ("limit", "what"),
    [
        ("COLUMNS", "columns"),
        ("CELLS", "cells"),
        ("SHEET_BYTES", "bytes"),
        ("ROWS", "lines"),
        ("CLASSES", "different labels"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit, what):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=f"{what}.*; the limit is"):
        read(write_rows(tmp_path / "t.csv", ROWS * 9))


def test_a_manifest_finds_files_however_they_are_typed(tmp_path):
    pictures(tmp_path, ["D/1_0.jpg", "D/2_0.JPG", "V/3.png", "V/deep/4.png", "V/5.png"])
    paths = [r"D\1_0", "d/2_0.jpg", r"C:\Users\me\V\3.png", "4.png", "./V/5.png"]
    rows = [[path, "ab"[at % 2], at, 40 + at] for at, path in enumerate(paths)]
    data = read(write_rows(tmp_path / "m.csv", [["Image", "Label", "Patient ID", "Age"], *rows]))
    assert data.samples["sample"].tolist() == ["D/1_0.jpg", "D/2_0.JPG", "V/3.png", "V/5.png", "V/deep/4.png"]
    assert data.covariates["Age"].tolist() == [40, 41, 42, 44, 43] and data.kind == "photographs"


def test_a_manifest_names_every_missing_or_ambiguous_file(tmp_path):
    pictures(tmp_path, ["a/1.png", "b/1.png"])
    with pytest.raises(InputError, match=r"(?s)line 2: 1.png could be.*line 3: 2.png is not there"):
        read(write_rows(tmp_path / "m.csv", [["image", "label"], ["1.png", "a"], ["2.png", "b"]]))
