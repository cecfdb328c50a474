"""How many rows, draws or cells are enough, wherever a part can stand for the whole."""

SIGNIFICANCE = 0.01  # the level of every test against coincidence
TIE = 1e-11  # of a column's scale; computed values that differ by less are equal
SINGLE_ERROR = 1e-6  # the relative error of values that were once single floats
FEWEST_ROWS = 5  # of a group, a point mass or a tail; fewer are strays, or one subject again
SMALL_GROUP = 20  # rows that show a pattern of their own; fewer would fit chance, and more blur it
LEAST_EXPECTED = 10  # coincidences that chance would give, for none at all to be a sign
N_GLANCED = 100  # rows that are looked at first, to rule most candidates out
ENOUGH_ROWS = 10_000  # of a table, to measure a proportion to 0.005; more would only cost time
N_MODEL_DRAWS = 2**15  # that measure the model's margins, or have 30 for each pair of bins
MAX_COUPLED = 200  # coordinates of a Sigma that is full by default; it costs their square a row
MAX_WARPED = 100  # numeric columns; the warps' search costs their cube
MAX_BATCH = 512  # rows that are answered at a time
CELLS_IN_MEMORY = 2**23  # of such a batch
CELLS_A_CALL = 2**18  # of one piece of work, which stays in the cache and is soon done
