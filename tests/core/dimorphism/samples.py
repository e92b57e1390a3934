"""Small tables for the tests of dimorphism."""

import numpy as np

import morpho_core as mc
from tests.shared_data import get_data_path


def estimate_table(columns, reference=None, **settings):
    sample = columns if isinstance(columns, mc.Sample) else mc.Sample(columns=columns)
    return mc.estimate_dimorphism(sample, mc.DimorphismSettings(**settings), reference)


def read_fault(name):
    return mc.read_table(get_data_path(f"faults/results/{name}.csv"))


def simulate_sizes(count, ratio=1.2, mean=10, seed=0):
    """Return sizes to 0.1, alternately female and male."""
    noise = np.random.default_rng(seed).normal(0, 0.05, count)
    return (mean * ratio ** (np.arange(count) % 2) * np.exp(noise)).round(1)


def get_ratios(result):
    return {estimate.name: estimate.posterior.ratio for estimate in result.estimates}
