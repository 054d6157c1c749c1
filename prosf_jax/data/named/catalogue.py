"""The named data sets: where each comes from, what is favourable in it, and what may move."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook

from prosf_jax import _checks
from prosf_jax.data.dataset import Dataset
from prosf_jax.data.named.files import File, locate
from prosf_jax.data.schema.columns import Column, frame_of, is_number
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import TableRemark

_CHECKSUMS = {
    "adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
    "adult.test": "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
    "german.data": "b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871",
    "spambase.data": "b1ef93de71f97714d3d7d4f58fc9f718da7bbc8ac8a150eff2778616a8097b12",
}


@dataclass(frozen=True)
class _Source:
    """`labels` maps each value of the target to 1 if it is favourable, and to 0 if not."""

    file: File
    read: Callable[[Path], pd.DataFrame]
    target: str
    labels: Mapping[object, int]
    favourable: str
    credit: str
    second_file: File | None = None  # With more rows.
    caveats: tuple[Note, ...] = ()
    movable: Mapping[str, Column] = field(default_factory=dict)
    others: Column | None = None  # The rule for every column that `movable` does not name.
    codes: tuple[str, ...] = ()  # Categories that are written as numbers.
    ignored: tuple[str, ...] = ()


def _uci_file(path: str) -> File:
    *_, folder, name = path.split("/")
    return File(folder, (name,), f"ml/machine-learning-databases/{path}", _CHECKSUMS[name])


def _read_without_header(path: Path, names: list[str], **options: object) -> pd.DataFrame:
    frame = pd.read_csv(path, header=None, **options)
    if frame.shape[1] != len(names):
        raise ValueError(f"it has {frame.shape[1]} columns, not {len(names)}")
    return frame.set_axis(names, axis=1)


_ADULT = """age workclass fnlwgt education education-num marital-status occupation relationship
race sex capital-gain capital-loss hours-per-week native-country income"""

_GERMAN = """checking-account duration credit-history purpose amount savings employment
instalment-rate personal-status other-debtors residence property age other-plans housing
existing-credits job dependants telephone foreign-worker risk"""

_SPAM_WORDS = """make address all 3d our over remove internet order mail receive will people report
addresses free business email you credit your font 000 money hp hpl george 650 lab labs telnet 857
data 415 85 technology 1999 parts pm direct cs meeting original project re edu table conference"""
_SPAM_SHARES = [f"word_freq_{word}" for word in _SPAM_WORDS.split()]
_SPAM_SHARES += [f"char_freq_{mark}" for mark in ";([!$#"]
_SPAM_RUNS = [f"capital_run_length_{kind}" for kind in ("average", "longest", "total")]


def _read_credit(path: Path) -> pd.DataFrame:
    if path.suffix == ".xls":
        with CalamineWorkbook.from_path(path) as book:
            _, names, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
        return pd.DataFrame(rows, columns=names).astype("int64")
    return pd.read_csv(path, header=1)


_SOURCES = {
    "adult": _Source(
        file=_uci_file("adult/adult.data"),
        second_file=_uci_file("adult/adult.test"),
        read=lambda path: _read_without_header(
            path, _ADULT.split(), comment="|", skipinitialspace=True, na_values="?"
        ),
        target="income",
        labels={">50K": 1, ">50K.": 1, "<=50K": 0, "<=50K.": 0},
        favourable="income above $50K",
        credit="Adult: Becker and Kohavi (1996), UCI Machine Learning Repository, CC BY 4.0.",
        movable={
            # These two are empty for people without work, who may find some.
            "workclass": Column(fillable=True),
            "education-num": Column(1, 16, increase_only=True, whole=True),
            "occupation": Column(fillable=True),
            "capital-gain": Column(0, 99_999),
            "capital-loss": Column(0),
            "hours-per-week": Column(1, 99),
        },
        ignored=("fnlwgt", "education"),
    ),
    "credit": _Source(
        file=File(
            "credit_default",
            ("default_of_credit_card_clients.csv", "default of credit card clients.xls"),
            "static/public/350/default+of+credit+card+clients.zip",
            "56c885f84457f6680f8438f02bfcdac9579323d8a94465ee5f26e32baa727602",
            member="default of credit card clients.xls",
        ),
        read=_read_credit,
        target="default payment next month",
        labels={0: 1, 1: 0},
        favourable="no default",
        credit="Credit: Yeh (2009), UCI Machine Learning Repository, CC BY 4.0.",
        movable={f"BILL_AMT{month}": Column(0) for month in range(1, 7)}
        | {f"PAY_AMT{month}": Column(0) for month in range(1, 7)}
        | {"EDUCATION": Column(), "PAY_0": Column(-1, 8, decrease_only=True, whole=True)},
        codes=("SEX", "EDUCATION", "MARRIAGE"),
        ignored=("ID",),
    ),
    "german": _Source(
        file=_uci_file("statlog/german/german.data"),
        read=lambda path: _read_without_header(path, _GERMAN.split(), sep=r"\s+"),
        target="risk",
        labels={1: 1, 2: 0},
        favourable="a good credit risk",
        credit="German Credit: Hofmann (1994), UCI Machine Learning Repository, CC BY 4.0.",
        movable={
            "duration": Column(4, 72, whole=True),
            "purpose": Column(),
            "amount": Column(250),
            "savings": Column(),
            "instalment-rate": Column(1, 4, whole=True),
            "existing-credits": Column(1, 4, whole=True),
            "telephone": Column(),
        },
    ),
    "spambase": _Source(
        file=_uci_file("spambase/spambase.data"),
        read=lambda path: _read_without_header(path, [*_SPAM_SHARES, *_SPAM_RUNS, "spam"]),
        target="spam",
        labels={0: 1, 1: 0},
        favourable="not spam",
        credit="Spambase: Hopkins, Reeber, Forman and Suermondt (1999), UCI Machine Learning "
        "Repository, CC BY 4.0.",
        movable=dict.fromkeys(_SPAM_SHARES, Column(0, 100, log=True))
        | dict.fromkeys(_SPAM_RUNS, Column(1, log=True)),
    ),
    "diabetes": _Source(
        file=File(
            "cdc_diabetes",
            ("data.csv",),
            "static/public/891/data.csv",
            "9f71fda9d4ae5f4878c99b9233b6a16accfa9a17c194116a6b78100540934964",
        ),
        read=pd.read_csv,
        target="Diabetes_binary",
        labels={0: 1, 1: 0},
        favourable="no diabetes, as an insurer would see it",
        credit="Diabetes: Teboul, from the CDC's 2015 BRFSS survey, CC0.",
        movable={"BMI": Column(12, 98), "GenHlth": Column(1, 5, whole=True)}
        | dict.fromkeys(("MentHlth", "PhysHlth"), Column(0, 30, whole=True))
        | dict.fromkeys(
            ("Smoker", "PhysActivity", "Fruits", "Veggies", "HvyAlcoholConsump"),
            Column(0, 1, whole=True),
        ),
        ignored=("ID",),
    ),
    "paysim": _Source(
        file=File(
            "paysim",
            ("PS_20174392719_1491204439457_log.csv", "paysim_sample.csv"),
            advice="PaySim needs a login, so download it from "
            "https://www.kaggle.com/datasets/ealaxi/paysim1 and unzip it there",
        ),
        read=pd.read_csv,
        target="isFraud",
        labels={0: 1, 1: 0},
        favourable="not fraud",
        credit="PaySim: Lopez-Rojas, Elmir and Axelsson (2016), simulated, CC BY-SA 4.0.",
        caveats=(TableRemark.LABEL_LEAKS(),),
        movable=dict.fromkeys(
            ("amount", "oldbalanceOrg", "newbalanceOrig", "oldbalanceDest", "newbalanceDest"),
            Column(0, log=True),
        )
        | {"type": Column()},
        ignored=("nameOrig", "nameDest", "isFlaggedFraud"),
    ),
    "tuandromd": _Source(
        file=File(
            "tuandromd",
            ("TUANDROMD.csv",),
            "static/public/855/tuandromd+(tezpur+university+android+malware+dataset).zip",
            "441d2005b97f3816e8b64e692c5e5a0b629685091638aad9e67fd81f40a5cf5f",
            member="TUANDROMD.csv",
        ),
        read=lambda path: pd.read_csv(path).dropna(how="all"),
        target="Label",
        labels={"goodware": 1, "malware": 0, 0: 1, 1: 0},  # Two versions circulate.
        favourable="goodware",
        # An app can ask for a permission that it does not need, but not drop one that it does.
        others=Column(0, 1, increase_only=True, whole=True),
        credit="TUANDROMD: Borah and Bhattacharyya (2020), UCI Machine Learning Repository, "
        "CC BY 4.0.",
        caveats=(TableRemark.MOSTLY_REPEATS(),),
    ),
}

NAMES = tuple(_SOURCES)


def load(name: str) -> Dataset:
    """A named data set, from the folder `PROSF_DATA` or else from its publisher, then cached.

    Examples:
        >>> split = load("german").split(seed=0)
        >>> split.x_train.shape, split.x_test.shape
        ((800, 61), (200, 61))
    """
    name = name.lower() if isinstance(name, str) else name
    _checks.choice("the data set", name, NAMES)
    source = _SOURCES[name]
    files = filter(None, [source.file, source.second_file])
    frame = pd.concat([_read(name, locate(file)) for file in files], ignore_index=True)
    features = frame.drop(columns=[source.target, *source.ignored])
    rest = dict.fromkeys(features, source.others) if source.others else {}
    return Dataset(
        name=name,
        features=frame_of(dict(features.astype(dict.fromkeys(source.codes, "string")))),
        labels=frame[source.target].map(source.labels).to_numpy(np.int32),
        favourable=source.favourable,
        ignored=source.ignored,
        notes=(TableRemark.CREDIT(text=source.credit), *source.caveats),
        _book=RuleBook({**rest, **source.movable}),
    )


def _read(name: str, path: Path) -> pd.DataFrame:
    source = _SOURCES[name]
    try:
        frame = source.read(path)
        for column in (source.target, *source.movable, *source.codes, *source.ignored):
            if column not in frame:
                raise ValueError(f"it has no column {column!r}")
            rule = source.movable.get(column, Column())
            needs_numbers = rule != Column(fillable=rule.fillable)
            if needs_numbers and not is_number(frame[column]):
                raise ValueError(f"its column {column!r} holds text")
        unknown = frame[source.target][~frame[source.target].isin(list(source.labels))]
        if len(unknown):
            raise ValueError(f"its row {unknown.index[0] + 1} has the label '{unknown.iloc[0]}'")
    except (ValueError, OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is damaged, or is not the {name} data set: {error}") from error
    return frame
