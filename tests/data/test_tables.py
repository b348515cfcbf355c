"""A table's features, and all that it holds beside them."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

from tests.samples import call, check, pictures, small_study, table, write_rows

pytestmark = pytest.mark.usefixtures("in_process")
BASE, RNG = table(40, 3, signal=0), np.random.default_rng(0)
X, ILL = ["x0", "x1", "x2"], BASE["label"] == "ulcer"
ROWS = [list(BASE), *BASE.to_numpy().tolist()]


def with_columns(*flags, code=0, **columns):
    BASE.assign(**columns).to_csv("t.csv", index=False)
    return check("t.csv", *flags, code=code)


def unused(found):
    return [one["what"] for one in found["unused"]]


def workbook(sheets, merges=()):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merges:
        book.worksheets[0].merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize(
    "values",
    [
        1 * ILL,
        ILL.map({True: "bad", False: "good"}),
        10 * ILL + RNG.random(40),
        BASE["x0"].where(ILL),
        2 * ILL + np.arange(40) % 2,
    ],
)
def test_a_column_that_separates_the_classes_stops_the_study_until_it_is_kept_or_dropped(values):
    assert "'healed' alone predicts the label" in with_columns(healed=values, code=1)["problems"][0]
    assert '--ignore "healed"' in call("run", "--data", "t.csv", code=1)
    assert check("t.csv", "--ignore", "healed")["features"] == X
    assert check("t.csv", "--keep", "healed")["features"] == [*X, "healed"]


def test_separation_that_chance_explains_stops_nothing():
    table(12, 3000, signal=0).to_csv("t.csv", index=False)
    assert not check("t.csv", "--folds", 3)["problems"]


def test_ids_dates_and_bookkeeping_are_named_and_never_features():
    others = {
        "visit_id": RNG.integers(99, size=40),
        "Record No": RNG.integers(99, size=40),
        "line": np.arange(40),
        "enrolled": np.arange(40) // 2 + 100,
        "barcode": RNG.permutation(10**6)[:40] + 10**6,
        "redcap_repeat_instance": np.arange(40) % 3,
        "form_complete": 2,
        "seen": [f"2024-03-{1 + at % 4:02}" for at in range(40)],
        "surname": [f"name{at // 2}" for at in range(40)],
        "blank": np.nan,
    }
    found = with_columns(**others)
    assert found["features"] == X and sorted(unused(found)) == sorted(others)


def test_clinical_indices_are_features_and_a_setting_names_features_outright():
    indices = {name: RNG.random(40) for name in ("Ankle-brachial index", "Body Mass Index", "toe_index", "lipid", "PT")}
    assert with_columns(**indices)["features"] == [*X, *indices]
    found = check("t.csv", "--features", "x1,body mass index")
    assert found["features"] == ["x1", "Body Mass Index"] and "x0" in unused(found)
    assert "Unknown column 'x9'" in call("check", "t.csv", "--ignore", "x9", code=1)


def test_categories_are_features():
    at = np.arange(40)
    columns = {
        "neuropathy": at % 3 == 0,
        "smoker": np.array(["Yes", "no", "N", ""])[at % 7 % 4],
        "Texas": np.array(["1A", "2B", "3A"])[at % 3],
    }
    BASE.assign(**columns).to_excel("t.xlsx", index=False)
    assert check("t.xlsx")["features"] == [*X, *columns]
    call("features", "t.xlsx", "--out", "f.csv")
    written = pd.read_csv("f.csv").drop(columns=["sample", *X])
    assert list(written) == ["neuropathy", "smoker", "Texas=1a", "Texas=2b", "Texas=3a"]
    np.testing.assert_array_equal(
        written.head(4), [[1, 1, 1, 0, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 1], [1, np.nan, 1, 0, 0]]
    )


def test_a_level_that_only_held_out_samples_have_changes_nothing_in_their_fold():
    from dfu_ray import Recipe

    frame = table(signal=0.5).assign(fold=np.arange(60) // 20, site=np.array(["a", "b", "c"])[np.arange(60) % 3])
    rows = {"svm": Recipe(head="svm")}
    first, second = (
        small_study(data=frame.assign(site=frame["site"].mask(frame.index < changed, "new")), rows=rows)
        .run()
        .predictions
        for changed in (0, 2)
    )
    np.testing.assert_array_equal(first["p_ulcer"][2:20], second["p_ulcer"][2:20])


@pytest.mark.parametrize("code", [-999, 999, 9999, -99, 99.9, -1])
def test_a_code_for_missing_is_never_a_measurement_unasked(code):
    values = pd.Series(RNG.normal(8, 1.5, 40).round(1)).mask(np.arange(40) % 9 == 0, code)
    assert f'--missing "hba1c={code}"' in with_columns(hba1c=values, code=1)["problems"][0]
    for flag in (f"hba1c={code}", code):
        call("features", "t.csv", "--out", "f.csv", f"--missing={flag}")
        assert pd.read_csv("f.csv")["hba1c"].isna().sum() == 5
    assert not check("t.csv", "--keep", "hba1c")["problems"]


def test_ordinary_nines_and_programs_marks_need_no_setting():
    weights = [99, 88, 77, *RNG.integers(50, 120, 37)]
    assert with_columns(weight=weights, change=np.arange(40) % 3 - 1, crp=["#NULL!", *RNG.random(39)])["features"][
        3:
    ] == ["weight", "change", "crp"]


@pytest.mark.parametrize("used", [b"A1:F21", b"A1"])
def test_a_workbook_with_a_wrong_used_range_is_read_whole(used):
    with zipfile.ZipFile(workbook({"data": ROWS})) as source, zipfile.ZipFile("stale.xlsx", "w") as target:
        for part in source.namelist():
            target.writestr(part, re.sub(rb'(?<=<dimension ref=")[^"]+', used, source.read(part)))
    assert (found := check("stale.xlsx"))["samples"] == 40 and found["features"] == X


def test_ids_that_are_merged_over_visits_are_filled_down():
    assert check(workbook({"data": ROWS}, [f"C{2 * n + 2}:C{2 * n + 3}" for n in range(20)]))["groups"] == 20


def test_two_rows_of_headings_are_read_or_named(tmp_path):
    head = [["sample", "label", "group", "Blood", None, None], [None, None, None, *X]]
    assert check(workbook({"data": head + ROWS[1:]}, ["A1:A2", "B1:B2", "C1:C2", "D1:F1"]))["features"] == X
    for rows in (head, [ROWS[0], ["", "", "", "%", "mg/l", "cm"]]):
        assert "headings in two rows" in call("check", write_rows(tmp_path / "t.csv", rows + ROWS[1:]), code=1)
    assert "no headings" in call("check", write_rows(tmp_path / "t.csv", ROWS[1:]), code=1)


def test_data_on_other_worksheets_is_never_passed_over():
    notes = [["Read me", ""], ["Collected in", "2024"]]
    assert unused(check(workbook({"notes": notes, "data": ROWS}))) == ["notes"]
    book = workbook({"2023": ROWS[:21], "2024": [ROWS[0], *ROWS[21:]], "notes": notes})
    assert "several worksheets: 2023, 2024. Name one with --sheet" in call("check", book, code=1)
    assert [check(book, "--sheet", names)["samples"] for names in ("2024", "2023,2024")] == [20, 40]


@pytest.mark.parametrize("closed_at", [None, 30])
def test_an_unclosed_quote_is_refused_with_its_line(tmp_path, closed_at):
    lines = BASE.assign(note="seen").to_csv(index=False).splitlines()
    lines[20] = lines[20].replace("seen", '"deep')
    if closed_at:
        lines[closed_at] = lines[closed_at].replace("seen", '5"')
    (tmp_path / "t.csv").write_text("\n".join(lines))
    assert "line 21: a quotation mark opens" in call("check", "t.csv", code=1)


def test_ids_that_start_like_a_comment_and_notes_of_two_lines_are_kept(tmp_path):
    BASE.assign(sample=[f"# {at}" for at in range(40)], note="two\nlines").to_csv("t.csv", index=False)
    (tmp_path / "t.csv").write_text("# exported today\n" + (tmp_path / "t.csv").read_text())
    assert (found := check("t.csv"))["samples"] == 40 and unused(found) == ["t.csv, line 1", "note"]


def test_a_split_column_gives_a_test_part():
    assert with_columns(Split=["train"] * 28 + ["Val"] * 4 + ["TEST"] * 8)["test_samples"] == 8
    assert len(small_study(data="t.csv").run().folds) == 32 and len(pd.read_csv("run/tables/test_predictions.csv")) == 8


def test_measurements_beside_file_names_are_used_or_named(tmp_path):
    files = [f"w{at}.jpg" for at in range(40)]
    BASE.drop(columns="sample").assign(filename=files).to_csv("t.csv", index=False)
    assert check("t.csv")["features"] == X
    pictures(tmp_path, files)
    assert (found := check("t.csv"))["kind"] == "photographs" and unused(found) == X
    assert check("t.csv", "--features", "x0,x1")["kind"] == "table"


def test_a_damaged_workbook_or_a_huge_cell_is_named(tmp_path):
    pictures(tmp_path / "photos", [f"{'ab'[n % 2]}/{n}.png" for n in range(10)])
    (tmp_path / "photos" / "patients.xlsx").write_bytes((tmp_path / workbook({"data": ROWS})).read_bytes()[:900])
    assert "patients.xlsx cannot be read as a workbook" in call("check", "photos/patients.xlsx", code=1)
    assert "patients.xlsx cannot be read as a workbook" in call("check", "photos")
    BASE.assign(x1=BASE["x1"].mask(BASE.index == 3, 1e300)).to_csv("t.csv", index=False)
    assert "Line 5, column 'x1': '1e+300' is too large" in call("check", "t.csv", code=1)


def test_too_many_lines_are_refused_whatever_ends_them(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"a,1\r" * 1_000_002)
    assert "1,000,001 lines below its first; the limit is 1,000,000." in call("check", "t.csv", code=1)


def test_a_line_of_totals_is_no_sample(tmp_path):
    call("features", write_rows(tmp_path / "t.csv", [*ROWS, ["Total", "", "", 1, 2, 3], ["```"]]), "--out", "f.csv")
    assert len(pd.read_csv("f.csv")) == 40 and unused(check("t.csv")) == ["t.csv, line 42", "t.csv, line 43"]
