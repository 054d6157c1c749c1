"""What there is to say of a table as it is read, and of the behaviour fitted to two tables."""

from prosf_jax.report.note import Kind, WarningKind


class FileRemark(Kind):
    NOT_UTF8 = "The file is not UTF-8, so it was read as Windows-1252."
    DELIMITER = "Columns are separated by {delimiter}."
    SHEET = "Read the sheet {name!r}."
    NO_HEADER = "There are no column names, so columns are numbered from 1."
    NO_HEADER_LATE_START = NO_HEADER + " The data begin on line {line}."
    LATE_HEADER = "The column names are on line {line}; the lines above it were skipped."
    SECOND_HEADER = "Line {line} was skipped as a second row of headings."
    EMPTY_ROWS = "Rows with no value at all ({count:,}) were kept, the first on line {line}."
    SKIPPED_LINES = "Lines that start no row of data ({count:,}) were skipped."
    DECIMAL_COMMAS = "Numbers have decimal commas."


class TableRemark(Kind):
    CREDIT = "{text}"
    SIMULATED = "These applicants are simulated."
    LABEL_LEAKS = (
        "Its label leaks: amount equals oldbalanceOrg in nearly every fraud and nowhere else."
    )
    MOSTLY_REPEATS = (
        "Most of its rows are repeats; copies of a row are never split between train and test."
    )
    UNDECIDED = "Rows whose outcome is undecided ({count:,} of {rows:,}) were left out: {values}."
    SEVERAL_UNFAVOURABLE = (
        "All of these count as unfavourable: {values}. Repeat --favourable for any that is not, "
        "or pass --undecided for one whose outcome is not known yet."
    )
    LATEST_HELD_OUT = "The held-out rows are the latest by {name!r}, from {date} on."
    REPEATS = "Only {distinct:,} of the {rows:,} rows are distinct, so intervals count those."
    SET_ASIDE = "These hold dates, identifiers or free text, and were set aside: {names}."
    UNREADABLE = "Ignored {name!r}, which holds durations, bytes or lists."
    DATES = "Ignored {name!r}, which holds dates."
    IDENTIFIER = "Ignored {name!r}, which looks like an identifier."
    FREE_TEXT = "Ignored {name!r}, which has too many different texts ({count:,}) for a category."
    EMPTY_COLUMN = "Ignored {name!r}, which is empty."
    PERCENTAGES = "Percentages in {name!r} were read as fractions."
    EMPTY_NUMBERS = "Empty cells in {name!r} ({count:,}) take the median and are flagged."
    EMPTY_LEVELS = "Empty cells in {name!r} ({count:,}) form a category."
    FROZEN_PERSONAL = "Frozen by default, as people cannot choose them: {names}."
    FROZEN_BINARY = "Frozen by default, as they have at most two values: {names}."
    FROZEN_CODES = "Frozen by default, as their names say that they are codes: {names}."
    DERIVED = "{name!r} is {formula} in every row, so it follows those columns."
    FEW_VALUES = (
        "These have a few whole values, and move as counts: {names}. If they are codes, put "
        "category = true in their rules."
    )
    NO_INTERCEPT = "The scorecard has no intercept, so that is 0."
    MEDIAN_POINTS = "A missing {name!r} gets the median's points."


class TableWarning(WarningKind):
    SERIAL_DATES = (
        "{name!r} may hold a spreadsheet's serial numbers for dates. It was read as a quantity; "
        "if it is a date, pass --ignore {name!r}."
    )
    OUTLIERS = (
        "{name!r} has values far from the rest ({count:,}), such as {value:,.10g} on {unit} "
        "{row}. They set no default, and training takes them as the nearest other value."
    )
    SPECIAL_CODES = (
        "{name!r} seems to hold special codes, which were taken as quantities. If they are codes, "
        "put special = [{codes}] in its rules."
    )
    MOSTLY_UNDECIDED = (
        "{share:.0%} of {rows} were left out as undecided. Those that are left ended early, so "
        "they may be unlike the rest. Use older rows, whose outcomes are known."
    )
    WHOLLY_EMPTY = "{name!r} is empty in every row. Check that it was exported."
    OFTEN_EMPTY = "{name!r} is empty in {share:.0%} of these rows, against {usual:.0%} in training."
    FAR_FROM_TRAINING = (
        "{name!r} is far from what the model was trained on. Its median is {median}, against "
        "{usual} there. Check its units."
    )
    NEW_CODES = "{name!r} seems to hold codes that the model scores as quantities: {codes}."
    STALE_FORMULA = "{fault}. The model scores the cells as they stand."
    UNKNOWN_LEVELS = (
        "{name!r} has levels that the model does not know in {share:.0%} of these rows."
    )


_LEAK = "{name!r} is a likely leak, known only after the decision: "


class UnusedOption(WarningKind):
    WITH_DATASET = "{option} has no effect on the table of --dataset."
    VARIED = "{option} was not used, since {varied_by} varies that number."


class Leak(WarningKind):
    PREDICTS = _LEAK + "it alone gives away {accuracy:.1%} of the labels."
    RANKS = _LEAK + "it alone has an AUC of {auc:.3f}."
    ONE_OUTCOME = _LEAK + "all {rows:,} rows where it {condition} are {outcome}."


class BehaviourRemark(Kind):
    EMPTY_IN_ONE_FILE = "Cells of {name!r} empty in one file ({count:,}) count as unchanged."
    LINEAR_SCORE = "{name!r} is linear in the columns, to {error:.1g} standard deviations."
    LINEAR_LOG_ODDS = (
        "{name!r} has log-odds that are linear in the columns, to {error:.1g} standard deviations."
    )
    INFERRED_BOUNDARY = (
        "The boundary was inferred from {name!r}, and reproduces {agreement:.1%} of it. Its error "
        "is not in the standard errors, so use --score if you can."
    )
    REACH = (
        "On average these people would go {travel:.2g}, as the mixed population does at a reach of "
        "{reach:.2g}."
    )
    UNSEEN_TRAVEL = (
        "Nobody stood further than {furthest:.2g} from the cutoff with a way in, so any travel "
        "beyond that follows from --reach, and not from the data."
    )
    FROZEN_CHANGES = "Changes in {names} are left out, since the rules freeze that."
    POOR_FIT_TO_MODEL = (
        "These moves are fitted badly, so do not rely on the figures. Check the cutoff, its side "
        "and the rules."
    )
    OTHER_PEOPLE = "If the two files hold different people, use prosf monitor instead."
    NOT_CONVERGED = "A fit or a search did not converge, so do not rely on these figures."
    POOR_FIT = (
        "The model describes these moves badly. Check the threshold and its side, and pass "
        "--frozen for columns that change by themselves."
    )
