"""Reading a user's file."""

import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest
import xlwt

from prosf_jax.data.labels import Labelling
from prosf_jax.data.leaks import likely_leaks
from prosf_jax.data.reading import sources
from prosf_jax.data.reading.grid import Reading
from prosf_jax.data.reading.numbers import Notation, as_numbers
from prosf_jax.data.schema.describing import starter
from prosf_jax.data.schema.formulas import Formula
from prosf_jax.data.table import read_table

LINES = ["id,income,cards,town,repaid"] + [
    f"{100 + 7 * i},{1000.25 + 37.5 * i},{i % 3},{['Zürich', 'Bern'][i % 2]},"
    + ("yes" if i % 3 else "no")
    for i in range(30)
]
CLEAN = "\n".join(LINES) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(content, target="repaid", favourable="yes", undecided=(), **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, Labelling(target, favourable.split("|"), undecided), **options)

    return read


def test_a_clean_table(read):
    dataset = read(CLEAN)
    assert dataset.columns == {
        "income": "number",
        "cards": "number",
        "town": "category",
        "id": "ignored",
    }
    assert dataset.movable == ("income", "cards")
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
        re.sub(r",(\d)(\d{3}\.\d+)", r',"$\1,\2"', CLEAN),
        re.sub(r";(\d)(\d{3})\.(\d+)", r";\1.\2,\3 €", CLEAN.replace(",", ";")).encode("cp1252"),
        CLEAN.replace("\n", "\n,EUR,count,,\n", 1),
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
    ids=range(15),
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
        (CLEAN.replace("1037.75", "$7").replace("1075.25", "€7"), {}, "line 4.*not in the unit"),
        (CLEAN.replace("1037.75", "7%"), {}, "line 3.*not in the unit"),
        (CLEAN.replace("1037.75", '"1037,75"'), {}, "line 3.*does not have the decimal mark"),
        (CLEAN, {"reading": Reading(sheet="a")}, "not a workbook, so it has no sheet"),
        ("\n".join(LINES[1:]), {}, "give a column by its number"),
        ("\n".join(LINES[1:]), {"target": "6"}, "cannot predict '6'"),
        ("a," * 5001 + "repaid\n1", {}, "limit of 5,000 columns"),
        (b"PAR1 cut", {}, "damaged Parquet"),
        (CLEAN.replace("1037.75", "lots"), {}, "line 3, column 'income': 'lots'"),
        (CLEAN.replace("1037.75", "1e99"), {}, "too large"),
        (CLEAN.replace("1037.75", "1,037.75"), {}, "line 3: 6 cells, but the header has 5"),
        (CLEAN.replace("yes", '"yes', 1), {}, "a stray quote"),
        (CLEAN + "1,2\n", {}, "line 32: 2 cells"),
        (CLEAN + CLEAN, {}, "line 32 repeats the column names"),
        (CLEAN.replace("cards", "Income"), {}, "2 columns called 'income'"),
        (
            "pay;repaid\n1.250;yes\n900;no\n",
            {},
            "thousands separator or a decimal mark; pass --dec",
        ),
        ("", {}, "needs a line of column names"),
        (b"PK\x03\x04", {}, "not a workbook that can be read"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:40], {}, "damaged gzip"),
    ],
    ids=range(25),
)
def test_what_cannot_be_read_is_named(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def saved_as(kind):
    frame = pd.read_csv(io.StringIO(CLEAN)).assign(opened=pd.date_range("2024-01-30", periods=30))
    file = io.BytesIO()
    if kind == "parquet":
        frame.set_axis(frame.index[::-1].to_numpy()).to_parquet(file)
    elif kind == "xls":
        book = xlwt.Workbook()
        sheet = book.add_sheet("loans")
        for (row, column), cell in np.ndenumerate(np.vstack([frame.columns, frame.astype(object)])):
            sheet.write(
                row, column, cell, xlwt.easyxf(num_format_str="D-MMM-YY" if column == 5 else "0")
            )
        book.save(file)
    else:
        with pd.ExcelWriter(file, engine="openpyxl") as book:
            frame.to_excel(book, sheet_name="Loans", startrow=2)
            if kind == "two sheets":
                frame.head().to_excel(book, sheet_name="Notes")
    return file.getvalue()


@pytest.mark.parametrize("kind", ["xls", "xlsx", "parquet"])
def test_workbooks_and_parquet_give_the_same_table(read, kind):
    other = read(saved_as(kind))
    pd.testing.assert_frame_equal(other.features, read(CLEAN).features)
    assert "Ignored 'opened', which holds dates." in other.notes


def test_what_is_ambiguous_is_settled_by_its_option(read):
    with pytest.raises(ValueError, match=r"\['Loans', 'Notes'\]; pass --sheet"):
        read(saved_as("two sheets"))
    assert len(read(saved_as("two sheets"), reading=Reading(sheet="loans")).labels) == 30
    for mark, value in (",", 1250), (".", 1.25):
        table = read("pay;repaid\n1.250;yes\n900;no\n", reading=Reading(decimal=mark))
        assert table.features["pay"].tolist() == [value, 900]


@pytest.mark.parametrize("target", ["5", "last", "-1", "Column 5"])
def test_columns_without_names_go_by_number(read, target):
    bare = read("|a comment\n" + "\n".join(LINES[1:]), target=target, ignore=["1"])
    np.testing.assert_array_equal(bare.features, read(CLEAN).features)
    assert len(read(CLEAN, target=target.removeprefix("Column ")).labels) == 30
    numbered = "0,1,2,3,4\n" + "\n".join(LINES[1:])
    assert list(read(numbered, target="4", ignore=["0"]).features) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["(1,200.50)", "-$3", "$-4", "5-"], [-1200.5, -3, -4, -5]),
        (["12.5%", "0", "7 %"], [0.125, 0, 0.07]),
        (["1 234,5", "1'000", ",5"], [1234.5, 1000, 0.5]),
        (["1,23,456", "1,000"], [123456, 1000]),
        (["1e-3", "\u22122", "eur 3", "'4"], [0.001, -2, 3, 4]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1-5", "6-10"], None),
        (["<=50k", ">50k"], None),
    ],
    ids=range(8),
)
def test_numbers_as_people_write_them(cells, values):
    numbers = as_numbers(pd.Series(cells, dtype="string"), Notation())
    assert (None if numbers is None else numbers.tolist()) == values


