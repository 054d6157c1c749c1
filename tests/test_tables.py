"""Reading a user's file."""

import gzip

import numpy as np
import pandas as pd
import pytest

from prosf_jax.data.table import read_table

LINES = ["id,income,cards,town,repaid"] + [
    f"{100 + 7 * i},{1000.25 + 37.5 * i},{i % 3},{['Zürich', 'Bern'][i % 2]},"
    + ("yes" if i % 3 else "no")
    for i in range(30)
]
CLEAN = "\n".join(LINES) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **{"target": "repaid", "favourable": "yes"} | options)

    return read


def test_a_clean_table(read):
    dataset = read(CLEAN)
    assert dataset.columns == {
        "income": "number",
        "cards": "number",
        "town": "category",
        "id": "ignored",
    }
    assert dataset.movable == ("income",)
    assert dataset.labels.tolist() == [0, 1, 1] * 10
    assert dataset.features["income"][1] == 1037.75
    assert read(CLEAN, ignore=["Town"]).columns["town"] == "ignored"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "  "),
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        "Loans of 2024\n\nX1,X2,X3,X4,Y\n" + CLEAN,
        CLEAN.replace("yes", "YES.", 3).replace("Bern", "BERN", 2),
        CLEAN.replace("ü", "u\u0308", 2).replace("Bern", "Bern.", 1),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
    ids=range(11),
)
def test_other_ways_of_saving_give_the_same_table(read, content):
    clean, other = read(CLEAN), read(content)
    pd.testing.assert_frame_equal(other.features, clean.features)
    np.testing.assert_array_equal(other.labels, clean.labels)


def test_empty_cells_lose_no_row_and_are_reported(read):
    dataset = read(CLEAN.replace("1037.75", "?").replace("Bern", "NA", 2))
    assert len(dataset.labels) == 30
    assert dataset.features.isna().sum().tolist() == [1, 0, 2]
    assert "Empty cells in 'income' (1) take the median and are flagged." in dataset.notes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN, {"target": "paid"}, "no column 'paid'.*'income', 'cards'"),
        (CLEAN, {"favourable": "1"}, "never '1'; its values are 'no', 'yes'"),
        (CLEAN, {"ignore": ["age"]}, "cannot ignore 'age'"),
        (CLEAN, {"ignore": ["income", "cards", "town"]}, "no column left"),
        (CLEAN.replace("no\n", "yes\n"), {}, "in every row"),
        (CLEAN.replace("yes", "", 1), {}, "line 3 has no value for 'repaid'"),
        (CLEAN.replace("1037.75", '"$1,037.75"'), {}, r"line 3, column 'income': '\$1,037.75'"),
        (CLEAN.replace("1037.75", "lots"), {}, "line 3, column 'income': 'lots'"),
        (CLEAN.replace("1037.75", "1e99"), {}, "too large"),
        (CLEAN.replace("1037.75", "1,037.75"), {}, "line 3: 6 cells, but the header has 5"),
        (CLEAN.replace("yes", '"yes', 1), {}, "a stray quote"),
        (CLEAN + "1,2\n", {}, "line 32: 2 cells"),
        (CLEAN + CLEAN, {}, "line 32 repeats the column names"),
        (CLEAN.replace("cards", "Income"), {}, "2 columns called 'income'"),
        ("pay;repaid\n1.250;yes\n900;no\n", {}, "thousands separator or a decimal mark"),
        ("", {}, "needs a line of column names"),
        (b"PK\x03\x04", {}, "not a text table"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:40], {}, "damaged gzip"),
    ],
    ids=range(18),
)
def test_what_cannot_be_read_is_named(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)
