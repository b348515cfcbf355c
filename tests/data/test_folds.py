import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dfu_ray import InputError
from dfu_ray.data.cohort import load_cohort
from dfu_ray.data.folds import assign_folds, outer_folds
from dfu_ray.spec import StudySpec
from tests.samples import table


@given(st.integers(0, 2**31 - 1), st.integers(2, 4), st.integers(3, 6), st.sampled_from([1, 2, 9]), st.booleans())
def test_no_group_straddles_any_split_and_every_split_has_every_class(seed, classes, count, largest, mixed):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(classes), rng.integers(count + 2 * mixed, 15, classes))
    groups = np.repeat(np.arange(len(labels)), rng.integers(1, largest + 1, len(labels)))
    y = labels[groups]
    if mixed:
        y, groups = np.append(y, rng.integers(classes, size=5)), np.append(groups, rng.choice(groups, 5))
    nests = outer_folds(y, groups, assign_folds(y, groups, count, seed), 3, seed)
    assert sorted(np.concatenate([nest.split.test for nest in nests])) == list(range(len(y)))
    for nest in nests:
        assert sorted(np.concatenate([split.test for split in nest.inner])) == nest.split.train.tolist()
        for split in (nest.split, *nest.inner):
            assert not set(groups[split.train]) & set(groups[split.test])
            assert not set(split.train) & set(nest.split.test)
            assert len(set(y[split.train])) == classes and len(set(y[split.test])) in (0, classes)


def prepared(tmp_path, frame, **settings):
    frame.to_csv(tmp_path / "t.csv", index=False)
    return load_cohort(StudySpec(data=tmp_path / "t.csv", **settings))


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_the_rows_changes_nothing(tmp_path, seed):
    first, second = prepared(tmp_path, table()), prepared(tmp_path, table().sample(frac=1, random_state=seed))
    assert first.data.fingerprint() == second.data.fingerprint() and np.array_equal(first.folds, second.folds)


def test_too_few_groups_names_the_folds_that_would_work(tmp_path):
    with pytest.raises(InputError, match=r"'ulcer' has 3 group\(s\), too few for 5 folds. Use --folds 3"):
        prepared(tmp_path, table(14))
    ready = prepared(tmp_path, table(14), folds=3)
    assert len(outer_folds(ready.data.y, ready.data.groups, ready.folds, 3, 0)) == 4
    with pytest.raises(InputError, match="Only one class"):
        prepared(tmp_path, table(), classes="ulcer")


def test_the_users_folds_are_kept_unless_they_divide_a_group(tmp_path):
    assert prepared(tmp_path, table().assign(fold=np.arange(60) // 20)).folds.tolist() == [1] * 20 + [2] * 20 + [3] * 20
    with pytest.raises(InputError, match="divides the groups p0-000"):
        prepared(tmp_path, table().assign(fold=np.arange(60) % 2))


def test_thousands_of_uneven_groups_are_dealt_evenly():
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 4000, 12000)
    y = (groups % 3 == 0).astype(int)
    y[np.unique(groups, return_index=True)[1][:5]] = 2
    folds = assign_folds(y, groups, 5, 0)
    counts = np.array([np.bincount(y[folds == fold]) for fold in range(1, 6)])
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert (np.ptp(counts, axis=0) <= 0.02 * counts.mean(axis=0)).all()
    assert np.array_equal(folds, assign_folds(y, groups, 5, 0)) and not np.array_equal(
        folds, assign_folds(y, groups, 5, 1)
    )
