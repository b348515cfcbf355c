import pytest

from dfu_ray.data.read import read_labelled
from dfu_ray.spec import Reading
from tests.samples import pictures, write_rows

ROWS = [["index", "Locations", "Age", "Labels"], ["D\\1_0", "302", "61", "1"], ["v/1_0.PNG", "7", "", "2"]]


def read(root, **reading):
    return read_labelled([pictures(root, ["D/1_0.png", "D/2_0.png", "V/1_0.png"])], Reading(**reading))


@pytest.mark.parametrize("dialect", [{}, {"delimiter": ";", "encoding": "utf-8-sig"}, {"encoding": "utf-16"}])
def test_a_sheet_beside_the_class_folders_gives_covariates(tmp_path, dialect):
    write_rows(tmp_path / "where.csv", [*ROWS, ROWS[1], ["D\\gone", "1", "2", "1"]], **dialect)
    write_rows(tmp_path / "costs.csv", [["item", "price"], ["gauze", "2"]])
    data = read(tmp_path)
    assert data.covariates.astype(object).fillna("none").to_dict("list") == {
        "Age": [61, "none", "none"],
        "Locations": ["302", "none", "7"],
    }
    assert data.classes == ["D", "V"] and "2 of 3 pictures" in " ".join(map(str, data.findings))
    assert list(read(tmp_path, covariates="age").covariates) == ["Age"]


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ([[*ROWS, ["D/1_0", "5", "61", "1"]]], "different values"),
        ([ROWS, [ROWS[0], ["D/1_0", "5", "61", "1"]]], "different values"),
        ([ROWS[:1]], "no rows"),
        ([[["item", "price"], ["gauze", "2"]]], "it has item, price"),
        ([[ROWS[0], ["gone", "1", "2", "1"]]], "none of the pictures"),
    ],
)
def test_an_ambiguous_sheet_is_named_and_left_out(tmp_path, sheets, cause):
    for number, rows in enumerate(sheets):
        write_rows(tmp_path / f"{number}.csv", rows)
    data = read(tmp_path)
    assert len(data) == 3 and "Locations" not in data.covariates and cause in " ".join(map(str, data.findings))


def test_the_wound_photographs_have_their_locations(azh):
    assert read_labelled([azh], Reading(classes="D,P,S,V")).covariates["Locations"].notna().mean() > 0.95
