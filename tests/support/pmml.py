"""An independent evaluator of PMML, which runs on Java."""

import os
import shutil
import warnings

import numpy as np
import pytest


def evaluated(path, frame):
    """A dictionary of outputs for each row."""
    if not shutil.which("java"):
        (pytest.fail if os.environ.get("PROSF_REQUIRE_DATA") else pytest.skip)("needs Java")
    from pypmml import Model

    with warnings.catch_warnings(action="ignore"):
        model = Model.fromFile(str(path))
        return model.predict(frame.astype(object).replace(np.nan, None))
