"""Limits on the input. Each is far above realistic use, so exceeding one indicates a mistake."""

MAX_SEGMENTS = 500_000  # in one breakdown
MAX_GRADES = 1_000
MAX_LABELS = 1_000
MAX_FEATURES = 2_000
MAX_CATEGORIES = 1_000  # per feature; a column with more is skipped
MAX_EDGES = 200  # user-defined bin edges per feature or segment key
MAX_PAIRED_FEATURES = 16  # the slice search tries every pair of this many features, and screens the others
MAX_BANDS = 20_000_000  # segments times grades, cut-offs or feature bins
MAX_MATRIX_CELLS = 10_000_000  # segments times the cells of a migration or back-test matrix
MAX_COLUMNS = 16_384
MAX_NAME_LENGTH = 1_000  # of a label, grade or segment
MAX_CELL_LENGTH = 131_072
MAX_LINE_LENGTH = 1 << 24
MAX_TITLE_LINES = 100  # above a header
MAX_UPLOADED_OUTCOMES = 2_000_000  # outcome rows uploaded to the database or cluster that stores the scores
MAX_EXACT_INTEGER = 2**53  # float64 represents every integer up to this value
MAX_BOOTSTRAP_VERTICES = 2_000_000
MAX_CALCULATOR_CASES = 100_000_000  # for computing the error-rate moments
