"""Whatever a file holds, even under the right checksums, only an InputError comes of using it."""

import copy
import io
import random
import warnings

import numpy as np
import pytest

import steelyard as sy
from tests.statefile.cases import CASES, EARLY, LATE
from tests.statefile.tampering import as_npy, packed, places, unpacked

_ODD = [None, True, False, -1, 0, 1, 2, 3, 65, 2**31, 2**63, 10**400, 0.5, 1e308, float("nan")]
_ODD += ["", "x", "inf", "nan", "\ud800", "\x1b[2J", [], [[]], {}, [None], ["a", 1], [1, 1]]
_ODD += ["text", "float", "list", "whole", "regression", "topk", "ranking", "labels", "drop"]


def altered_manifest(manifest, dice):
    every = list(places(manifest))
    # The tallies' entries are most of a manifest, and its least varied part.
    settings = list(places({**manifest, "breakdowns": None, "metrics": None}))
    within, key = dice.choice(dice.choice([every, settings]))
    within = manifest if isinstance(within, dict) and "breakdowns" in within else within
    other, other_key = dice.choice(every)
    match dice.randrange(6):
        case 0:
            del within[key]
        case 1 if isinstance(within, list):
            within.append(copy.deepcopy(within[key]))
        case 2:
            within[key] = copy.deepcopy(other[other_key])
        case _:
            within[key] = copy.deepcopy(dice.choice(_ODD))


def altered_array(members, dice):
    name = dice.choice(sorted(members))
    array = np.load(io.BytesIO(members[name]))
    numeric = array.dtype.kind in "iuf" and array.size
    with warnings.catch_warnings(action="ignore"):
        match dice.randrange(7):
            case 0 if array.ndim:
                array = array[: dice.randrange(len(array) + 1)]
            case 1:
                array = dice.choice([array.T, array[None], array.ravel(), array[..., None]])
            case 2 if numeric:
                array = array.astype(dice.choice(["i4", "i8", "u1", "f4", "f8", "?", "U3", "S2"]))
            case 3:
                array = np.zeros_like(array)
            case _ if numeric:
                odd = np.array(dice.choice([-1, 0, 1, 127, 2**31 - 1, 1e308, np.inf, np.nan]))
                array.flat[dice.randrange(array.size)] = odd.astype(array.dtype)
    members[name] = as_npy(array)


def survives(case, content, path, seed):
    """Whether the altered file could be loaded. It is then put to every use."""
    dice = random.Random(seed)
    manifest, members = unpacked(content)
    if dice.random() < 0.35:
        altered_array(members, dice)
    else:
        for _ in range(dice.choice([1, 1, 2])):
            altered_manifest(manifest, dice)
    path.write_bytes(packed(manifest, members))
    evaluator = None
    try:
        evaluator = sy.Evaluator.load(path)
        repr(evaluator.compute()), evaluator.compute().to_dict(), evaluator.state()
        evaluator.save(path)
        if seed % 2:
            evaluator.merge(case.of(LATE))
        else:
            evaluator.update(**case.arguments(LATE))
        repr(evaluator.compute())
    except sy.InputError as error:
        assert evaluator or path.name in str(error)
    return evaluator is not None


@pytest.mark.parametrize("name", [name for name in CASES if "-" in name or name == "custom"])
def test_an_altered_manifest_or_array_raises_nothing_but_an_input_error(name, path):
    CASES[name].of(EARLY).save(path)
    content = path.read_bytes()
    assert not all([survives(CASES[name], content, path, seed) for seed in range(20)])  # noqa: C419


def test_a_changed_byte_is_refused_or_changes_no_number(path):
    evaluator = CASES["binary-approximate"].of(EARLY)
    evaluator.save(path)
    content, wanted, dice = path.read_bytes(), evaluator.compute().to_dict(), random.Random(0)
    for _ in range(120):
        altered = bytearray(content)
        altered[dice.randrange(len(altered))] ^= 1 << dice.randrange(8)
        path.write_bytes(altered)
        try:
            assert sy.Evaluator.load(path).compute().to_dict() == wanted
        except sy.InputError as error:
            assert path.name in str(error)
