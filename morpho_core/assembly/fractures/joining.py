"""Joining loose bodies to placed ones, the most certain first."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from morpho_core.execution.parallel import map_in_parallel
from morpho_core.model.progress import SILENT, Progress

from ..placement import Placement
from .contact_fit import fit_contacts
from .contact_surface import ContactSurface, merge_surfaces
from .search import FractureTarget, Match, SearchRange, find_matches

# A match is accepted if its score exceeds this multiple of the runner-up's, plus this margin.
_MIN_SCORE_RATIO = 1.5
_MIN_SCORE_MARGIN = 3.0
# The score that chance gives, for a search with no runner-up.
_CHANCE_SCORE = 5.0
# A match waits for the next round if it is this much less clear than the clearest.
_MIN_MARGIN_FRACTION = 0.25
# The largest expected error of a join, in length scales. Chance contacts can slide further.
_MAX_JOIN_ERROR = 0.7
_MAX_CANDIDATE_COUNT = 4
_MIN_CANDIDATE_SUPPORT = 0.6
_MIN_SNAP_SCORE = 1.0
_SNAP_ANGLE = 30.0
# As a fraction of the radius of the whole specimen.
_SNAP_DISTANCE = 0.35


def compute_snap_range(whole: ContactSurface) -> SearchRange:
    """Return how far a roughly placed piece may be from its position in the specimen `whole`."""
    return SearchRange(_SNAP_ANGLE, _SNAP_DISTANCE * float(np.sqrt(whole.probes.var(axis=0).sum())))


def snap_body(
    body: ContactSurface, target: ContactSurface, progress: Progress = SILENT
) -> Placement:
    """Move a roughly placed `body` to its best contact with `target` near its present pose."""
    search_range = compute_snap_range(merge_surfaces([body, target]))
    matches = find_matches(body, FractureTarget(target), search_range, progress)
    if not matches or matches[0].score < _MIN_SNAP_SCORE:
        return Placement(None, reason="No fracture face fits near its position.")
    bodies = [body.apply_transform(matches[0].transform), target]
    fit = fit_contacts(bodies, np.array([True, False]), progress)
    return Placement(fit.transforms[0] @ matches[0].transform, float(fit.expected_errors[0]))


def join_bodies(
    fixed: ContactSurface,
    loose: Sequence[ContactSurface],
    ranges: Sequence[SearchRange] | None = None,
    progress: Progress = SILENT,
) -> list[Placement]:
    """Return a placement for each of `loose`, against `fixed` and those joined before it.

    With `ranges`, each is sought only near its present pose.
    """
    transforms = np.tile(np.eye(4), (len(loose), 1, 1))
    joined: dict[int, ContactSurface] = {}
    errors: dict[int, float] = {}
    matches: dict[int, list[Match]] = {}

    def search_body(target: FractureTarget, index: int) -> list[Match]:
        return find_matches(loose[index], target, ranges[index] if ranges else None, progress)

    while remaining := [index for index in range(len(loose)) if index not in joined]:
        surface = merge_surfaces([fixed, *joined.values()])
        search = partial(search_body, FractureTarget(surface))
        step = progress.create_subrange(len(joined) / len(loose), (len(joined) + 1) / len(loose))
        results = map_in_parallel(search, remaining, step, "Matching fracture faces")
        matches.update(zip(remaining, results, strict=True))
        margins = {index: _compute_margin(matches[index]) for index in remaining}
        added: list[ContactSurface] = []
        min_margin = 0.0
        for index in sorted(remaining, key=lambda index: -margins[index]):
            if margins[index] <= min_margin:
                break
            transform = matches[index][0].transform
            moved = loose[index].apply_transform(transform)
            fit = fit_contacts([moved, surface], np.array([True, False]), progress)
            is_firm = fit.expected_errors[0] < _MAX_JOIN_ERROR * surface.length_scale
            if is_firm and not any(_do_bodies_collide(moved, other) for other in added):
                added.append(moved)
                transforms[index] = fit.transforms[0] @ transform
                joined[index] = loose[index].apply_transform(transforms[index])
                min_margin = max(min_margin, _MIN_MARGIN_FRACTION * margins[index])
        if not added:
            break
        fit = fit_contacts([fixed, *joined.values()], np.arange(len(joined) + 1) > 0, progress)
        for position, index in enumerate(joined, 1):
            transforms[index] = fit.transforms[position] @ transforms[index]
            joined[index] = loose[index].apply_transform(transforms[index])
            errors[index] = float(fit.expected_errors[position])
    return [
        Placement(transforms[index], errors[index])
        if index in joined
        else _describe_unmatched(matches[index])
        for index in range(len(loose))
    ]


def _compute_margin(matches: Sequence[Match]) -> float:
    """Return by how much the best of `matches` stands out. It is accepted if that is positive."""
    scores = [match.score for match in matches] + [_CHANCE_SCORE] * 2
    return scores[0] - _MIN_SCORE_RATIO * max(scores[1:]) - _MIN_SCORE_MARGIN


def _do_bodies_collide(first: ContactSurface, second: ContactSurface) -> bool:
    """Return whether two bodies share space: their surfaces meet without facing each other."""
    points = first.sample_points(4000)
    distances, indices = second.point_tree.query(
        points[:, :3], distance_upper_bound=first.length_scale
    )
    near_mask = np.isfinite(distances)
    cosines = np.vecdot(points[near_mask, 3:], second.points[indices[near_mask], 3:])
    same_area = np.sum(cosines > 0.8) * len(first.points) / len(points)
    return bool(same_area > 0.1 * min(len(first.points), len(second.points)))


def _describe_unmatched(matches: Sequence[Match]) -> Placement:
    if not matches or matches[0].score < _CHANCE_SCORE:
        return Placement(None, reason="No fracture face fits the placed pieces.")
    supports = np.array([match.score for match in matches[:_MAX_CANDIDATE_COUNT]])
    supports = supports[supports > _MIN_CANDIDATE_SUPPORT * supports[0]] / supports[0]
    return Placement(
        None,
        reason="No match of its fracture faces stands out.",
        candidates=np.array([match.transform for match in matches[: len(supports)]]),
        supports=supports,
    )
