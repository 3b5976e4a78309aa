from datetime import timedelta
from fractions import Fraction

import pytest

from reconciler.model.k8s.objects import Manifest
from reconciler.model.k8s.units import duration, quantity
from reconciler.model.problems import Origin
from reconciler.model.spec.selector import Selector
from reconciler.model.structs import replace
from reconciler.model.values import merge
from tests.support.fleet import config_map


def test_quantities_are_exact():
    written = ["100m", "0.1", "1Ki", "1.5Gi", "2k", "1e3", "1E", "3000000n", ".5"]
    assert list(map(quantity, written)) == [
        *(Fraction(1, 10), Fraction(1, 10), 1024, 3 * 2**29, 2000, 1000, 10**18, Fraction(3, 1000), Fraction(1, 2))
    ]


@pytest.mark.parametrize("text", ["", "4GB", "1K", "1 Gi", "Gi", "1e999999", "True", "\u0661"])
def test_what_is_no_quantity_is_refused(text):
    with pytest.raises(ValueError, match="not a quantity"):
        quantity(text)


def test_durations():
    assert [duration(text) for text in ("90s", "1h30m", "14d")] == [
        timedelta(seconds=90),
        timedelta(minutes=90),
        timedelta(14),
    ]
    for text in ("", "5", "5 m", "-1s", "9" * 20 + "d"):
        with pytest.raises(ValueError, match="duration"):
            duration(text)


def test_maps_merge_lists_replace_and_null_deletes():
    base = {"map": {"a": 1, "b": 2}, "list": [1, 2], "gone": 1}
    assert merge(base, {"map": {"b": 3}, "list": [3], "gone": None}) == {"map": {"a": 1, "b": 3}, "list": [3]}


@pytest.mark.parametrize(
    ("expression", "matches"),
    [
        ({"operator": "In", "values": ["prod"]}, [True, False, False]),
        ({"operator": "NotIn", "values": ["prod"]}, [False, True, True]),
        ({"operator": "Exists"}, [True, True, False]),
        ({"operator": "DoesNotExist"}, [False, False, True]),
    ],
)
def test_selectors_mean_what_they_do_in_kubernetes(expression, matches):
    selector = Selector.parse({"matchExpressions": [{"key": "env", **expression}]})
    assert [selector.matches(labels) for labels in ({"env": "prod"}, {"env": "test"}, {})] == matches


def test_a_changed_copy_of_a_manifest_keeps_nothing_that_was_worked_out_from_the_old_body():
    old = Manifest(config_map("old"), Origin("file"))
    assert old.digest and old.marked("fleet", "shop")
    new, fresh = replace(old, body=config_map("new")), Manifest(config_map("new"), Origin("file"))
    assert (new.id, new.digest, new.marked("fleet", "shop")) == (fresh.id, fresh.digest, fresh.marked("fleet", "shop"))
