"""Simulated measurements of teeth and limb bones, with known dimorphism."""

import numpy as np

from morpho_core.model.sample import Sample

# Female means in mm.
_JOINTS = {
    "Humeral head": 33.0,
    "Radial head": 19.0,
    "Femoral head": 33.5,
    "Femoral shaft": 24.0,
    "Tibial plateau": 58.0,
    "Distal tibia": 21.0,
}
_LIVING_RATIOS = {"Species A": 1.06, "Species B": 1.15, "Species C": 1.3}


def simulated_canines(
    count: int = 16, ratio: float = 1.2, wsx_cv: float = 0.05, seed: int = 0
) -> Sample:
    """Simulate canine crown diameters of unknown sex, half of them male.

    Parameters
    ----------
    count : int, default 16
        The number of specimens.
    ratio : float, default 1.2
        The male/female ratio. The female mean is 10 mm.
    wsx_cv : float, default 0.05
        The within-sex coefficient of variation, as a fraction.
    seed : int, default 0
        The seed of the random generator.

    Returns
    -------
    Sample
        One column of diameters, rounded to 0.1 mm.

    Examples
    --------
    >>> import morpho_core as mc
    >>> len(mc.simulated_canines(count=30))
    30
    """
    generator = np.random.default_rng(seed)
    is_male = generator.permutation(count) % 2
    sizes = 10 * ratio**is_male * np.exp(wsx_cv * generator.standard_normal(count))
    return Sample(
        names=tuple(f"Simulated {number:02}" for number in range(1, count + 1)),
        columns={"Canine diameter (mm)": tuple(f"{size:.1f}" for size in sizes)},
    )


def simulated_skeletons(seed: int = 0) -> Sample:
    """Simulate complete skeletons of recorded sex, from species with ratios 1.06, 1.15 and 1.3.

    Parameters
    ----------
    seed : int, default 0
        The seed of the random generator.

    Returns
    -------
    Sample
        40 specimens of each species, with the columns Species and Sex and six dimensions in mm.
    """
    return _simulate_skeletons(
        _LIVING_RATIOS, 40, np.random.default_rng([seed, 1]), is_fragmentary=False
    )


def simulated_fragments(seed: int = 0) -> Sample:
    """Simulate partial skeletons of unknown sex, from species with ratios 1.3 and 1.12.

    Parameters
    ----------
    seed : int, default 0
        The seed of the random generator.

    Returns
    -------
    Sample
        24 specimens of each species, with the dimensions of `simulated_skeletons`, most missing.
    """
    ratios = {"Fossil X": 1.3, "Fossil Y": 1.12}
    return _simulate_skeletons(ratios, 24, np.random.default_rng([seed, 2]), is_fragmentary=True)


def _simulate_skeletons(
    ratios: dict[str, float],
    specimens_per_species: int,
    generator: np.random.Generator,
    is_fragmentary: bool,
) -> Sample:
    species = [name for name in ratios for _ in range(specimens_per_species)]
    is_male = np.arange(len(species)) % 2
    log_body_sizes = np.log([ratios[name] for name in species]) * is_male + generator.normal(
        0, 0.045, len(is_male)
    )
    noise = generator.normal(0, 0.025, (len(is_male), len(_JOINTS)))
    sizes = np.exp(log_body_sizes[:, None] + noise) * list(_JOINTS.values())
    columns = {"Species": tuple(species)}
    if is_fragmentary:
        preservation_draws = generator.random(sizes.shape)
        sizes[
            (preservation_draws > 0.25)
            & (preservation_draws > preservation_draws.min(axis=1, keepdims=True))
        ] = np.nan
    else:
        columns["Sex"] = tuple("FM"[sex] for sex in is_male)
    for title, values in zip(_JOINTS, sizes.T, strict=True):
        columns[title] = tuple("" if np.isnan(value) else f"{value:.1f}" for value in values)
    names = (
        f"Simulated {name[-1]}{row % specimens_per_species + 1:02}"
        for row, name in enumerate(species)
    )
    return Sample(names=tuple(names), columns=columns, group_by="Species", unit="mm")
