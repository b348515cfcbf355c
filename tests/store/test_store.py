import json

import numpy as np
import pytest

from dfu_ray import InputError
from dfu_ray.store.records import Record, Records
from dfu_ray.store.run_folder import locked

RECORD = Record({"logits": np.arange(12.0).reshape(3, 4).T, "count": np.array(3)}, {"head": "ckb"})


def test_a_record_comes_back_as_it_went_in(tmp_path):
    Records(tmp_path).put("fit/a", RECORD)
    back = Records(tmp_path).get("fit/a")
    np.testing.assert_equal(back.arrays, RECORD.arrays)
    assert back.facts == RECORD.facts and Records(tmp_path).get("fit/b") is None


def test_any_cut_or_changed_byte_is_noticed(tmp_path):
    records, file = Records(tmp_path), tmp_path / "fit" / "a.safetensors"
    records.put("fit/a", RECORD)
    whole = file.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            assert records.get("fit/a") is None


def test_a_record_under_another_key_is_not_believed(tmp_path):
    Records(tmp_path).put("fit/a", RECORD)
    (tmp_path / "fit" / "a.safetensors").rename(tmp_path / "fit" / "b.safetensors")
    assert Records(tmp_path).get("fit/b") is None


def test_a_folder_in_use_is_refused(tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="Another study is running"), locked(tmp_path):
        pass


def test_the_users_own_files_are_never_overwritten(tmp_path):
    (tmp_path / "figures").mkdir()
    with pytest.raises(InputError, match="not a run folder, but holds figures"), locked(tmp_path):
        pass


def test_a_run_from_a_later_version_is_refused(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store" / "run.json").write_text(json.dumps({"format": 99, "study": "one"}))
    with pytest.raises(InputError, match="Upgrade dfu-ray"), locked(tmp_path):
        pass
