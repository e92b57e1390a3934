from .cluster import Cluster as Cluster
from .pair_cache import PairCache as PairCache
