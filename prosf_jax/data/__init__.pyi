from .catalogue import NAMES as NAMES
from .catalogue import load as load
from .citations import Network as Network
from .citations import load_graph as load_graph
from .dataset import Dataset as Dataset
from .dataset import Split as Split
