"""What there is to say of a model, of how it was searched, and of how it was compared."""

from prosf_jax.report.note import Kind, WarningKind

_UNKNOWN = "Rows with a {name!r} that the model does not know ({count:,}) "


class ModelRemark(Kind):
    GUESSED = (
        "No rules were given, so what people can change, and at what cost, was guessed from the "
        "table. Check the guesses: prosf rules writes them out."
    )
    EMPTY_CELLS = "Empty cells in {name!r} ({count:,}) score as missing values."
    UNKNOWN_TO_CARD = _UNKNOWN + "get no points for it: {levels}."
    UNKNOWN_TO_TREES = _UNKNOWN + "are scored as having none of its levels: {levels}."
    UNKNOWN_AS_MISSING = _UNKNOWN + "are scored as if it were missing: {levels}."
    BY_POSITION = "The model's features have no names, so the columns were taken in order."
    NETWORK = "The network was searched along its gradients, which proves nothing."
    BLACK_BOX = (
        "The model was searched as a black box, since {reason}. People who are already accepted "
        "are taken to stay."
    )
    ADDITIVE = (
        "The model was found to add up over the columns that can change. It does so on every row, "
        "on recombinations of rows, and on every move. What is certified rests on that form."
    )
    CURVED = (
        "The model was found to add up over the columns that can change, but with a curve for "
        "{names}. So moves were searched for, and steps above those curves limit what was missed. "
        "What is certified rests on that form. People who are already accepted are taken to stay."
    )
    CALIBRATED = "The model was searched through the {kind} that it calibrates."
    CERTIFIED = (
        "Every decision and every distance is certified: nobody has a cheaper way in than the one "
        "found."
    )
    DECISIONS_CERTIFIED = (
        "Every decision is certified: it is proved who gets past the model as it is. The distance "
        "is proved too for {distances:,} of {rows:,} people. The others may have a cheaper move "
        "than the one shown."
    )
    PARTLY_CERTIFIED = (
        "The decision is certified for {decisions:,} of {rows:,} people, and the distance for "
        "{distances:,}. The others may have a cheaper way in, so the false acceptance rate after "
        "gaming is between {low:.1%} and {high:.1%}."
    )
    LABELS_UNPROVED = (
        "Every decision is certified, and the distance for {distances:,} of {rows:,} people. The "
        "others may make another real change, with another outcome, so the false acceptance rate "
        "after gaming is between {low:.1%} and {high:.1%}."
    )
    MORE_EFFORT = "The searches had an effort of {effort:g}. A higher --effort may prove more."
    UNCONVERGED = "Up to {share:.2%} of responses did not converge."
    UNCONVERGED_FOR = "{share:.2%} of {regime} responses to {classifier} did not converge."
    TOO_FEW_FOR_OPTIONS = "A table of options needs {count} distinct rows with each outcome."
    FITTED_PEOPLE = "People behave as fitted from their moves, and go {travel:.2g} on average."
    EXTRAPOLATED = (
        "The furthest travel of --behaviour is assumed, since those people went beyond every "
        "rejected row."
    )
    MEASURED_PEOPLE = "The mixed population goes as far as was measured in real applications."
    FLATTERED_INCUMBENT = "If the incumbent was fitted to the held-out rows, they flatter it."
    OF_INCUMBENT = "Of the incumbent: {note}"
    TRAINING = "Training {history}."
    TYPICAL_OF_TABLE = (
        "The model's file has no typical applicant, so reasons compare with those accepted here."
    )
    RULES_FOR_OTHERS = "The model does not read {names}, so those rules have no effect."
    EXPORTED = "Wrote {path}."
    ONLY_POINTS = "A scorecard's CSV holds only its points. To decide with it, pass {flags}."
    RELIES_ON_VERIFYING = "The model relies on {names} being verified for every applicant."
    RELIES_ON_CHECKS = "The model relies on {percent:.3g}% of applications being checked."
    RELIES_ON_SECRET = "The model relies on being used with {secret}."


class Reason(Kind):
    LOW = "{label} is too low"
    HIGH = "{label} is too high"
    EMPTY = "{label} is not given"
    LEVEL = "{label} is {level}"
    UNKNOWN = "{label} is not a known value"
    CODE = "{label} has the code {code:.15g}"
    OTHER = "{label} is in an unfavourable range"


