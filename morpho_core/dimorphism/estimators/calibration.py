"""The likelihood-ratio test against a single group, and its null distribution."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.arrays import FloatArray
from morpho_core.model.progress import SILENT, Progress

from .joint import standardize_logs
from .likelihood_ratio import compute_likelihood_ratios
from .null_table import CRITICAL_ROOTS, TAIL_PROBABILITIES
from .prior import SexPrior
from .rounding import RoundingModel, detect_coarse_rounding, detect_mixed_rounding, round_to_step

MIN_P_VALUE = 0.001
_VALUE_BATCH_SIZE = 10_000
_SIMULATED_VALUE_COUNT = 300_000


@dataclass(frozen=True)
class OneGroupTest:
    """`rounding_step` is the coarse step that the test allowed for, in the sizes' unit."""

    likelihood_ratio: float
    p_value: float
    rounding_step: float | None


def run_one_group_test(
    sizes: FloatArray, prior: SexPrior, progress: Progress = SILENT
) -> OneGroupTest:
    """Test `sizes` against one log-normal group. Mixed precisions are first made the coarsest."""
    step = detect_mixed_rounding(sizes)
    if step is not None:
        sizes = round_to_step(sizes, step)
    if len(np.unique(sizes)) < 3:
        return OneGroupTest(0.0, 1.0, step)
    rounding = detect_coarse_rounding(sizes)
    if rounding and step is None:
        step = float(f"{rounding.step * sizes.max():.6g}")
    z, _ = standardize_logs(np.log(sizes))
    ratios = compute_likelihood_ratios(z[None], prior.compute_probabilities())
    p_values = compute_one_group_p(ratios, prior, progress, rounding)
    return OneGroupTest(float(ratios[0]), float(p_values[0]), step)


def simulate_null(
    priors: FloatArray,
    sample_count: int,
    seed: int = 0,
    progress: Progress = SILENT,
    rounding: RoundingModel | None = None,
) -> FloatArray:
    """Return the sorted likelihood ratios of simulated samples from one group."""
    batch_size = max(1, _VALUE_BATCH_SIZE // len(priors))

    def simulate_batch(start: int) -> FloatArray:
        generator = np.random.default_rng([seed, len(priors), start])
        deviates = generator.standard_normal((min(batch_size, sample_count - start), len(priors)))
        logs = rounding.simulate_logs(deviates) if rounding else deviates
        if not len(logs):
            return np.empty(0)
        return compute_likelihood_ratios(standardize_logs(logs)[0], priors)

    ratios = map_in_parallel(
        simulate_batch, range(0, sample_count, batch_size), progress, "Calibrating the test"
    )
    return np.sort(np.concatenate(ratios))


def compute_one_group_p(
    ratios: FloatArray,
    prior: SexPrior,
    progress: Progress = SILENT,
    rounding: RoundingModel | None = None,
) -> FloatArray:
    """Return p-values of at least `MIN_P_VALUE`: tabulated for an even prior, else simulated."""
    sample_size = len(prior.evidence)
    if prior.is_even and not rounding:
        return _interpolate_p_values(ratios, sample_size)
    priors = np.sort(prior.compute_probabilities())
    if not (cache_entry := _get_null_cache_entry(priors.tobytes(), rounding)):
        sample_count = int(np.clip(_SIMULATED_VALUE_COUNT // sample_size, 1000, 10_000)) - 1
        cache_entry.append(
            simulate_null(priors, sample_count, progress=progress, rounding=rounding)
        )
    exceedance_counts = len(cache_entry[0]) - np.searchsorted(cache_entry[0], ratios - 1e-6)
    return np.maximum((exceedance_counts + 1) / (len(cache_entry[0]) + 1), MIN_P_VALUE)


@lru_cache(maxsize=64)
def _get_null_cache_entry(priors: bytes, rounding: RoundingModel | None) -> list[FloatArray]:
    """Return a mutable cache entry, so that editing a size does not repeat the simulation."""
    return []


def _interpolate_p_values(ratios: FloatArray, sample_size: int) -> FloatArray:
    # Asymptotically, the root of the ratio is the positive part of a standard normal value.
    limit = np.maximum(-ndtri(TAIL_PROBABILITIES), 0)
    rows = np.array([limit, *reversed(CRITICAL_ROOTS.values())])
    abscissae = np.array([np.inf, *reversed(CRITICAL_ROOTS)]) ** -0.5
    critical = np.array([np.interp(sample_size**-0.5, abscissae, column) for column in rows.T])
    positive_mask = critical > 0
    log_p = np.interp(
        np.sqrt(ratios),
        np.append(0, critical[positive_mask]),
        np.log(np.append(1, np.array(TAIL_PROBABILITIES)[positive_mask])),
    )
    return np.asarray(np.maximum(np.exp(log_p), MIN_P_VALUE))
