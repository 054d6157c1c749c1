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
    FITTED_PEOPLE = "People behave as fitted from their moves."
    FLATTERED_INCUMBENT = "If the incumbent was fitted to the held-out rows, they flatter it."
    OF_INCUMBENT = "Of the incumbent: {note}"
    TRAINING = "Training {history}."


class RuleKind(Kind):
    FROZEN = "frozen"
    FOLLOWS = "follows {formula}"
    MOVES = "{terms}"


class BlackBoxReason(Kind):
    DERIVED = "a column that it reads follows from others"
    PREDICT = "its scores and its predict disagree on {count:,} rows, so predict was used"


class ModelWarning(WarningKind):
    TRAINING_ROWS = (
        "the model was trained on about {share:.0%} of these rows, which flatters it. Audit it on "
        "others."
    )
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
    FOUR_FIFTHS = (
        "after gaming, the approval rate of {groups} is clearly below four fifths of the highest "
        "group's."
    )
    RELIES_ON_GAMING = (
        "{subject} relies on good applicants gaming it. It rejects {before:.1%} of them as they "
        "stand, and {after:.1%} once they have changed what they can."
    )
    OTHER_CARD = "{path} is of another model. It stays, since it was edited or is the incumbent."
    OF_INCUMBENT = "of the incumbent, {sentence}"
