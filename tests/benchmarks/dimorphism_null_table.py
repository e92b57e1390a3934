"""Rewrites the critical values of the test against one group, in a few minutes.

uv run python -m tests.benchmarks.dimorphism_null_table
"""

import numpy as np

from morpho_core.dimorphism.estimators.calibration import simulate_null
from tests.shared_data import ROOT

TAILS = (0.9, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.003, 0.001)
SIZES = (*range(4, 11), 12, 15, 20, 25, 30, 40, 60, 100, 200, 500)
HEADER = '''"""Critical values of the root of the likelihood ratio, for even priors, by sample size.

Written by `python -m tests.benchmarks.dimorphism_null_table` from seeded simulations of one group:
100,000 samples at each size up to 30, and 40,000 above.
"""
'''


def main():
    lines = [HEADER, f"TAIL_PROBABILITIES = {TAILS}", "CRITICAL_ROOTS = {"]
    for size in SIZES:
        ratios = simulate_null(np.full(size, 0.5), 100_000 if size <= 30 else 40_000)
        roots = np.sqrt(np.quantile(ratios, 1 - np.array(TAILS)))
        lines.append(f"    {size}: {tuple(roots.round(3).tolist())},")
    (ROOT / "morpho_core/dimorphism/null_table.py").write_text("\n".join([*lines, "}", ""]))


if __name__ == "__main__":
    main()
