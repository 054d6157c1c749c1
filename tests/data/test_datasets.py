import dataclasses
import gzip
import hashlib
import io
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
import xlwt

from prosf_jax.actions.rules import check_values, feature_masks
from prosf_jax.data import NAMES, Dataset, load
from prosf_jax.data.named import catalogue
from prosf_jax.data.schema.columns import Column
from prosf_jax.data.schema.rulebook import RuleBook

PUBLISHED = {  # Rows, favourable rows, features, and some that nobody can change.
    "adult": (48_842, 7_841 + 3_846, 12, ["age", "sex = Male", "race = White"]),
    "credit": (30_000, 30_000 - 6_636, 23, ["AGE", "SEX = 2"]),
    "german": (1_000, 700, 20, ["age", "personal-status = A92"]),
    "spambase": (4_601, 4_601 - 1_813, 57, []),
    "diabetes": (253_680, 253_680 - 35_346, 21, ["Age", "Sex"]),
    "paysim": (49_278, 49_278 - 8_213, 7, ["step"]),
    "tuandromd": (4_464, 899, 241, []),
}


@pytest.mark.parametrize("name", NAMES)
def test_each_data_set_has_its_published_counts(real_data, name):
    rows, favourable, features, frozen = PUBLISHED[name]
    dataset = load(name)
    assert (*dataset.features.shape, dataset.labels.sum()) == (rows, features, favourable)
    split = dataset.split(seed=1)
    assert len(split.y_train) + len(split.y_test) == rows
    assert len(split.y_test) / rows == pytest.approx(0.2, abs=0.01)
    assert split.y_test.mean() == pytest.approx(favourable / rows, abs=0.01)
    assert np.isfinite(split.x_train).all()
    assert all(split.rules.frozen[split.names.index(feature)] for feature in frozen)
    masks = feature_masks(split.rules, len(split.names))
    assert masks.discrete.any() == (name != "spambase")
    for rows in split.x_train, split.x_test:
        check_values(split.rules, rows)
    for column in split.x_train.T[~masks.frozen & ~masks.discrete]:
        assert len(np.unique(column)) > 20


def test_repeated_rows_stay_on_one_side(real_data):
    split = load("tuandromd").split()
    assert not {row.tobytes() for row in split.x_train} & {row.tobytes() for row in split.x_test}


def test_encoding_sees_only_training_rows():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"pay": random.exponential(size=50), "kind": ["a", "b"] * 25, "same": 7.0})
    frame.loc[[3, 4, 5], "pay"] = np.nan
    movable = {"pay": Column(0, 9, log=True), "same": Column()}
    dataset = Dataset(
        "toy", frame.assign(row=np.arange(50.0)), np.arange(50) % 2, "odd", _book=RuleBook(movable)
    )
    split = dataset.split()
    assert split.names == ("pay", "pay is missing", "kind = a", "kind = b", "same", "row")
    assert split.rules.frozen.tolist() == [False] + [True] * 5

    held = dataset._hold_out(0, 0.2)
    logs = np.log1p(frame["pay"][~held].dropna())
    standard = (np.log1p([0, 9]) - logs.mean()) / logs.std(ddof=0)
    np.testing.assert_allclose([split.rules.lower[0], split.rules.upper[0]], standard, 1e-6)

    changed = dataset.features.copy()
    changed.loc[held, ["pay", "kind"]] = [1e6, "new"]
    other = dataclasses.replace(dataset, features=changed).split()
    np.testing.assert_array_equal(other.x_train, split.x_train)
    assert not other.x_test[:, 2:4].any()


GERMAN = b"A11 6 A34 A43 1169 A65 A75 4 A93 A101 4 A121 67 A143 A152 2 A173 1 A192 A201 "
GERMAN = b"".join(
    GERMAN.replace(b"1169", b"%d" % (500 + i)) + b"%d\n" % (1 + i % 2) for i in range(3)
)


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """Serves a data set's download from loopback, and gives the catalogue a checksum for it."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    server = HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.delenv("PROSF_DATA", raising=False)
    monkeypatch.setenv("PROSF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PROSF_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def publish(name, content, expected=None):
        source = catalogue._SOURCES[name]
        path = tmp_path / "site" / source.file.address
        path.parent.mkdir(parents=True)
        path.write_bytes(content)
        file = dataclasses.replace(
            source.file, sha256=hashlib.sha256(expected or content).hexdigest()
        )
        monkeypatch.setitem(catalogue._SOURCES, name, dataclasses.replace(source, file=file))
        return requests

    yield publish
    server.shutdown()
    server.server_close()


def zipped(name, content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr(name, content)
    return archive.getvalue()


def test_a_download_is_cached_and_a_damaged_copy_is_fetched_again(publisher, tmp_path):
    requests = publisher("german", GERMAN)
    assert load("german").labels.tolist() == load("German").labels.tolist() == [1, 0, 1]
    assert len(requests) == 1
    (tmp_path / "cache/german/german.data").write_bytes(GERMAN[:50])
    assert len(load("german").labels) == 3
    assert len(requests) == 2


def test_a_download_with_the_wrong_checksum_is_not_kept(publisher, tmp_path):
    publisher("german", GERMAN[:-2], expected=GERMAN)
    with pytest.raises(OSError, match="does not match its checksum"):
        load("german")
    assert not list((tmp_path / "cache/german").iterdir())


def test_a_failed_download_says_where_to_put_the_file(publisher):
    with pytest.raises(
        OSError, match=r"could not download.*404.*spambase/spambase.data.*PROSF_DATA"
    ):
        load("spambase")


def test_credit_arrives_as_a_zipped_workbook_with_two_header_rows(publisher):
    source = catalogue._SOURCES["credit"]
    names = list(dict.fromkeys(["ID", *source.codes, *source.movable, source.target]))
    book, content = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Data")
    for column, name in enumerate(names):
        for row, cell in enumerate([f"X{column}", name, 1, 0]):
            sheet.write(row, column, cell)
    book.save(content)
    publisher("credit", zipped(source.file.member, content.getvalue()))
    dataset = load("credit")
    assert dataset.labels.tolist() == [0, 1]
    assert (dataset.columns["SEX"], dataset.columns["PAY_AMT1"]) == ("category", "number")


@pytest.mark.parametrize("rows", ["1,0,malware\n,,\n0,1,goodware", "1,0,1\n0,1,0\n"])
def test_both_versions_of_tuandromd_load(publisher, rows):
    publisher("tuandromd", zipped("TUANDROMD.csv", f"A,B,Label\n{rows}"))
    assert load("tuandromd").labels.tolist() == [0, 1]


def test_paysim_says_where_to_put_it(publisher, tmp_path):
    with pytest.raises(FileNotFoundError, match="needs a login") as error:
        load("paysim")
    assert str(tmp_path / "cache/paysim/PS_20174392719_1491204439457_log.csv") in str(error.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(GERMAN, mtime=0)[:-20], "damaged"),
        (gzip.compress(b"1 2 3\n", mtime=0), "3 columns, not 21"),
        (gzip.compress(GERMAN[:-2] + b"7\n", mtime=0), "row 3 has the label '7'"),
    ],
)
def test_a_wrong_file_in_the_data_folder_is_named(tmp_path, monkeypatch, content, message):
    monkeypatch.setenv("PROSF_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="unset PROSF_DATA"):
        load("german")
    (tmp_path / "german").mkdir()
    (tmp_path / "german/german.data.gz").write_bytes(content)
    with pytest.raises(ValueError, match=f"german.data.gz.*{message}"):
        load("german")
