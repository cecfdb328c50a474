"""How many rows, draws or cells are enough, wherever a part can stand for the whole."""

N_GLANCED = 100  # rows that rule most candidates out, or show what most rows are like
ENOUGH_ROWS = 10_000  # of a training table, to measure a share to 0.005; more would only cost time
N_MODEL_DRAWS = 2**15  # that measure the model's margins, or have 30 for each pair of bins
MAX_COUPLED = 200  # coordinates of a Sigma that is full by default; it costs their square a row
CELLS_IN_MEMORY = 2**23  # of a batch of answers
CELLS_A_CALL = 2**18  # that a chain's kernel handles between two chances to stop