class ReadingRemark(Kind):
    UNCHECKED = (
        "The reading of the model's file was not checked. To check it, pass --scores with a column "
        "of the model's own scores."
    )
    CHECKED = (
        "The reading of the model's file gives the {kind} in {name!r}, in all {rows:,} rows that "
        "have one."
    )
    OF_CLASS = "The score is the model's probability of {name!r}."
    NO_MISSING_CODE = (
        "Only an empty cell is taken as missing. If XGBoost was given a number for that, pass "
        "--missing."
    )
    MISSING_CODE = "The model takes {code:g} as missing."
    BEST_ROUND = (
        "The model stopped early, so the {used:,} trees up to its best round were used, as an "
        "XGBClassifier would. A Booster also uses the {unused:,} after those; to audit that, call "
        "set_attr(best_iteration=None) before saving it."
    )
    SHARED_ENDS = (
        "The ranges of {name!r} share their ends, and no row is on one. Each was taken to include "
        "its lower end."
    )


class ReadingWarning(WarningKind):
    MAY_MEAN_MISSING = (
        "{name!r} holds {code}, and XGBoost's file does not say whether the model was told that "
        "this means missing; pass --missing {code}, or --missing nan if not."
    )
    ROUNDED_EDGES = (
        "the edges of {name!r} seem to be rounded to two decimals, which may put up to {count:,} "
        "rows in the wrong bin. Export them with more digits, or check with --scores."
    )


class RuleKind(Kind):
    FROZEN = "frozen"
    FOLLOWS = "follows {formula}"
    MOVES = "{terms}"


class BlackBoxReason(Kind):
    DERIVED = "a column that it reads follows from others"
    DECISIONS = "it gives only decisions"
    INTERACTS = "it is neither a known kind of trees nor a sum over columns"
    CURVED = "it is curved in {names}, and a column that it reads follows from others"
    SATURATED = "its probabilities come too near 0 or 1 to tell whether it adds up over columns"
    REFUSED = "it answered a test of whether it adds up over columns with {error}"
    CALIBRATION = "its calibration could not be told apart from the model inside it"
    PREDICT = "its scores and its predict disagree on {count:,} rows, so predict was used"


class ModelWarning(WarningKind):
    TRAINING_ROWS = (
        "the model was trained on about {share:.0%} of these rows, which flatters it. Audit it on "
        "others."
    )
    EMPTY_SCORES_BEST = (
        "an empty cell scores best in {names}, so an applicant does well to leave that blank."
    )
    NO_BLANKS = "a solver cannot leave {names} blank, so those moves were left out."
    ONE_SIDED = "scores run from {low:.4g} to {high:.4g}, all on one side of the cutoff."
    BACKWARDS = (
        "the model ranks backwards. Those who should be accepted score further from acceptance "
        "than the others. Check the favourable label, and whether scores above or below the cutoff "
        "are accepted."
    )
    CHECK_DIRECTION = "{subject} ranks people backwards. Check its direction before you read on."
    PERSONAL = (
        "the model scores {names}. The law may forbid deciding on such columns; to train without "
        "one, pass --ignore."
    )
    PROTECTED_REASON = (
        "the reasons include {names}. The law may forbid deciding on such columns; to train "
        "without one, pass --ignore."
    )
    WITHOUT_LEVERS = (
        "only the option that names the model's spot checks or secret counts them. Every other "
        "figure is without them."
    )
    SCORES_LEAKS = "the model scores {names}, named as likely leaks when it was saved."
    POOR_BEHAVIOUR = (
        "the people of --behaviour came from a poor fit, so do not rely on these figures."
    )
    OTHER_UNITS = (
        "the people of --behaviour were measured with other costs for {names}, so they go another "
        "distance here. Use the same rules for both."
    )
    NO_AMOUNT = (
        "the model was trained with {name!r} as each row's amount. The table lacks that column, so "
        "every row counts the same."
    )
    FOUR_FIFTHS = (
        "after gaming, the approval rate of {groups} is clearly below four fifths of the highest "
        "group's."
    )
    RELIES_ON_GAMING = (
        "{subject} relies on good applicants gaming it. It rejects {before:.1%} of them as they "
        "stand, and {after:.1%} once they have changed what they can."
    )
    OTHER_CARD = "{path} is of another model. It stays, since it was edited or is the incumbent."
    OF_INCUMBENT = "for the incumbent: {sentence}"
