from .dataset import Dataset as Dataset
from .dataset import Split as Split
from .named.catalogue import NAMES as NAMES
from .named.catalogue import load as load
from .named.citations import Network as Network
from .named.citations import load_graph as load_graph
