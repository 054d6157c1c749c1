"""Ordinary files that would give a confident wrong answer, each as its kind of fault."""

import io
import zipfile
from datetime import timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from prosf_jax.data.frames import as_frame, features_of
from prosf_jax.data.labels import Labelling
from prosf_jax.data.leaks import likely_leaks
from prosf_jax.data.reading import sources
from prosf_jax.data.reading.grid import read_grid
from prosf_jax.data.remarks import independent_rows
from prosf_jax.data.schema.defaults import default_rule
from prosf_jax.data.schema.rulebook import amend, guess
from prosf_jax.data.table import read_table
from prosf_jax.tabular.exporters.spreadsheets import as_csv
from tests.support.tables import applicants

TABLE = applicants()
REPAID = Labelling("repaid", ["yes"])


@pytest.fixture
def read(tmp_path):
    def read(content, labelling=REPAID):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, labelling)

    return read


def workbook(frame, edit=lambda book: None):
    book = openpyxl.Workbook()
    file = io.BytesIO()
    for row in [list(frame), *frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]:
        book.active.append(row)
    edit(book)
    book.save(file)
    return file.getvalue()


def summed(frame, how="sum", **cells):
    return pd.DataFrame([{**frame.select_dtypes("number").agg(how).round(2), **cells}])


@pytest.mark.parametrize(
    ("parts", "line"),
    [
        ([TABLE, summed(TABLE, repaid="Total")], 302),
        ([TABLE, summed(TABLE, repaid="no")], 302),
        ([TABLE, summed(TABLE, "mean", housing="Average", repaid="no")], 302),
        ([summed(TABLE, housing="own", repaid="yes"), TABLE], 2),
        ([TABLE[:50], summed(TABLE[:50], housing="North subtotal", repaid="no"), TABLE[50:]], 52),
    ],
    ids=["labelled", "bare", "average", "first", "subtotal"],
)
def test_a_total_is_not_a_person(read, parts, line):
    with pytest.raises(ValueError, match=f"line {line} is a total or an average"):
        read(pd.concat(parts))


def test_a_level_called_average_and_a_small_table_are_no_totals(read):
    rated = TABLE.assign(housing=np.where(np.arange(300) % 9, "good", "average"))
    assert len(read(rated).labels) == 300
    assert all(len(read(applicants(8, seed)).labels) == 8 for seed in range(20))


def test_an_outlier_is_named_and_sets_no_default(read):
    spoilt = read(TABLE.assign(income=TABLE.income.mask(TABLE.index == 16, 1e9)))
    assert any("Warning: 'income'" in note and "line 18" in note for note in spoilt.notes)
    clean = default_rule(TABLE.income.drop(16))
    assert spoilt._book.movable["income"] == clean


def test_a_heavy_tail_and_special_codes_set_no_cost(read):
    debt = TABLE.debt.mask(TABLE.index % 12 == 0, 3000.0)
    dataset = read(TABLE.assign(debt=debt, cards=TABLE.cards.mask(TABLE.index % 3 == 0, -7)))
    assert any("special = [-7]" in note for note in dataset.notes)
    assert dataset._book.movable["cards"].lower == 0
    for name in "debt", "cards":
        assert 1 / dataset._book.movable[name].cost == pytest.approx(TABLE[name].std(), 0.1)


