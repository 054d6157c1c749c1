from .gnn import GNN as GNN
from .joint import Joint as Joint
from .joint import evaluate as evaluate
from .joint import respond as respond
from .model import LinearConv as LinearConv
from .structure import Graph as Graph
from .training import baselines as baselines
from .training import train as train
