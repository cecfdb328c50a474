from ._base import PYDTDensity
from ._tree import Tree
__version__ = "0.1.0"