@pytest.mark.parametrize("rows", [20, 300, 20_000])
def test_what_moves_does_not_depend_on_the_number_of_rows(read, rows):
    frame = applicants(rows)
    ids = np.random.default_rng(0).integers(10**8, 10**9, rows // 2).repeat(2)
    dataset = read(frame.assign(customerID=ids, region_code=frame.cards, Sex=frame.cards % 3))
    assert dataset.movable == ("income", "debt", "cards")
    assert dataset.ignored == ("customerID",)
    assert "Frozen by default, as people cannot choose them: 'age', 'Sex'." in dataset.notes


def test_repeats_count_once_unless_chance_explains_them():
    notes = []
    assert independent_rows(pd.concat([TABLE[:60]] * 12), notes).sum() == 60
    assert notes == ["Only 60 of the 720 rows are distinct, so intervals count those."]
    assert independent_rows(TABLE[["housing", "cards", "repaid"]], notes).all()


def test_a_stored_number_is_never_parsed_again(read):
    rates = np.linspace(1.315, 8.945, 300).round(3)
    fees = [f"{n / 10:.1f}".replace(".", ",") for n in range(300)]
    mixed = [1.315 if n % 2 else "2,5" for n in range(300)]
    frame = read(
        workbook(TABLE.assign(rate=rates, fee=fees, mixed=mixed, plan="Plan 2.0"))
    ).features
    assert frame["rate"].tolist() == rates.tolist()
    assert (frame["fee"].max(), set(frame["mixed"])) == (29.9, {1.315, 2.5})
    assert set(frame["plan"]) == {"Plan 2.0"}


@pytest.mark.parametrize("cell", ["#REF!", "#DIV/0!", "thre"])
@pytest.mark.parametrize("save", [lambda frame: frame, workbook], ids=["text", "workbook"])
def test_an_error_among_counts_names_its_line(read, cell, save):
    cards = (TABLE.cards % 5).astype(object).mask(TABLE.index == 9, cell)
    with pytest.raises(ValueError, match=f"line 11, column 'cards': '{cell}'"):
        read(save(TABLE.assign(cards=cards)))


def test_an_error_among_levels_does_too(read):
    with pytest.raises(ValueError, match=r"line 5, column 'housing'.*a spreadsheet's error"):
        read(TABLE.assign(housing=TABLE.housing.mask(TABLE.index == 3, "#VALUE!")))


def hide_a_sheet(book):
    book.create_sheet("lists").append(["a", "b"])
    book["lists"].sheet_state = "hidden"


def zipped(text):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("loans.csv", text)
        archive.writestr("__MACOSX/._loans.csv", "")
    return file.getvalue()


SAVED = {
    "hidden sheet": lambda: workbook(TABLE, hide_a_sheet),
    "far space": lambda: workbook(TABLE, lambda book: book.active.cell(300_000, 16_384, " ")),
    "zip": lambda: zipped(TABLE.to_csv(index=False)),
    "compact dates": lambda: TABLE.assign(opened=20230101 + TABLE.cards),
    "decimals": lambda: TABLE.assign(income=[Decimal(str(v)) for v in TABLE.income]).to_parquet(),
    "odd types": lambda: TABLE.assign(
        wait=timedelta(days=3), photo=b"\xff", tags=[["a"]] * 300
    ).to_parquet(),
    "quoted lines": lambda: TABLE.assign(note=[f"a\nb, {n}" for n in range(300)]),
}


@pytest.mark.parametrize("kind", SAVED)
def test_other_files_give_the_clean_table(read, kind):
    pd.testing.assert_frame_equal(read(SAVED[kind]()).features, read(TABLE).features)


def test_utf_8_with_many_symbols_is_not_taken_for_another_encoding(read):
    bins = np.array(["[-inf,28.0)", "[28.0,inf)"])[np.arange(300) % 2]
    frame = TABLE[["repaid"]].assign(bin=bins, points=["\u221226.5", *["3"] * 299])
    assert read(frame).features["points"][0] == -26.5
    with pytest.raises(ValueError, match="is not text"):
        read(TABLE.to_csv().encode("utf-16-le"))


def test_dollars_with_a_comma_are_thousands(read):
    dollars = read(TABLE.assign(income=TABLE.income.map("${:,.0f}".format)).drop(columns="debt"))
    assert dollars.features["income"].tolist() == TABLE.income.round().tolist()


def test_of_two_header_rows_the_real_names_are_kept(read):
    text = "X1,X2,X3,X4,X5,Y\n" + TABLE.to_csv(index=False)
    assert list(read(text, Labelling("last", ["yes"])).features) == list(TABLE)[:-1]
    assert next(iter(read(text, Labelling("Y", ["yes"])).features)) == "X1"


@pytest.mark.parametrize("bad", [0.5, 0.1])
def test_a_column_that_is_right_for_nearly_all_gets_a_warning(read, bad):
    good = np.arange(1000) >= 1000 * bad
    frame = applicants(1000).assign(
        repaid=np.where(good, "yes", "no"), state=np.where(good | (np.arange(1000) < 24), "a", "b")
    )
    table = read(frame)
    (note,) = likely_leaks(table.features, table.labels, table._book)
    assert (note.facts["name"], note.facts["accuracy"]) == ("state", pytest.approx(0.976))


def test_several_favourable_values_and_undecided_ones(read):
    states = np.array(["Paid", "Paid early", "Default", "Current", ""])[np.arange(300) % 5]
    dataset = read(
        TABLE.assign(repaid=states), Labelling("repaid", ["paid", "paid early"], ["current", ""])
    )
    assert dataset.labels.tolist() == [1, 1, 0] * 60
    assert "undecided (120 of 300) were left out" in " ".join(dataset.notes)
    with pytest.raises(ValueError, match="never 'late'"):
        read(TABLE, Labelling("repaid", ["yes"], ["late"]))


@pytest.mark.parametrize(
    "save", [lambda f: f.to_csv(index=False).encode(), workbook, pd.DataFrame.to_parquet]
)
def test_an_empty_row_keeps_its_place_for_a_prediction(tmp_path, save):
    (tmp_path / "rows").write_bytes(save(TABLE[:5].mask(TABLE[:5].index.to_series() == 2)))
    kept, dropped = (
        read_grid(tmp_path / "rows", ["debt"], [], keep_empty=k)[0] for k in (True, False)
    )
    assert (list(kept.index), list(dropped.index)) == ([2, 3, 4, 5, 6], [2, 3, 5, 6])


def test_too_many_cells_are_refused_before_they_are_parsed(read, monkeypatch):
    monkeypatch.setattr(sources, "MOST_CELLS", 1000)
    with pytest.raises(ValueError, match="limit of 1,000 cells"):
        read(TABLE.to_csv(index=False) + '1,2\n"')


@pytest.mark.parametrize(
    ("name", "values", "is_feature"),
    [
        ("Unnamed: 0", np.arange(300), False),
        ("Unnamed: 0", np.random.default_rng(0).permutation(900)[:300], False),
        ("row", np.arange(300, 0, -1), False),
        ("loan_id", np.arange(300) // 2, False),
        ("opened", 202301 + np.arange(300) % 12, False),
        ("comment", [f"person {n}" for n in range(300)], False),
        ("pay", np.linspace(-4, 4, 300), True),
        ("pay", np.arange(0, 3000, 10), True),
    ],
)
def test_a_frame_and_a_file_set_aside_the_same_columns(read, name, values, is_feature):
    table = TABLE.assign(**{name: values})
    from_frame = features_of(as_frame(table.drop(columns="repaid")), [])
    assert list(from_frame) == list(read(table).features)
    assert (name in from_frame) == is_feature


def test_an_array_and_a_lone_column_have_no_row_numbers():
    array = as_frame(np.column_stack([np.arange(300), TABLE.income]))
    assert list(features_of(array, [])) == ["column 1", "column 2"]
    lone = pd.DataFrame({"pay": np.arange(300), "id": np.arange(300)})
    assert list(features_of(lone, [])) == ["pay"]


@pytest.mark.parametrize(
    ("save", "texts", "dtype"),
    [
        (workbook, ["12345678901", "123456789012345", "-7"], int),
        (workbook, ["12345678901.5", "0.0000001", "0.1"], float),
        (workbook, ["12345678901", "A7", "0.0000001"], object),
        (pd.DataFrame.to_parquet, ["12345678901", "9007199254740993", "-7"], int),
        (pd.DataFrame.to_parquet, ["12345678901", "12345678901.5", "0.0000001"], float),
        (pd.DataFrame.to_parquet, ["0.1", "2.7", "3"], np.float32),
        (pd.DataFrame.to_parquet, ["12345678901234567890.10", "1.50", "0.00"], Decimal),
    ],
)
def test_a_kept_column_comes_out_as_it_went_in(tmp_path, save, texts, dtype):
    convert = float if dtype is object else dtype
    cells = pd.Series([text if text[0].isalpha() else convert(text) for text in texts])
    (tmp_path / "rows").write_bytes(save(TABLE[:3].assign(ref=cells)))
    grid, _ = read_grid(tmp_path / "rows", ["debt"], [], verbatim=["ref"])
    lines = as_csv([grid["ref"]], np.zeros(3), np.ones(3, bool)).decode().splitlines()
    assert lines == ["ref,score,decision", *(f"{text},0,1" for text in texts)]


def test_a_column_can_be_added_to_a_wide_table_without_a_warning(read):
    random = np.random.default_rng(0)
    wide = pd.DataFrame(random.poisson(5, (300, 220))).add_prefix("x")
    text = wide.assign(id=range(300), repaid=TABLE.repaid).to_csv(index=False)
    frame = as_frame(pd.read_csv(io.StringIO(text)))
    features = features_of(frame, [])
    book = amend(
        guess(features), {name: {"category": True} for name in wide.columns[::2]}, features
    )
    for table in read(text).features, frame, features, book.typed(features):
        assert "label" in table.assign(label=1)  # Any warning fails a test.


def test_rules_for_some_columns_say_nothing_of_the_others():
    rules = {"income": {"monotone": "increasing"}, "debt": {"monotone": "decreasing"}}
    book = amend(guess(TABLE), rules, TABLE).of_columns(["debt"])
    assert (book.monotone, list(book.movable)) == ({"debt": -1}, ["debt"])