def test_a_column_that_gives_the_label_away_is_kept_with_a_warning(read):
    frame = pd.read_csv(io.StringIO(CLEAN)).drop(columns="cards")
    good = frame["repaid"] == "yes"
    frame = frame.assign(fee=frame["income"].mask(good), state=good.map({True: "a", False: "b"}))
    dataset = read(frame.assign(paid=frame["income"] * good).to_csv(index=False))
    leaks = likely_leaks(dataset.features, dataset.labels, dataset._book)
    warned = [note.facts["name"] for note in leaks]
    assert warned == ["fee", "state", "paid"]
    assert set(warned) < set(dataset.features)


def test_numbers_that_may_be_dates_get_a_warning(read):
    notes = read(re.sub(r",[12](\d{3})\.\d+", r",45\1", CLEAN)).notes
    assert any("'income' may hold a spreadsheet's serial numbers" in note for note in notes)


def test_a_file_beyond_the_limit_is_refused_before_it_is_unpacked(read, monkeypatch):
    monkeypatch.setattr(sources, "MOST_BYTES", 10_000)
    for content in CLEAN * 100, gzip.compress(CLEAN.encode() * 100), saved_as("xlsx"):
        with pytest.raises(ValueError, match="limit of 10,000 bytes"):
            read(content)


