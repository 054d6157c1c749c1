"""An independent evaluator of PMML, which runs on Java."""

import json
import os
import shutil
import warnings

import numpy as np
import pandas as pd
import pytest


def evaluated(path, frame):
    """A dictionary of outputs for each row."""
    if not shutil.which("java"):
        (pytest.fail if os.environ.get("PROSF_REQUIRE_DATA") else pytest.skip)("needs Java")
    from pypmml import Model

    with warnings.catch_warnings(action="ignore"):
        model = Model.fromFile(str(path))
        rows = frame.astype(object).replace(np.nan, None).to_dict("records")
        # Given a data frame, it would round each number to ten decimals.
        return pd.DataFrame(json.loads(model.predict(json.dumps(rows))))
