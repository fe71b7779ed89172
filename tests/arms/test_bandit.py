import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from riskts import Bandit, Discrete
from riskts.arms import check_labels

ARM = Discrete([0, 1])


def test_a_mapping_keeps_its_labels_and_a_sequence_is_numbered():
    bandit = Bandit({"b": stats.expon(), "a": Discrete([-2, 1])})
    assert (bandit.labels, bandit.bounds, len(bandit)) == (("b", "a"), (-2, math.inf), 2)
    assert repr(bandit) == "Bandit({'b': expon(), 'a': Discrete([-2.0, 1.0], [0.5, 0.5])})"
    assert pickle.loads(pickle.dumps(bandit)) == bandit
    assert Bandit(ARM for _ in range(3)).labels == (0, 1, 2)


@pytest.mark.parametrize(
    ("labels", "kind"), [(np.array([7, 3]), int), (np.array(["NA", "01"]), str)]
)
def test_numpy_labels_become_plain(labels, kind):
    assert check_labels(labels) == tuple(labels.tolist())
    assert {type(label) for label in check_labels(labels)} == {kind}


@pytest.mark.parametrize(
    ("labels", "error", "message"),
    [
        (["a", 1], TypeError, "all strings or all integers, got 'a' and 1"),
        ([0.5], TypeError, "all strings or all integers"),
        ([True, False], TypeError, "all strings or all integers"),
        ("AB", TypeError, "must be a list"),
        ([], ValueError, "at least one arm"),
        (["a", "b", "a"], ValueError, "'a' 2 times"),
    ],
)
def test_bad_labels(labels, error, message):
    with pytest.raises(error, match=message):
        check_labels(labels)


def test_a_bad_arm_is_named():
    with pytest.raises(ValueError, match=r"arm 'b': .*SciPy accepts"):
        Bandit({"a": ARM, "b": stats.norm(0, -1)})
    with pytest.raises(TypeError, match="mapping from label to arm"):
        Bandit(stats.norm())


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pd.Categorical])
@pytest.mark.parametrize("labels", [["z", "NA"], [9, 2]])
def test_from_log_keeps_the_order_of_first_appearance(column, labels):
    first, second = labels
    bandit = Bandit.from_log(column([first, second, first, first]), pd.Series([1, 5, 3, 1]))
    assert bandit == Bandit({first: Discrete([1, 1, 3]), second: Discrete([5])})


@pytest.mark.parametrize(
    ("arms", "rewards", "message"),
    [
        (["a", "b"], [1], "same length"),
        (["a", None], [1, 2], r"None at arms\[1\]"),
        (["a", "b"], [1, math.nan], r"nan at rewards\[1\]"),
        ([], [], "at least one"),
    ],
)
def test_bad_logs(arms, rewards, message):
    with pytest.raises(ValueError, match=message):
        Bandit.from_log(arms, rewards)