def test_the_starter_states_the_guess_and_rules_are_in_the_tables_units(read, tmp_path):
    text = CLEAN.replace("town", '"to""wn.[1]"')
    path = tmp_path / "rules.toml"
    dataset = read(text)
    path.write_text(starter(dataset.features, dataset._book), "utf-8-sig")
    assert read(text, rules=path)._book.movable == dataset._book.movable
    rules = {
        "INCOME": {"upper": 1500, "cost": 0.01},
        "cards": {"category": True, "cost": 3},
        "id": {"frozen": True},
    }
    split = read(text, rules=rules).split()
    assert split.names[:4] == ("income", "cards = 0", "cards = 1", "cards = 2")
    low, high = np.sort(split.x_train[:, 0])[[0, -1]]
    raw = dataset.features["income"][~dataset._hold_out(0, 0.2)]
    assert np.interp(split.rules.upper[0], [low, high], [raw.min(), raw.max()]) == pytest.approx(
        1500
    )
    home, *moves = np.float32([[low, 1, 0, 0, 0, 0], [high, 1, 0, 0, 0, 0], [low, 0, 0, 1, 0, 0]])
    costs = [float(split.cost(home, move)) for move in moves]
    assert costs == pytest.approx([0.01 * np.ptp(raw), 3], rel=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[income\n", "not valid TOML.*line 1"),
        ("[salary]\n", "cannot set rules for 'salary'; the columns are 'income'"),
        ("frozen = ['income']", "cannot set rules for 'frozen'"),
        ("income = 3", "needs a table of rules"),
        ("[income]\nmax = 3", "no rule 'max'; use 'frozen'"),
        ("[income]\nfrozen = 'no'", "must be true or false"),
        ("[income]\nlower = '1,000'", "must be a number"),
        ("[income]\nlower = 2\nupper = 1", "no value from lower to upper"),
        ("[income]\ncost = 0", "cost above 0"),
        ("[income]\nwhole = true", "has fractions"),
        ("[income]\nincrease_only = true\ndecrease_only = true", "cannot be increase_only and"),
        ("[town]\nlower = 0", "is a category"),
        ("[town]\n[Town]", "two sets of rules"),
        ("[id]\nlower = 0", "'id' was set aside"),
        ("[town]\norder = ['Bern', 'Basel']", "leaves out 'Zürich'"),
        ("[town]\nincrease_only = true", "an order allows directions"),
        ("[income]\nmax_change = -1", "finite max_change above 0"),
        ("[income]\nderived = 'cards * 2'", "is not `cards` . 2 in 30 rows"),
        ("[income]\nderived = 'income + 0'", "derived from itself"),
        ("[income]\nderived = 'town + 1'", "'town' holds text"),
        ("[income]\nderived = 'open cards'", "backticks"),
        ("[income]\nderived = '__import__(\"os\").getcwd()'", "may have only numbers"),
        ("[income]\nderived = 'cards'\ncost = 1", "takes no 'cost'"),
        (f"[income]\nderived = '{'-' * 490}cards'", "more than 100 operators"),
        (f"[income]\nderived = '{'-' * 500}'", "more than 100 operators"),
        (f"[income]\nderived = '{'(' * 240}cards{')' * 240}'", "cannot read the formula"),
        (f"[income]\nderived = 'cards * {'9' * 400}'", "a number that is too large"),
        ("[income]\nderived = 'cards * 1e999'", "a number that is too large"),
    ],
    ids=range(28),
)
def test_bad_rules_name_the_file_and_the_column(read, tmp_path, text, message):
    (tmp_path / "rules.toml").write_text(text)
    with pytest.raises(ValueError, match=f"rules.toml.*{message}"):
        read(CLEAN, rules=tmp_path / "rules.toml")


def test_a_formula_is_arithmetic_in_which_dividing_by_zero_is_unknown():
    columns = {"a": np.array([3.0, 1.0]), "b c": np.array([2.0, 0.0])}
    np.testing.assert_array_equal(Formula("-a ** 2 / `b c` + 2 * +a - 1")(columns), [0.5, np.nan])


@pytest.mark.parametrize(
    ("file", "target", "favourable", "counts"),
    [
        ("adult/adult.data", "last", ">50K", (32_561, 14, 7_841)),
        ("adult/adult.test", "15", ">50K", (16_281, 14, 3_846)),
        ("german/german.data", "21", "1", (1_000, 20, 700)),
        ("credit_default/default_of_credit_card_clients.csv", "Y", "0", (30_000, 23, 23_364)),
    ],
)
def test_raw_public_files_are_read_whole(real_data, file, target, favourable, counts):
    path = next(real_data.glob(f"{file}*"))
    dataset = read_table(path, Labelling(target, [favourable]))
    assert (*dataset.features.shape, dataset.labels.sum()) == counts
