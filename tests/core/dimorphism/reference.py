"""Other programs' results, and the posterior by enumerating every assignment of sex."""

from functools import cache
from itertools import product

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln, softmax

from morpho_core.dimorphism.estimators.classical import cv_to_log_sd
from tests.shared_data import read_data_rows


@cache
def load_real_samples():
    """Each sample's values and recorded sexes."""
    samples = {}
    for row in read_data_rows("dimorphism/samples.csv"):
        sex = {"M": 1, "F": 0}.get(row["sex"], np.nan)
        samples.setdefault(row["sample"], []).append((float(row["value"]), sex))
    return {name: np.array(pairs).T for name, pairs in samples.items()}


def compute_max_differences(posterior, row):
    """The largest from a file's row, on the log axes: of the peaks, and of the interval limits."""
    peaks, limits = [], []
    for name, to_axis in (("ratio", np.log), ("wsx_cv", cv_to_log_sd)):
        peaks.append(abs(to_axis(getattr(posterior, name)) - to_axis(float(row[name]))))
        for level in (68, 95):
            actual = np.array(getattr(posterior, f"{name}_hdi")(level / 100))
            expected = np.array(
                [interval.split(":") for interval in row[f"{name}_hdi{level}"].split(";")], float
            )
            assert actual.shape == expected.shape
            limits.append(np.abs(to_axis(actual) - to_axis(expected)).max())
    return max(peaks), max(limits)


class Enumeration:
    """Given an assignment, the difference has a t distribution truncated at zero."""

    def __init__(self, values, evidence=0.5, male_share=0.5, share_sd=0):
        logs, self.size = np.log(values), len(values)
        male = np.array(list(product([0, 1], repeat=self.size)))[1:-1]
        evidence_weights = np.where(male, evidence, 1 - np.asarray(evidence)).prod(axis=1)
        self.male = male = male[evidence_weights > 0]
        male_counts, female_counts = male.sum(axis=1), (1 - male).sum(axis=1)
        log_prior = male_counts * np.log(male_share) + female_counts * np.log(1 - male_share)
        if share_sd:
            strength = male_share * (1 - male_share) / share_sd**2 - 1
            log_prior = betaln(
                male_counts + male_share * strength, female_counts + (1 - male_share) * strength
            )
        means = male @ logs / male_counts, (1 - male) @ logs / female_counts
        self.squares = ((logs - np.where(male, *(mean[:, None] for mean in means))) ** 2).sum(
            axis=1
        )
        self.differences, self.balance = (
            means[0] - means[1],
            male_counts * female_counts / self.size,
        )
        self.degrees_of_freedom = self.size - 3
        scales = np.sqrt(self.squares / self.balance / self.degrees_of_freedom)
        self.student = stats.t(self.degrees_of_freedom, self.differences, scales)
        self.weights = softmax(
            log_prior
            + np.log(evidence_weights[evidence_weights > 0] / np.sqrt(self.balance))
            - self.degrees_of_freedom / 2 * np.log(self.squares)
        )
        self.weights /= self.weights @ self.student.sf(0)

    def evaluate_difference_pdf(self, differences):
        return self.student.pdf(np.reshape(differences, (-1, 1))) @ self.weights

    def evaluate_difference_sf(self, difference):
        return self.student.sf(difference) @ self.weights

    def evaluate_sd_pdf(self, sds):
        sds, shape = np.reshape(sds, (-1, 1)), self.degrees_of_freedom / 2
        x = self.squares / (2 * sds**2)
        density = np.exp(shape * np.log(x) - x - gammaln(shape)) * 2 / sds
        return (
            density * stats.norm.cdf(self.differences * np.sqrt(self.balance) / sds) @ self.weights
        )

    def compute_p_male(self):
        return (self.weights * self.student.sf(0)) @ self.male
